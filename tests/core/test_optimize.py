"""Users' own objectives, on real workers."""

import json
import math
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import cloudpickle
import pytest
from commands import wait_for
from ConfigSpace import (
    AndConjunction,
    Beta,
    Categorical,
    ConfigurationSpace,
    Constant,
    EqualsCondition,
    Float,
    ForbiddenEqualsClause,
    GreaterThanCondition,
    InCondition,
    Integer,
    Normal,
    OrdinalHyperparameter,
)

import hpo

SPACE = ConfigurationSpace({"x": (0.0, 1.0)})

# Workers cannot import a test module.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


def bowl(job):
    return (job.config["x"] - 0.3) ** 2 + 1 / job.budget


def counting(job):
    """Its score is the number of epochs that its folder has seen."""
    state = job.folder / "epochs"
    done = int(state.read_text()) if job.start else 0
    assert done == job.start and state.exists() == bool(job.start)
    for epoch in range(job.start + 1, job.budget + 1):
        state.write_text(str(done := done + 1))
        job.report(epoch, done)
    return done + job.config["x"] / 2


def test_a_closure_runs_on_workers_that_pass_folders_on(tmp_path):
    def objective(job):
        with (tmp_path / "spent").open("a") as spent:
            spent.write(f"{os.getpid()} {job.budget - job.start}\n")
        print("hello from", job.trial)
        return counting(job)

    study = hpo.optimize(
        objective, SPACE, max_budget=9, total_budget=90, directory=tmp_path / "a", workers=2
    )
    pids, costs = zip(*map(str.split, (tmp_path / "spent").read_text().splitlines()), strict=True)
    assert sum(map(int, costs)) == 90 and len({*pids} - {str(os.getpid())}) == 2
    frame = study.to_frame()
    assert list(frame)[:6] == ["trial", "budget", "score", "status", "seconds", "x"]
    assert (frame.score == frame.budget + frame.x / 2).all()
    assert study.best.score == frame[frame.budget == 9].score.min()
    assert hpo.load_study(tmp_path / "a").best == study.best
    assert "hello from 0" in (tmp_path / "a" / "logs" / "search-0-0-to-1.log").read_text()
    logs = (tmp_path / "a" / "logs").iterdir()
    assert all(log.read_text().startswith("hello from") for log in logs)
    assert "async-bohb" in study.report(tmp_path / "a.html").read_text()


def test_a_script_needs_no_main_guard_and_may_import_its_neighbours(tmp_path):
    (tmp_path / "neighbour.py").write_text("def loss(job):\n    return job.config['x']\n")
    (tmp_path / "script.py").write_text(
        "import hpo, neighbour, ConfigSpace\n"
        "space = ConfigSpace.ConfigurationSpace({'x': (0.0, 1.0)})\n"
        "print(len(hpo.optimize(neighbour.loss, space, max_budget=1, total_budget=4).to_frame()))"
    )
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, cwd="/")
    assert (done.stdout, done.stderr, done.returncode) == (b"4\n", b"", 0)


def test_importing_hpo_and_its_help_load_nothing_heavy():
    program = (
        "import sys, hpo, hpo.cli\n"
        "hpo.cli.app(['--help'], standalone_mode=False)\n"
        "assert not {'torch', 'dask', 'numpy', 'pandas'} & sys.modules.keys()"
    )
    assert b"retrain" in subprocess.check_output([sys.executable, "-c", program])


def test_maximising_with_finalists_and_fractional_budgets():
    study = hpo.optimize(
        lambda job: -bowl(job),
        SPACE,
        min_budget=0.1,
        max_budget=0.9,
        total_budget=30,
        direction="maximize",
        finalists=3,
        workers=0,
    )
    assert len(study.best.draws) == 2 and study.best.config["x"] == pytest.approx(0.3, abs=0.05)
    assert sorted(set(study.to_frame().budget)) == pytest.approx([0.1, 0.3, 0.9])
    assert study.importance().main["x"] == pytest.approx(1)


def test_failures_are_recorded_survive_a_resume_and_never_win(tmp_path):
    def objective(job):
        if job.trial == 0:
            raise ValueError("no good")
        return {1: math.nan, 2: -math.inf, 3: None}.get(job.trial, bowl(job))

    for total in (6, 40):
        study = hpo.optimize(objective, SPACE, total_budget=total, directory=tmp_path, workers=0)
    frame = study.to_frame()
    assert list(frame.status[:5]) == ["failed", "diverged", "diverged", "failed", "ok"]
    assert frame.error[0] == "ValueError: no good" and "Return one number" in frame.error[3]
    assert study.best.trial > 3 and study.status()["epochs"] == 40
    json.dumps(study.status(), allow_nan=False)


def test_a_broken_objective_stops_the_study_and_a_mended_one_resumes_it(tmp_path):
    settings = {"total_budget": 50, "directory": tmp_path, "workers": 0}
    with pytest.raises(hpo.HpoError, match=r"6 x KeyError: 'y'"):
        hpo.optimize(lambda job: job.config["y"], SPACE, **settings)
    assert hpo.load_study(tmp_path).state == "failed"
    assert hpo.optimize(bowl, SPACE, **settings).state == "finished"


