"""A study's results, as they stood when they were read."""

import math
import socket
import time
from dataclasses import asdict, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from hpo.analysis.comparisons import Comparison, Entrant, compare
from hpo.analysis.failures import Failure, Mishap, group_failures
from hpo.analysis.subset_check import SubsetCheck
from hpo.check_results import read_check
from hpo.errors import InputError
from hpo.files import check_page_path
from hpo.search.limits import Limits, charge
from hpo.search.winner import SIGNS, Best, entrants, rank_trials
from hpo.spaces.parameters import in_effect
from hpo.store import LOGS, Contents, holds_study, read_store

if TYPE_CHECKING:
    import pandas as pd
    from ConfigSpace import ConfigurationSpace

    from hpo.analysis.findings import Importance
    from hpo.analysis.tables import StudyTables

CHECK = "check"  # a folder in the study's, with a store of its own
_SILENT_MASTER_S = 120
_RIVALS = ("baseline", "default", "runner_up")


def load_study(directory: str | PathLike[str]) -> "Study":
    """It may still be running."""
    folder = Path(directory)
    return Study(folder, read_store(folder))


class Study:
    """pandas, ConfigSpace and the analysis load when first needed, so that a status is quick."""

    def __init__(self, folder: Path, contents: Contents) -> None:
        self.folder = folder
        self.notes = contents.notes
        self.jobs = contents.jobs
        self.attempts = contents.attempts
        self.ended = contents.ended
        self.sign = SIGNS[self.notes.get("direction", "minimize")]
        self.state = self._state()

    def __repr__(self) -> str:
        return f"<Study {self.folder}: {self.state}, {len(self.ended)} jobs, best {self._best}>"

    def _repr_html_(self) -> str:
        from hpo.analysis.pages import render_page
        from hpo.analysis.summary import cost

        shown = {"study": self.tables, "importance": self._importance, "cost": cost(self.tables)}
        return render_page("notebook.html", **shown)

    @property
    def best(self) -> Best:
        if self._best is None:
            raise InputError(f"{self.folder} has no successful trial yet. See `hpo status`.")
        return self._best

    def ranking(self, top: int) -> list[Best]:
        """The best trials, `best` first."""
        return [self.best, *self._ranked(top)[1:]]

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """`best` against the `baseline`, the `default` and the `runner_up`, where they ran."""
        field = self._entrants
        rivals = {role: field[role] for role in _RIVALS if role in field}
        return compare([*field.values()], rivals, self.sign, self.notes["metric"]) if rivals else {}

    @cached_property
    def space(self) -> "ConfigurationSpace":
        from hpo.spaces.stored import space_from_plain

        if "space" not in self.notes:
            raise InputError(f"{self.folder} holds a check or a retraining. Give a study's folder.")
        return space_from_plain(self.notes["space"])

    def to_frame(self) -> "pd.DataFrame":
        """A row for each finished search job, with a column for each searched parameter."""
        from hpo.study_tables import results_frame

        return results_frame(self)

    def importance(self) -> "Importance":
        return self._importance

    def report(self, path: str | PathLike[str] | None = None) -> Path:
        """Writes one HTML file, by default `report.html` in the study's folder."""
        from hpo.report_files import build_report, write_page

        target = self.folder / "report.html" if path is None else Path(path)
        check_page_path(target)
        write_page(build_report(self.tables, self._importance), target)
        return target

    @property
    def subset_fraction(self) -> float | None:
        """None unless it trained on subsets."""
        search = self.notes.get("study_file", {}).get("search", {})
        on_subsets = search.get("split") in ("subsets", "resampled")
        return search["subset_fraction"] if on_subsets and search["subset_fraction"] < 1 else None

    @cached_property
    def check(self) -> SubsetCheck | None:
        """What `hpo check` has found, if it has been run."""
        if self._best is None or not holds_study(self.folder / CHECK):
            return None
        return read_check(read_store(self.folder / CHECK), self.ended, self._best)

    def status(self) -> dict[str, Any]:
        spent = sum(charge(attempt.job, attempt.result) for attempt in self.ended)
        elapsed_s = self.notes.get("elapsed_s", 0.0)
        left_s = Limits(**self.notes["limits"]).seconds_left(spent, elapsed_s)
        ended = [attempt for attempt in self.ended if not attempt.job.is_reference]
        return {
            "state": self.state,
            "optimizer": self.notes.get("optimizer"),
            "metric": self.notes["metric"],
            "trials": len({attempt.job.trial for attempt in ended}),
            "failed": len({each.job.trial for each in ended if each.result.status != "ok"}),
            "jobs": len(ended),
            "epochs": spent,
            "best": self._best and asdict(self._best),
            "comparisons": {role: asdict(each) for role, each in self.comparisons.items()},
            "elapsed_s": elapsed_s,
            "time_left_s": 0 if self.state == "finished" else left_s if left_s < math.inf else None,
            "workers": [self._describe(*each) for each in self.notes.get("workers", {}).items()],
            "failures": [
                asdict(each) | {"log": str(self.folder / LOGS / each.log)} for each in self.failures
            ],
        }

    @cached_property
    def _best(self) -> Best | None:
        return next(iter(self._ranked(1)), None)

    @cached_property
    def _entrants(self) -> dict[str, Entrant]:
        if self._best is None:
            return {}
        finalists = len({job.trial for job in self.jobs if job.purpose == "finalist"})
        ended = [(attempt.job, attempt.result) for attempt in self.ended]
        return entrants(ended, self._ranked(finalists or 1), self.notes.get("references", {}))

    def _ranked(self, top: int) -> list[Best]:
        results = {attempt.job.name: attempt.result for attempt in self.ended}
        ranked = rank_trials([(job, results.get(job.name)) for job in self.jobs], self.sign, top)
        return [
            replace(each, config=in_effect(self.notes.get("fixed", {}) | each.config))
            for each in ranked
        ]

    @cached_property
    def tables(self) -> "StudyTables":
        from hpo.study_tables import study_tables

        return study_tables(self, self._best, self._entrants)

    @cached_property
    def _importance(self) -> "Importance":
        from hpo.analysis.importance import study_importance

        return study_importance(self.tables)

    def _state(self) -> str:
        state: str = self.notes.get("state", "interrupted")
        return "interrupted" if state == "running" and not self._master_lives() else state

    def _master_lives(self) -> bool:
        master = self.notes["master"]
        if master["host"] != socket.gethostname():
            return bool(time.time() - master["seen_at"] < _SILENT_MASTER_S)
        try:
            process = psutil.Process(master["pid"])
            is_the_same = process.create_time() < master["seen_at"] + 2
            return bool(is_the_same and process.status() != psutil.STATUS_ZOMBIE)
        except psutil.Error:
            return False

    def _describe(self, name: str, worker: dict[str, Any]) -> dict[str, Any]:
        present = worker["present"] and self.state == "running"
        activity = "busy" if worker["job"] else "idle" if worker["available"] else "withdrawn"
        return {
            "name": name,
            "device": worker["device"],
            "state": activity if present else "gone",
            "job": worker["job"] if present else None,
            "reached": worker["reached"] if present else None,
            "busy_share": worker["busy_s"] / worker["present_s"] if worker["present_s"] else 0.0,
        }

    @cached_property
    def failures(self) -> list[Failure]:
        """Every attempt that went wrong, or gave a warning, by cause."""
        return group_failures(
            Mishap(each.job.trial, error, not each.final, f"{each.job.name}.log")
            for each in self.attempts
            if (
                error := each.result.error
                or (each.final and each.result.status != "ok" and each.result.status)
            )
        )
