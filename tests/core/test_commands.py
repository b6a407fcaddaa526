"""The whole job through the command line, on real workers."""

import csv
import json
import shutil
import signal
import tomllib

import pandas as pd
import pytest
from commands import (
    HPO,
    assert_each_job_ended_once,
    ended,
    has_gone,
    hpo,
    hpo_json,
    wait_for,
)

import hpo as api


def test_from_files_to_predictions(tmp_path, study_file, synthetic):
    study, config, model = tmp_path / "a", tmp_path / "best.toml", tmp_path / "model"
    test = synthetic / "test.jsonl"
    # With one worker the study is repeatable, and so is its winner's accuracy.
    study_file.write_text(f"{study_file.read_text()}[workers]\nlocal = 1\n")
    assert hpo_json("inspect", test)["documents"] == 200
    assert len(hpo_json("prepare", study_file)["folders"]) == 1

    status = hpo_json("run", study_file, "--out", study)
    assert (status["state"], status["epochs"], status["failed"]) == ("finished", 100, 0)
    assert len(status["best"]["draws"]) == 1 and status["best"]["config"]["filters"] == 64
    assert hpo_json("run", study_file, "--out", study)["jobs"] == status["jobs"]
    longer = hpo_json("run", study_file, "--out", study, "--set", "search.total_epochs=130")
    assert 128 <= longer["epochs"] <= 130 and longer["trials"] > status["trials"]
    assert hpo_json("status", study) == longer
    assert f"Best: trial {longer['best']['trial']}" in hpo("status", study).stdout
    for attempt in ended(study):  # a job's score is its best epoch so far
        curve = attempt.result.curve
        assert [point.budget for point in curve] == list(range(1, attempt.job.budget + 1))
        assert attempt.result.score == max(point.score for point in curve)

    searched = {"learning_rate", "batch_size", "dropout", "region_size"}
    assert hpo_json("report", study)["importance"].keys() == searched
    assert "async-bohb" in (study / "report.html").read_text()

    hpo("export", study, "--out", config)  # an export that is unedited may be replaced
    hpo("export", study, "--out", tmp_path / "all.csv", "--format", "csv")
    with (tmp_path / "all.csv").open() as results:
        assert len(list(csv.DictReader(results))) == longer["jobs"]
    assert "no earlier export" in hpo("export", study, "--out", study_file, status=2).stderr
    assert len(hpo_json("export", study, "--out", config, "--top", 2)["files"]) == 2
    exported = tomllib.loads(config.read_text())
    assert "search" not in exported and exported["training"]["epochs"] == longer["best"]["budget"]
    assert exported["parameters"].items() <= longer["best"]["config"].items()

    (trained,) = hpo_json("retrain", config, "--out", model)["models"]
    assert trained["test"]["accuracy"] > 0.45 and not model.with_suffix(".training").exists()
    assert hpo_json("evaluate", model, test)["accuracy"] == trained["test"]["accuracy"]
    rows = map(json.loads, hpo("predict", model, test, "--json").stdout.splitlines())
    truths = [json.loads(line)["labels"][0][:4] for line in test.read_text().splitlines()]
    right = [row["labels"][0] == truth for row, truth in zip(rows, truths, strict=True)]
    assert sum(right) / 200 == trained["test"]["accuracy"]
    config.write_text(config.read_text().replace("seed = 0", "seed = 7"))
    assert "has been edited" in hpo("export", study, "--out", config, status=2).stderr
    assert "is no page" in hpo("report", study, "--out", config, status=2).stderr
    other = hpo("retrain", tmp_path / "best-2.toml", "--out", model, status=2)
    assert "holds a model of another config" in other.stderr


