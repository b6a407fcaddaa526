"""What each released format version wrote must open whole, and a newer one is refused by name."""

import json
import re
import runpy
import shutil
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
from commands import hpo_json

import hpo
from hpo.exporting import export_configs, export_results
from hpo.importing.study import import_study
from hpo.importing.table import TableOptions

VERSIONS = sorted((Path(__file__).parents[1] / "fixtures").glob("format-*"))


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def expected(request, tmp_path, monkeypatch):
    """The test runs in a copy of the version's folder."""
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "copy"))
    return json.loads(Path("expected.json").read_text())


@pytest.mark.parametrize("name", ["study", "optimized"])
def test_a_study_gives_its_status_results_and_report(expected, name):
    assert hpo_json("status", name).items() >= expected["studies"][name].items()
    study = hpo.load_study(name)
    export_results(study, Path("all.csv"))
    assert len(Path("all.csv").read_text().splitlines()) == 1 + study.status()["jobs"]
    page = study.report().read_text()
    assert all(parameter in page for parameter in study.space)


def test_a_study_exports_the_same_config_with_its_check_s_epochs(expected):
    before = tomllib.loads(Path("best.toml").read_text())
    export_configs(hpo.load_study("study"), Path("best.toml"))  # whose seal must still hold
    assert tomllib.loads(Path("best.toml").read_text()) == before
    assert "in `hpo check`" in Path("best.toml").read_text()


@pytest.mark.parametrize("name", ["study", "optimized"])
def test_a_study_is_extended(expected, name):
    before, limit = hpo.load_study(name).ended, expected["studies"][name]["epochs"] + 9
    if name == "study":
        study = hpo.run("study.toml", name, {"search.total_epochs": limit})
    else:
        study = runpy.run_path("objective.py")["optimize"](name, limit)
    assert study.ended[: len(before)] == before and study.status()["epochs"] > limit - 9
    assert {each.result.status for each in study.ended[len(before) :]} == {"ok"}


def test_exported_logs_are_imported(expected):
    account = import_study(Path("logs"), Path("imported"), None, TableOptions())
    assert (account.trials, account.failed) == (expected["studies"]["optimized"]["trials"], 1)


def test_models_give_the_answers_that_they_gave(expected):
    for name, answers in expected["models"].items():
        for found, answer in zip(
            hpo.load_model(name).predict(expected["texts"]), answers, strict=True
        ):
            assert found.labels == answer["labels"], name
            assert found.probabilities == pytest.approx(answer["probabilities"], abs=1e-4), name


def test_an_exported_config_is_retrained_and_its_old_model_is_known_for_its_own(expected):
    old, new = hpo.retrain("best.toml", "model/best"), hpo.retrain("best.toml", "again")
    assert new.description["training"] == old.description["training"]
    assert new.labels == old.labels and new.predict(expected["texts"])


@pytest.mark.parametrize(
    ("file", "use"),
    [
        ("study/study.sqlite", lambda: hpo.load_study("study")),
        ("study/study.sqlite", lambda: hpo.run("study.toml", "study")),
        ("study/check/study.sqlite", lambda: hpo.load_study("study").check),
        ("best.toml", lambda: hpo.retrain("best.toml", "again")),
        ("model/model.json", lambda: hpo.load_model("model")),
        ("model/svm/model.json", lambda: hpo.load_model("model")),
        ("model/best/model.json", lambda: hpo.retrain("best.toml", "model/best")),
        ("logs/hpo.json", lambda: import_study(Path("logs"), Path("new"), None, TableOptions())),
    ],
)
def test_a_newer_version_is_refused_by_name(expected, file, use):
    path = Path(file)
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA user_version = 99")
    else:
        path.write_text(re.sub(r'(format_version"? ?[:=] )\d+', r"\g<1>99", path.read_text()))
    before = path.read_bytes()
    with pytest.raises(hpo.InputError, match="has format version 99") as refusal:
        use()
    assert file.removesuffix("/model.json") in str(refusal.value)
    assert path.read_bytes() == before
