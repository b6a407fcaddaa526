"""Logs and tables, in and out, against HpBandSter's own logger and loader."""

import json
import math
from types import SimpleNamespace

import pytest
from ConfigSpace import ConfigurationSpace, EqualsCondition, Float
from hpbandster.core.result import json_result_logger, logged_results_to_HBS_result
from typer.testing import CliRunner

import hpo
from hpo.cli import app


def command(*arguments):
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(done.stdout)


def incumbent(folder):
    result = logged_results_to_HBS_result(folder)
    name = result.get_incumbent_id()
    return result.get_id2config_mapping()[name]["config"], result.get_runs_by_id(name)[-1].loss


@pytest.fixture
def logs(tmp_path):
    logger = json_result_logger(tmp_path / "logs")
    for number in range(5):
        logger.new_config((0, 0, number), {"x": number / 10}, {"model_based_pick": number == 3})
    results = [(0, 1 / 3, 0.5), (1, 1 / 3, None), (2, 1 / 3, math.nan), (3, 1 / 3, 0.1)]
    for at, (number, budget, loss) in enumerate([*results, (3, 1.0, 0.2), (3, 1.0, 0.4)]):
        job = SimpleNamespace(
            id=(0, 0, number),
            kwargs={"budget": budget},
            timestamps={"submitted": 100 + at, "started": 100 + at, "finished": 101 + at},
            result=None if loss is None else {"loss": loss, "info": {}},
            exception="Traceback (most recent call last):\nKeyError: 'y'\n" if not loss else None,
        )
        logger(job)
    return tmp_path / "logs"


@pytest.fixture(scope="module")
def maximised(tmp_path_factory):
    space = ConfigurationSpace({"kind": ["-a", "b"], "depth": (1, 9), "seconds": [True, False]})
    space.add(Float("rate", (1e-4, 1), log=True))
    space.add(EqualsCondition(space["depth"], space["kind"], "b"))

    def objective(job):
        if job.trial == 3:
            raise KeyError("y")
        return math.nan if job.trial == 0 else job.config["rate"] + job.budget + job.draw

    settings = {"max_budget": 3, "total_budget": 70, "workers": 0, "finalists": 2}
    folder = tmp_path_factory.mktemp("maximised")
    return hpo.optimize(objective, space, direction="maximize", directory=folder, **settings)


def test_every_result_is_accounted_for(tmp_path, logs):
    account = command("import", logs, "--out", tmp_path / "a")
    counts = {"results": 6, "ok": 3, "failed": 1, "diverged": 1, "repeats": 1, "trials": 4}
    counts |= {"random_trials": 3, "configs_without_result": 1, "budgets": [1 / 3, 1]}
    assert counts.items() <= account.items()
    study = hpo.load_study(tmp_path / "a")
    assert (study.best.config, study.best.score) == incumbent(logs)
    status = command("status", tmp_path / "a")
    assert status["elapsed_s"] == 6 and status["failures"][0]["cause"] == "KeyError: 'y'"
    assert "was inferred" in study.report().read_text()


def test_an_unknown_origin_never_becomes_random(tmp_path):
    (tmp_path / "a.csv").write_text("x,loss,origin\n1,0.5,\n2,0.4,random\n3,0.3,model\n")
    assert command("import", tmp_path / "a.csv", "--out", tmp_path / "a")["random_trials"] == 1
    command("export", tmp_path / "a", "--format", "hpbandster", "--out", tmp_path / "logs")
    command("import", tmp_path / "logs", "--out", tmp_path / "b")
    for name in "ab":
        origins = hpo.load_study(tmp_path / name).to_frame()["origin"]
        assert list(origins) == ["imported", "random", "model"]


def test_an_imported_study_is_neither_continued_nor_overwritten(tmp_path, logs):
    command("import", logs, "--out", tmp_path / "a")
    before = (tmp_path / "a" / "study.sqlite").read_bytes()
    with pytest.raises(hpo.InputError, match="was imported from logs"):
        hpo.optimize(print, ConfigurationSpace({"x": (0.0, 1.0)}), directory=tmp_path / "a")
    with pytest.raises(hpo.InputError, match="holds a study already"):
        command("import", logs, "--out", tmp_path / "a")
    with pytest.raises(hpo.InputError, match="no earlier export"):
        command("export", tmp_path / "a", "--format", "hpbandster", "--out", logs)
    assert (tmp_path / "a" / "study.sqlite").read_bytes() == before


@pytest.mark.parametrize("line", ["x real [0.0, 2.0] [0.5]", "x [0.0, 2.0] [0.5]"])
def test_both_pcs_dialects_give_the_space(tmp_path, logs, line):
    (logs / "space.pcs").write_text(line)
    assert not command("import", logs, "--out", tmp_path / "a")["space_inferred"]
    assert hpo.load_study(tmp_path / "a").space["x"].upper == 2