def test_a_study_killed_again_and_again_is_the_unbroken_one(tmp_path, study_file, processes):
    settings = ("--set", "workers.local=1", "--set", "search.total_epochs=90")
    settings += ("--set", "search.max_epochs=3")
    hpo("run", study_file, "--out", tmp_path / "unbroken", *settings)
    folder = tmp_path / "broken"
    moments = [
        (signal.SIGKILL, lambda master: (folder / "study.sqlite").exists()),
        (signal.SIGKILL, lambda master: master.children()),
        (signal.SIGKILL, lambda master: len(ended(folder)) >= 3),
        (signal.SIGINT, lambda master: len(ended(folder)) >= 12),
        (signal.SIGTERM, lambda master: len(ended(folder)) >= 20),
        (signal.SIGKILL, lambda master: any(each.job.draw for each in ended(folder))),
    ]
    for number, has_come in moments:
        master = processes.start(*HPO, "run", study_file, "--out", folder, *settings)
        wait_for(lambda: has_come(master))  # noqa: B023
        workers, before = master.children(recursive=True), ended(folder)
        master.send_signal(number)
        assert master.wait() == (-number if number == signal.SIGKILL else 128 + number)
        wait_for(lambda: all(map(has_gone, workers)), seconds=5)  # noqa: B023
        assert "Traceback" not in master.log.read_text()
        assert ended(folder)[: len(before)] == before
    assert hpo_json("status", folder)["state"] == "interrupted"
    hpo("run", study_file, "--out", folder, *settings)

    unbroken, broken = api.load_study(tmp_path / "unbroken"), assert_each_job_ended_once(folder)
    expected = [(each.job, each.result.score) for each in unbroken.ended]
    found = [(each.job, each.result.score) for each in broken.ended]
    # A kill in the middle of a save costs that checkpoint, and its epochs come off the end.
    searched = sum(job.purpose == "search" for job, _ in expected) - 12
    assert found[:searched] == expected[:searched]
    assert broken.status()["epochs"] <= 90


def test_the_death_of_the_master_takes_a_busy_worker_and_its_children(tmp_path, processes):
    (tmp_path / "script.py").write_text(
        "import subprocess, hpo, ConfigSpace\n"
        "def objective(job):\n"
        "    subprocess.Popen(['sleep', '1000'])\n"
        "    sum(range(10**14))\n"
        "space = ConfigSpace.ConfigurationSpace({'x': (0.0, 1.0)})\n"
        f"hpo.optimize(objective, space, workers=1, directory={str(tmp_path / 'a')!r})"
    )
    master = processes.start(HPO[0], tmp_path / "script.py")
    wait_for(lambda: any(each.name() == "sleep" for each in master.children(recursive=True)))
    family = master.children(recursive=True)
    master.kill()
    wait_for(lambda: all(map(has_gone, family)), seconds=5)


