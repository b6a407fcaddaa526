"""The plain tables that every view of a study is drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd
from ConfigSpace import ConfigurationSpace

from hpo.analysis.comparisons import Comparison, Entrant
from hpo.analysis.failures import Failure
from hpo.analysis.subset_check import SubsetCheck
from hpo.spaces.encoding import Config


class Ceiling(NamedTuple):
    """A parameter's value beyond which, on this data, nothing changes."""

    value: float
    reason: str  # as in "the longest text has 412 words"


@dataclass(frozen=True, kw_only=True)
class StudyTables:
    folder: Path  # absolute
    state: str  # running | interrupted | finished | failed
    optimizer: str
    metric: str  # "loss" or "score" for a user's own objective; any other is a fraction
    direction: Literal["minimize", "maximize"]
    budget_unit: str  # "epochs" or "budget"
    space: ConfigurationSpace  # the searched parameters; it may hold constants
    fixed: Config  # the parameters that every trial shares
    configs: Mapping[int, Config]  # by trial; inactive parameters are left out
    # A row for each job that ended, in that order: job, trial, origin (such as random), purpose
    # (search | finalist | default | baseline), draw, start, budget, status (ok | failed |
    # diverged), score (the best epoch so far; NaN unless ok), error, worker, seconds, finished_s
    # (on the study's clock).
    jobs: pd.DataFrame
    # A row for each epoch scored: trial, purpose, draw, budget, score.
    curves: pd.DataFrame
    best_trial: int | None
    best_score: float | None  # the mean on `best_draws`, or else its search score
    best_budget: float | None  # where its mean curve peaks
    best_draws: tuple[int, ...]  # the fresh draws that decided the winner
    elapsed_s: float
    facts: Mapping[str, str]  # short lines on the data and the model, such as "Data": "8,991 ..."
    failures: Sequence[Failure] = ()
    entrants: Mapping[str, Entrant] = field(default_factory=dict)  # by role, the winner first
    comparisons: Mapping[str, Comparison] = field(default_factory=dict)
    workers: Sequence[Mapping[str, Any]] = ()  # as the status has them
    time_left_s: float | None = None
    # The rest is known only of a study file's study.
    study_file: Mapping[str, Any] | None = None
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    ceilings: Mapping[str, Ceiling] = field(default_factory=dict)
    legal: Mapping[str, Sequence[float]] = field(default_factory=dict)  # least <= value < below
    subset_fraction: float | None = None  # if it trained on subsets
    check: SubsetCheck | None = None

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def has_one_validation_set(self) -> bool:
        """If so, a fresh draw is scored on the very documents that chose the winner."""
        file = self.study_file
        return bool(file and ("validation" in file["data"] or file["search"]["split"] == "time"))

    @property
    def sign(self) -> int:
        """Turns a score into a loss."""
        return 1 if self.direction == "minimize" else -1

    @property
    def search_jobs(self) -> pd.DataFrame:
        return self.jobs[self.jobs["purpose"] == "search"]

    @property
    def best_config(self) -> Config:
        return {} if self.best_trial is None else self.configs[self.best_trial]
