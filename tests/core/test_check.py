"""`hpo check`, on real workers."""

import shutil
import signal
import tomllib

import pytest
from commands import HPO, assert_each_job_ended_once, ended, hpo, hpo_json, wait_for
from ConfigSpace import ConfigurationSpace
from scipy.stats import spearmanr

import hpo as api
from hpo.analysis.subset_check import CheckedTrial, SubsetCheck


def test_a_check_resumes_needs_no_test_set_and_sets_the_exported_epochs(
    tmp_path, study_file, synthetic, processes
):
    folder, test = tmp_path / "a", shutil.copy(synthetic / "test.jsonl", tmp_path)
    settings = {"search.total_epochs": 20, "search.max_epochs": 4, "workers.local": 1}
    study = api.run(study_file, folder, settings | {"data.test": test})
    (tmp_path / "test.jsonl").unlink()
    master = processes.start(*HPO, "check", folder, "--configs", 5)
    before = wait_for(lambda: ended(folder / "check"))
    master.send_signal(signal.SIGKILL)
    master.wait()
    assert "not finished" in api.load_study(folder).check.sentences[-1]

    found = hpo_json("check", folder, "--configs", 5)
    assert assert_each_job_ended_once(folder / "check").ended[: len(before)] == before
    assert api.load_study(folder).ended == study.ended
    trials = {each["trial"]: each for each in found["trials"]}
    subset, full = (
        [each[f"{side}_score"] for each in trials.values()] for side in ("subset", "full")
    )
    assert len(trials) == 5 and sum(full) > sum(subset)  # four times the data
    assert found["correlation"] == pytest.approx(spearmanr(subset, full).statistic)
    assert found["lost_by_picking"] == max(full) - trials[study.best.trial]["full_score"]

    hpo("export", folder, "--out", tmp_path / "best.toml")
    exported = (tmp_path / "best.toml").read_text()
    assert tomllib.loads(exported)["training"]["epochs"] == found["full_epochs"]
    assert "on the full data" in exported
    reported = hpo_json("report", folder)
    assert reported["check"] == found
    assert "Trained again on 1,600 documents" in (folder / "report.html").read_text()

    (tmp_path / "next.toml").write_text(reported["next_study"])
    least = tomllib.loads(reported["next_study"])["search"]["min_epochs"]
    settings = {"search.total_epochs": 2 * least, "workers.local": 1}
    settings["data.test"] = str(synthetic / "test.jsonl")
    assert api.run(tmp_path / "next.toml", tmp_path / "b", settings).jobs[0].origin == "imported"

    with pytest.raises(api.InputError, match="holds a check"):
        api.load_study(folder / "check").report()
    with pytest.raises(api.InputError, match="the data's fingerprint has changed"):
        api.check(folder, changes={"data.train": str(synthetic / "test.jsonl")})
    with pytest.raises(api.InputError, match=r"^--set: data\.trian is not .* 'train'"):
        api.check(folder, changes={"data.trian": "a.csv"})
    with pytest.raises(api.InputError, match=r"cannot change search\.seed"):
        api.check(folder, changes={"search.seed": 1})


def test_only_a_study_on_subsets_can_be_checked(tmp_path):
    space = ConfigurationSpace({"x": (0.0, 1.0)})
    api.optimize(lambda job: 0, space, total_budget=1, workers=0, directory=tmp_path)
    with pytest.raises(api.InputError, match="no data to check it on"):
        api.check(tmp_path)


def test_what_the_subsets_pick_and_epochs_lose():
    check = SubsetCheck(
        trials={
            7: CheckedTrial({1: 0.2, 2: 0.3, 3: 0.25}, {1: 0.3, 2: 0.4, 3: 0.43}),
            9: CheckedTrial({1: 0.1, 2: 0.2, 3: 0.28}, {1: 0.2, 2: 0.44, 3: 0.42}),
        },
        failed=[],
        finished=True,
        winner=7,
        subset_epochs=2,
        metric="accuracy",
        training_documents=8000,
        validation_documents=2000,
    )
    ranking, picking, epochs = check.sentences
    assert "2 configs cannot show" in ranking
    assert "lost 1.0 points (within the noise of ±1.8 points): trial 9 reaches 44.0%" in picking
    assert "peaks at epoch 3" in epochs and "lose 3.0 points (beyond the noise" in epochs