@pytest.mark.parametrize(
    ("name", "line", "complaint"),
    [
        ("results.json", "[[0, 0, 4], 1.0, {", "results.json, line 7: not valid JSON"),
        ("results.json", "[[0, 0, 4], 1.0]", r"line 7: not \[id, budget"),
        ("results.json", '[[9], 1, {"started": 0, "finished": 1}, null, null]', r"id \[9\] is not"),
        ("configs.json", '[[0, 0, 0], {"x": 1}, {}]', "line 6: .* another config in .*line 1"),
        ("space.pcs", "x real [0.0, 0.15] [0.1]", "line 3: the config has x = 0.2, outside"),
        ("configspace.json", "[]", "not a readable ConfigSpace file"),
    ],
)
def test_broken_logs_are_refused_by_line(tmp_path, logs, name, line, complaint):
    with (logs / name).open("a") as file:
        file.write(line)
    with pytest.raises(hpo.InputError, match=complaint):
        command("import", logs, "--out", tmp_path / "a")
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("x,score\n1,2", "--direction"),
        ("x,loss,accuracy\n1,2,3", "--score"),
        ("x,x,loss\n1,2,3", "two columns"),
        ("x,loss\n1,2\n2,low", "line 3: loss is 'low'"),
        ("x;loss\n0,5;2", "line 2: x is '0,5'"),
        ("x,budget,loss\n1,0,2", "line 2: the budget is 0"),
        ("trial,x,loss\n1,1,2\n1,2,2", "line 3: trial 1 has another config"),
        ("x,y,loss\n1,1,2\n1,,2", "line 3: 'y' has no value"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, text, complaint):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(hpo.InputError, match=complaint):
        command("import", tmp_path / "a.csv", "--out", tmp_path / "a")


def test_an_inferred_range_holds_its_own_tiny_ends(tmp_path):
    (tmp_path / "a.csv").write_text("x,loss\n1.0791557819231376e-06,1\n2.00000004e-06,2\n")
    assert command("import", tmp_path / "a.csv", "--out", tmp_path / "a")["ok"] == 2


def test_a_table_names_its_own_columns(tmp_path):
    (tmp_path / "a.csv").write_text("Runs\nx;Steps;error\n1;5;0.3\n2;10;0.2\n3;10;0.4\n4;10;\n")
    options = ("--score", "error", "--budget", "steps", "--direction", "minimize")
    assert command("import", tmp_path / "a.csv", "--out", tmp_path / "a", *options)["failed"] == 1
    best = hpo.load_study(tmp_path / "a").best
    assert (best.config, best.score, best.budget) == ({"x": 2}, 0.2, 10)


@pytest.mark.parametrize("with_space", [False, True])
def test_an_exported_table_reads_back(tmp_path, maximised, with_space):
    command("export", maximised.folder, "--out", tmp_path / "a.csv")
    maximised.space.to_json(tmp_path / "space.json")
    options = ["--direction", "maximize", *["--space", tmp_path / "space.json"] * with_space]
    command("import", tmp_path / "a.csv", "--out", tmp_path / "a", *options)
    study, original = hpo.load_study(tmp_path / "a"), maximised.to_frame()
    assert study.to_frame()[original.columns].equals(original)
    assert study.best == maximised.best and study.best.draws
    assert study.space["rate"].log and study.space.parents_of["depth"][0].name == "kind"


def test_exported_logs_give_hpbandster_the_leader_and_read_back(tmp_path, maximised):
    for _ in range(2):  # an export may replace an earlier one
        command("export", maximised.folder, "--format", "hpbandster", "--out", tmp_path / "logs")
    original = maximised.to_frame()
    config, loss = incumbent(tmp_path / "logs")
    leader = original.loc[original["score"].idxmax()]
    assert (config["rate"], loss) == (leader["rate"], -leader["score"])
    command("import", tmp_path / "logs", "--out", tmp_path / "a")
    study, same = hpo.load_study(tmp_path / "a"), original.columns.drop(["seconds", "error"])
    assert study.to_frame()[same].equals(original[same]) and study.space == maximised.space
    assert study.best.score == leader["score"]


@pytest.mark.parametrize(
    "name", ["boah_bnn_boston", "cave_autopytorch", "cave_bohb", "deepcave_run2"]
)
def test_real_logs_import_whole(tmp_path, shared_data, name):
    folder = shared_data / "hpbandster-logs" / name
    account = command("import", folder, "--out", tmp_path / "a")
    theirs, study = logged_results_to_HBS_result(folder), hpo.load_study(tmp_path / "a")
    assert len(study.to_frame()) == account["results"] == len(theirs.get_all_runs())
    infos = [each["config_info"] for each in theirs.get_id2config_mapping().values()]
    origins = study.to_frame().groupby("trial")["origin"].first()
    assert list(origins == "model") == [info["model_based_pick"] for info in infos]
    assert (study.best.config, study.best.score) == incumbent(folder)
    assert "HpBandSter" in study.report().read_text()