def test_changed_data_is_refused_by_name_and_moved_data_is_not(tmp_path, study_file, synthetic):
    settings = {"search.total_epochs": 2, "workers.local": 1}
    api.run(study_file, tmp_path / "a", settings)
    moved = shutil.copy(synthetic / "train.jsonl", tmp_path)
    assert api.run(study_file, tmp_path / "a", settings | {"data.train": moved}).state == "finished"
    lines = (tmp_path / "train.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "train.jsonl").write_text("".join(lines[1:]))
    for change, named in [
        ({"data.train": moved}, "the data's fingerprint was"),
        ({"parameters.filters": 32}, "parameters.filters was 64, and is now 32"),
        ({"parameters.region_size": {"low": 1, "high": 3}}, "space.region_size.* was 2"),
        ({"search.split": "holdout"}, "search.split was 'subsets'"),
    ]:
        with pytest.raises(api.InputError, match=named):
            api.run(study_file, tmp_path / "a", settings | change)


def test_ral_with_searched_vectors_runs_by_its_name_alone(tmp_path, synthetic):
    (tmp_path / "tiny.vec").write_text(
        "".join(f"{word} 0.1 -0.2 0.3 0.4\n" for word in words_of(synthetic))
    )
    (tmp_path / "ral.toml").write_text(
        f'[data]\ntrain = "{synthetic}/train.jsonl"\nlevel = "subclass"\n'
        '[model]\nname = "ral"\n'
        '[parameters]\nembeddings = { choices = ["random", "tiny.vec"] }\n'
        "cell_size = 16\nattention_size = 16\nencoder_filters = { choices = [8, 16] }\n"
        '[search]\noptimizer = "random"\nmax_epochs = 1\ntotal_epochs = 8\nsplit = "time"\n'
        "[workers]\nlocal = 1\n"
    )
    study = api.run(tmp_path / "ral.toml", tmp_path / "a")
    frame = study.to_frame()
    assert set(frame.embeddings) == {"random", str(tmp_path / "tiny.vec")}
    assert (frame.encoder_filters.isna() == (frame.encoder_depth == 0)).all()
    assert study.status()["metric"] == "lca_f1" and set(frame.status) == {"ok"}
    hpo("export", tmp_path / "a", "--out", tmp_path / "best.toml")
    model = api.retrain(tmp_path / "best.toml", tmp_path / "model")
    assert len(model.predict(["a text"], top=5)[0].labels) == 5


def words_of(synthetic):
    with (synthetic / "train.jsonl").open() as lines:
        return set(json.loads(next(lines))["abstract"].lower().replace(".", "").split())


def config_of(tmp_path, synthetic, name, epochs, learning_rate=0.01):
    (tmp_path / name).write_text(
        f'[data]\ntrain = "{synthetic}/train.jsonl"\nlevel = "section"\n'
        f"[parameters]\nfilters = 32\nembedding_size = 16\nlearning_rate = {learning_rate}\n"
        f"[training]\nepochs = {epochs}\n[workers]\nlocal = 1\n"
    )
    return tmp_path / name


def test_an_interrupted_retraining_resumes_to_the_same_weights(tmp_path, synthetic, processes):
    config = config_of(tmp_path, synthetic, "c.toml", epochs=60)
    hpo("retrain", config, "--out", tmp_path / "unbroken")
    master = processes.start(*HPO, "retrain", config, "--out", tmp_path / "model")

    def is_training():
        status = api.load_study(tmp_path / "model.training").status()
        return any(worker["reached"] for worker in status["workers"])

    wait_for(master.children)
    wait_for(is_training)
    master.send_signal(signal.SIGINT)
    assert master.wait() == 130 and not (tmp_path / "model").exists()
    assert hpo_json("status", tmp_path / "model.training")["state"] == "interrupted"
    (kept,) = (tmp_path / "model.training" / "checkpoints").glob("*/manifest.json")
    assert 1 <= json.loads(kept.read_text())["budget"] < 60
    hpo("retrain", config, "--out", tmp_path / "model")
    assert weights_of(tmp_path / "model") == weights_of(tmp_path / "unbroken")


def weights_of(model):
    return (model / "weights.safetensors").read_bytes()


def test_each_seed_gives_a_model_of_its_own(tmp_path, synthetic):
    config = config_of(tmp_path, synthetic, "c.toml", epochs=1)
    hpo("retrain", config, "--seeds", "0,1", "--out", tmp_path / "m")
    assert weights_of(tmp_path / "m" / "c-seed-0") != weights_of(tmp_path / "m" / "c-seed-1")


def test_a_model_reads_the_columns_that_it_was_trained_on(tmp_path):
    rows = [f"{'red apple' if row % 2 else 'blue sky'},{'ab'[row % 2]}" for row in range(200)]
    (tmp_path / "train.csv").write_text("\n".join(["text,category", *rows]))
    (tmp_path / "test.csv").write_text(
        "title,label,text,category\nblue sky blue sky,a,red apple pie,b\nsky,a,Blue sky,b\n"
    )
    (tmp_path / "c.toml").write_text(
        '[data]\ntrain = "train.csv"\ntest = "test.csv"\n[parameters]\nsequence_length = 2'
    )
    (trained,) = hpo_json("retrain", tmp_path / "c.toml", "--out", tmp_path / "m")["models"]
    assert trained["test"]["accuracy"] == 1
    assert trained["test"]["skipped"] == {"a text that is also in the training data": 1}
    answers = hpo("predict", tmp_path / "m", "-", input=(tmp_path / "test.csv").read_text()).stdout
    assert [row.split(",")[1] for row in answers.splitlines()[1:]] == ["b", "a"]
    frame = pd.read_csv(tmp_path / "test.csv")
    predictions = api.load_model(tmp_path / "m").predict(frame)
    assert [each.labels[0] for each in predictions] == ["b", "a"]


def test_one_config_that_diverges_does_not_cost_the_others(tmp_path, synthetic):
    good = config_of(tmp_path, synthetic, "good.toml", epochs=1)
    bad = config_of(tmp_path, synthetic, "bad.toml", epochs=1, learning_rate=1e30)
    done = hpo("retrain", good, bad, "--out", tmp_path / "models", status=1)
    assert "Lower its learning_rate" in done.stderr
    config_of(tmp_path, synthetic, "bad.toml", epochs=2)
    assert "good already holds" in hpo("retrain", good, bad, "--out", tmp_path / "models").stderr
    assert api.load_model(tmp_path / "models" / "bad").labels


def test_bad_input_exits_with_2_and_touches_nothing(tmp_path, study_file):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "thesis.tex").write_text("precious")
    for arguments in (["run", study_file, "--out"], ["demo"], ["status"], ["report"]):
        assert "mine holds" in hpo(*arguments, tmp_path / "mine", status=2).stderr
    assert [each.name for each in (tmp_path / "mine").iterdir()] == ["thesis.tex"]
    assert "it is a study" in hpo("retrain", study_file, "--out", tmp_path / "m", status=2).stderr
    several = ("retrain", study_file, "--seeds", "0,1", "--out", study_file)
    assert "other than a model" in hpo(*several, status=2).stderr
    assert "mount point" in hpo("retrain", study_file, "--out", "/", status=2).stderr
    assert "join file" in hpo("worker", study_file, status=2).stderr