def test_the_error_shows_a_workers_traceback():
    with pytest.raises(hpo.HpoError, match=r"\| +File .* in <lambda>"):
        hpo.optimize(lambda job: job.config["y"], SPACE, workers=1)


@pytest.mark.parametrize(
    "setting", [{"finalists": -1}, {"seed": None}, {"seed": -1}, {"hours": "2"}, {"workers": 1.5}]
)
def test_a_bad_argument_is_refused_by_name(setting):
    with pytest.raises(hpo.InputError, match=f"{next(iter(setting))} cannot be"):
        hpo.optimize(bowl, SPACE, **setting)


def test_a_config_that_is_always_stopped_or_always_fills_a_disk_is_set_aside():
    def objective(job):
        if job.trial == 0:
            raise hpo.Stopped
        if job.trial == 1:
            Path("/dev/full").write_bytes(b"weights")
        return 1.0

    frame = hpo.optimize(objective, SPACE, max_budget=1, total_budget=4, workers=1).to_frame()
    assert list(frame.status) == ["failed", "failed", "ok", "ok"]
    assert "12 tries" in frame.error[0] and "No space left" in frame.error[1]


def test_an_objective_that_cannot_reach_a_worker_says_why():
    lock = threading.Lock()
    with pytest.raises(hpo.InputError, match="cannot be sent"):
        hpo.optimize(lambda job: lock.locked(), SPACE)

    class Unloadable:
        def __call__(self, job): ...

        def __reduce__(self):
            return __import__, ("no_such_module",)

    with pytest.raises(hpo.HpoError, match="No module named 'no_such_module'"):
        hpo.optimize(Unloadable(), SPACE, workers=1)


def test_every_kind_of_parameter_survives_the_store(tmp_path):
    space = ConfigurationSpace()
    space.add(
        Float("normal", (0.001, 1), distribution=Normal(0.1, 0.05), log=True),
        Integer("beta", (2, 60), distribution=Beta(2, 5), default=9),
        Categorical("weighted", ["a", "b", "c"], weights=[5, 1, 1]),
        Categorical("flag", [True, False]),
        Categorical("optional", [None, 3]),
        OrdinalHyperparameter("score", [1, 2, 4]),
        Constant("same", "yes"),
        Float("child", (0, 1)),
        Float("grandchild", (0, 1)),
    )
    space.add(
        AndConjunction(
            InCondition(space["child"], space["weighted"], ["a", "b"]),
            EqualsCondition(space["child"], space["flag"], True),
        ),
        GreaterThanCondition(space["grandchild"], space["child"], 0.5),
        ForbiddenEqualsClause(space["weighted"], "c"),
    )
    for total in (40, 80):
        study = hpo.optimize(
            lambda job: job.config["normal"],
            space,
            total_budget=total,
            directory=tmp_path,
            workers=0,
        )
    assert study.space == space
    assert set(study.to_frame()["config.score"]) == {1, 2, 4}
    assert "grandchild" in study.report().read_text()


def test_tuples_stay_tuples_across_a_resume(tmp_path):
    space = ConfigurationSpace({"layers": [(8,), (8, 8), (4, 4, 4)], "x": (0.0, 1.0)})

    def objective(job):
        return len(job.config["layers"] + (1,)) + job.config["x"]

    for total in (10, 60):
        study = hpo.optimize(objective, space, total_budget=total, directory=tmp_path, workers=0)
    assert set(study.to_frame().status) == {"ok"} and study.best.config["layers"] == (8,)
    assert study.report().exists()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"space": ConfigurationSpace({"x": (0.0, 2.0)})}, "space.x.upper was 1.0, and is now 2.0"),
        ({"max_budget": 9}, "max_budget was 27"),
        ({"seed": 1}, "seed was 0"),
        ({"direction": "maximize"}, "direction"),
    ],
)
def test_only_the_limits_may_change(tmp_path, change, named):
    settings = {"space": SPACE, "total_budget": 5, "directory": tmp_path, "workers": 0}
    hpo.optimize(bowl, **settings)
    before = (tmp_path / "study.sqlite").read_bytes()
    with pytest.raises(hpo.InputError, match=named):
        hpo.optimize(bowl, **settings | change)
    assert (tmp_path / "study.sqlite").read_bytes() == before


def test_a_second_writer_and_a_newer_format_are_refused(tmp_path):
    def meddling(job):
        with pytest.raises(hpo.InputError, match="in use by another run"):
            hpo.optimize(bowl, SPACE, directory=tmp_path, workers=0)
        return float(hpo.load_study(tmp_path).state == "running")

    assert (
        hpo.optimize(meddling, SPACE, total_budget=1, directory=tmp_path, workers=0).best.score == 1
    )
    sqlite3.connect(tmp_path / "study.sqlite").execute(
        "PRAGMA user_version = 99"
    ).connection.close()
    with pytest.raises(hpo.InputError, match="format version 99"):
        hpo.load_study(tmp_path)


