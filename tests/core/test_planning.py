"""What comes before a study: a forecast, and a warm start."""

import shutil

import pytest
from commands import hpo, hpo_json
from ConfigSpace import ConfigurationSpace

import hpo as api

SPACE = ConfigurationSpace({"x": (0.0, 1.0), "y": (0.0, 1.0)})


def distance(job):
    return (job.config["x"] - 0.3) ** 2 + (job.config["y"] - 0.6) ** 2


def test_a_dry_run_forecasts_within_the_limits_and_leaves_nothing(tmp_path, study_file):
    before = set(tmp_path.iterdir())
    out = tmp_path / "runs" / "a"
    long = ("--set", "search.total_epochs=100000")
    found = hpo_json("run", study_file, "--out", out, "--dry-run", *long)
    assert set(tmp_path.iterdir()) == before and not found["failures"]
    assert found["epochs"] == pytest.approx(100_000, rel=0.05) and found["workers"] == 2
    fastest, slowest = found["epoch_seconds_range"]
    assert 0 < fastest < slowest and found["hours"] * 3600 > 0.5 * fastest * 100_000 / 2
    assert 0.1 < found["memory_gb"] < 4 and 0 < found["disk_gb"] < 21
    timed = hpo("run", study_file, "--out", out, "--dry-run", *long, "--set", "search.hours=0.01")
    assert "about 36 s\n" in timed.stdout
    assert "Add --out" in hpo("run", study_file, status=2).stderr


def test_an_imported_table_warms_a_study_that_then_outlives_it(tmp_path):
    table, earlier = tmp_path / "results.csv", tmp_path / "earlier"
    table.write_text("x,y,z,loss\n0.9,0.1,1,0.8\n0.31,0.61,2,0.1\n0.5,1.4,3,0.4\n")
    hpo("import", table, "--out", earlier)
    settings = {"max_budget": 9, "workers": 0, "directory": tmp_path / "a", "warm_start": earlier}
    study = api.optimize(distance, SPACE, total_budget=30, **settings)
    firsts = study.to_frame().groupby("trial").last()[:4]
    assert firsts[["x", "y"]].to_numpy().tolist()[:3] == [[0.31, 0.61], [0.5, 1.0], [0.9, 0.1]]
    assert list(firsts["origin"]) == ["imported"] * 3 + ["random"]
    assert (study.best.trial, study.best.budget) == (0, 9)
    shutil.rmtree(earlier)
    assert api.optimize(distance, SPACE, total_budget=60, **settings).status()["epochs"] == 60


@pytest.mark.parametrize(
    ("space", "settings", "cause"),
    [
        (ConfigurationSpace({"w": (0.0, 1.0)}), {}, "shares a parameter"),
        (SPACE, {"optimizer": "bohb"}, "no warm start"),
        (SPACE, {"directory": "a"}, "too late"),
        (SPACE, {"warm_start": "nowhere"}, "nowhere holds no study"),
    ],
)
def test_a_warm_start_that_cannot_help_is_refused(tmp_path, monkeypatch, space, settings, cause):
    monkeypatch.chdir(tmp_path)
    api.optimize(distance, SPACE, total_budget=5, workers=0, directory=tmp_path / "a")
    with pytest.raises(api.InputError, match=cause):
        api.optimize(distance, space, workers=0, **{"warm_start": [tmp_path / "a"]} | settings)
