import json

import pytest
from commands import HPO, STUDY, ended, hpo, hpo_json, wait_for

from hpo import InputError, load_model
from hpo.comparing.comparison import Request, compare
from hpo.comparing.lineup import line_up
from hpo.models.corpus.source import Source
from hpo.models.evaluation import evaluate_model
from hpo.study_file import read_study_file

CONFIG = """
[data]
train = "elsewhere.csv"

[parameters]
embedding_size = 16
filters = 32
region_size = 1
region_count = 1
learning_rate = 0.02
sequence_length = 80

[training]
epochs = 3
"""
ONE_WORKER = ["--set", "workers.local=1"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, synthetic):
    folder = tmp_path_factory.mktemp("comparing")
    (folder / "study.toml").write_text(STUDY.format(data=synthetic))
    (folder / "<i>tuned.toml").write_text(CONFIG)
    return folder


@pytest.fixture(scope="module")
def full(folder):
    arguments = ["study.toml", "<i>tuned.toml", "--models", "linear-svm", "--seeds", "0,1"]
    return hpo_json("compare", *arguments, "--full", *ONE_WORKER, cwd=folder)


def by_name(figures):
    return {row["name"]: row for row in figures["models"]}


def test_full_gives_what_each_model_scores_on_the_test_set(folder, full, synthetic):
    documents = list(map(json.loads, (synthetic / "test.jsonl").read_text().splitlines()))
    assert (full["documents"], full["training_documents"]) == (len(documents), 2000)
    rows = by_name(full)
    tuned, svm = rows["<i>tuned"], rows["linear-svm"]
    test = Source((str(synthetic / "test.jsonl"),))
    scores = [evaluate_model(load_model(folder / m), test).to_dict() for m in tuned["folders"]]
    assert tuned["by_seed"]["lca_f1"] == pytest.approx([each["lca_f1"] for each in scores])
    assert len(set(tuned["by_seed"]["lca_f1"])) == 2
    assert tuned["levels"]["class"] == pytest.approx(sum(s["class_accuracy"] for s in scores) / 2)
    paired = tuned["differences"]["accuracy"]
    assert paired["difference"] == pytest.approx(tuned["accuracy"] - svm["accuracy"])
    assert paired["interval"][0] < paired["difference"] < paired["interval"][1]
    assert svm["differences"] == {} and full["against"] == "linear-svm"
    page = (folder / full["page"]).read_text()
    assert page.count("<svg") == 2 and "&lt;i&gt;tuned" in page and "<i>" not in page


def test_trained_models_are_kept_and_saved_ones_are_cut_to_the_level(folder, full):
    svm = by_name(full)["linear-svm"]
    again = hpo("compare", "study.toml", "--models", "linear-svm", "--full", cwd=folder)
    assert "Training" not in again.stderr and f"{svm['accuracy']:.1%} ±" in again.stdout

    paths = [folder / "study.toml", folder / svm["folders"][0]]
    request = {"paths": paths, "out": folder / "saved", "full": True}
    (row,) = compare(Request(**request, changes={"data.level": "class"}))["models"]
    assert row["accuracy"] == pytest.approx(svm["levels"]["class"])
    assert row["three_guesses"] >= svm["three_guesses"] and row["training_seconds"] is None
    with pytest.raises(InputError, match=r"--set data\.level=subclass"):
        compare(Request(**request, changes={"data.level": "main-group"}))
    with pytest.raises(InputError, match="has seen the training data"):
        compare(Request(**request | {"full": False}))


def test_a_killed_comparison_resumes_and_names_what_was_cut_or_failed(folder, processes):
    out = folder / "killed"
    command = ["compare", folder / "study.toml", "--out", out, "--minutes", "0.05", *ONE_WORKER]
    command += ["--vary", "epochs=1,100000", "--vary", "learning_rate=0.01,1e30"]
    master = processes.start(*HPO, *command)
    finished = wait_for(lambda: [job for each in out.glob("training/*") for job in ended(each)])
    master.kill()
    master.wait()
    done = hpo(*command, status=1)

    rows = by_name(json.loads((out / "comparison.json").read_text()))
    slow = rows["kim-cnn epochs=100000 learning_rate=0.01"]
    assert slow["cut_short"] and 3 <= slow["training_seconds"] < 30
    assert load_model(slow["folders"][0]).description["documents"] == 400
    assert f"{slow['name']} †" in done.stdout and " of 100000 epochs" in done.stdout
    assert "epochs=100000 learning_rate=1e30 failed: The score was nan" in done.stdout
    assert (out / "logs" / f"{finished[0].job.name}.log").read_text().count("---") == 1


def test_a_study_s_fixed_parameters_are_for_its_own_model(folder):
    paths = [folder / "study.toml"]
    study, vary = read_study_file(paths[0]), ["model.embeddings=random,some/glove.txt"]
    found = line_up(study, paths, ["kim-cnn", "ral", "linear-svm"], vary)
    parameters = {each.name: each.file.overrides for each in found}
    assert len(parameters) == 5 and parameters["linear-svm"] == {}
    assert parameters["ral embeddings=random"] == {"embeddings": "random"}
    own = parameters["kim-cnn embeddings=glove.txt"]
    assert own["filters"] == 64 and "learning_rate" not in own
    assert own["embeddings"].startswith("/")
    assert [each.name for each in line_up(study, paths, [], [])] == ["kim-cnn", "linear-svm"]


@pytest.mark.parametrize(
    ("text", "epochs"),
    [(CONFIG, {"first": 5, "ral": None}), (CONFIG.partition("[training]")[0], {"ral": 5})],
)
def test_a_first_file_is_a_row_if_it_is_a_config(tmp_path, text, epochs):
    (path := tmp_path / "first.toml").write_text(text)
    study = read_study_file(path, {"training.epochs": 5, "search.seed": 1})
    found = line_up(study, [path], ["ral"], [])
    assert {each.name: each.file.training.epochs for each in found} == epochs


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"models": ["linear-swm"]}, "Did you mean 'linear-svm'"),
        ({"models": ["ral", "ral"]}, "Two rows would be called ral"),
        ({"vary": ["dropuot=0,0.5"]}, "Did you mean 'dropout'"),
        ({"vary": ["dropout"]}, "lacks a value"),
        ({"vary": ["dropout=0,2"]}, "--vary dropout=2: .*below 1"),
        ({"vary": ["epochs=0"]}, "epochs cannot be 0"),
        ({"vary": ["filters=" + ",".join(map(str, range(1, 300)))]}, "299 rows"),
        ({"seeds": [1, 1]}, "repeats a seed"),
        ({"seeds": [-1]}, "seed cannot be -1"),
        ({"minutes": 0}, "above 0"),
        ({"against": "kim"}, "no row is called 'kim'"),
        ({"full": True, "changes": {"data.test": None}}, "names none"),
    ],
)
def test_bad_requests_are_refused_before_anything_is_written(folder, tmp_path, asked, message):
    with pytest.raises(InputError, match=message):
        compare(Request(paths=[folder / "study.toml"], out=tmp_path / "out", **asked))
    assert not (tmp_path / "out").exists()


def test_a_folder_of_other_files_is_left_alone(folder):
    with pytest.raises(InputError, match="something other than a comparison"):
        compare(Request(paths=[folder / "study.toml"], out=folder))