def once(path):
    """True the first time, in whichever process."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def test_crashes_hangs_and_lack_of_memory_are_retried_or_set_aside(tmp_path):
    def objective(job):
        if job.trial == 0 and once(tmp_path / "killed"):
            os.kill(os.getpid(), signal.SIGKILL)
        if job.trial == 1 and once(tmp_path / "starved"):
            (tmp_path / "starved").write_text(str(os.getpid()))
            raise MemoryError
        if job.trial == 2:
            os.kill(os.getpid(), signal.SIGSEGV)
        if job.trial == 3 and once(tmp_path / "hung"):
            sum(range(10**13))  # with the GIL held
        return os.getpid()

    study = hpo.optimize(
        objective,
        SPACE,
        max_budget=1,
        total_budget=8,
        directory=tmp_path / "a",
        workers=2,
        timeout_minutes=0.03,
    )
    frame = study.to_frame().set_index("trial").sort_index()
    assert list(frame.status) == ["ok", "ok", "failed", *["ok"] * 5]
    assert frame.error[2] == "Set aside after 3 tries: The worker died of SIGSEGV"
    assert frame.score[1] != int((tmp_path / "starved").read_text())  # a fresh process
    causes = " ".join(failure["cause"] for failure in study.status()["failures"])
    assert all(cause in causes for cause in ("SIGKILL", "MemoryError", "Timed out"))
    assert "in objective" in (tmp_path / "a" / "logs" / "search-3-0-to-1.log").read_text()


def test_a_half_written_folder_starts_from_nothing(tmp_path):
    def objective(job):
        if job.start and once(tmp_path / "died"):
            (job.folder / "epochs").write_text("7")  # the same size, and at once
            os.kill(os.getpid(), signal.SIGKILL)
        return counting(job)

    study = hpo.optimize(objective, SPACE, max_budget=3, total_budget=12, workers=1)
    assert set(study.to_frame().status) == {"ok"}
    assert [(each.job.start, each.result.start) for each in study.ended].count((1, 0)) == 1


def test_a_run_that_is_trained_anew_leaves_its_earlier_jobs_curves_alone():
    def objective(job):
        for epoch in range(1, job.budget + 1):  # from nothing, and to other scores each time
            job.report(epoch, job.budget)
        return job.config["x"]

    study = hpo.optimize(objective, SPACE, max_budget=3, total_budget=12, workers=0)
    curves = {tuple(point.score for point in each.result.curve) for each in study.ended}
    assert curves == {(1,), (3, 3, 3)}


def test_workers_that_are_each_stopped_after_two_epochs_finish_a_trial(tmp_path):
    def objective(job):
        for epoch in range(job.start + 1, job.budget + 1):
            with (tmp_path / "epochs").open("a") as epochs:
                epochs.write(f"{epoch} {os.getpid()}\n")
            job.keep(epoch)
            if epoch == job.start + 2:
                os.kill(os.getpid(), signal.SIGTERM)
                time.sleep(10)
        return 1.0

    study = hpo.optimize(objective, SPACE, min_budget=9, max_budget=9, total_budget=9, workers=1)
    epochs, pids = zip(*map(str.split, (tmp_path / "epochs").read_text().splitlines()), strict=True)
    assert epochs == tuple("123456789") and max(Counter(pids).values()) == 2
    assert list(study.to_frame().status) == ["ok"] and not study.status()["failures"]


def test_checkpoints_stay_within_their_limit(tmp_path):
    def objective(job):
        held = sum(file.stat().st_size for file in tmp_path.glob("checkpoints/*/files/*"))
        (job.folder / "weights").write_bytes(bytes(1000))
        return held

    study = hpo.optimize(
        objective, SPACE, total_budget=60, directory=tmp_path, workers=0, checkpoint_gb=5e-6
    )
    assert study.to_frame().score.max() == 5000


def test_a_killed_study_without_a_directory_is_swept_up_and_a_live_one_is_not(
    tmp_path, monkeypatch, processes
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    script = (
        "import time, hpo, ConfigSpace\n"
        "space = ConfigSpace.ConfigurationSpace({'x': (0.0, 1.0)})\n"
        "hpo.optimize(lambda job: time.sleep(1000), space, workers=0)"
    )
    other = processes.start(sys.executable, "-c", script, TMPDIR=tmp_path)
    (store,) = wait_for(lambda: list(tmp_path.glob("hpo-study-*/*/study.sqlite")))
    hpo.optimize(lambda job: 1.0, SPACE, total_budget=1, workers=0)
    assert store.exists()
    other.kill()
    other.wait()
    hpo.optimize(lambda job: 1.0, SPACE, total_budget=1, workers=0)
    assert not list(tmp_path.glob("hpo-*"))
