"""The plain tables that every view of a study is drawn from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import pandas as pd
from ConfigSpace import ConfigurationSpace

from hpo.spaces.encoding import Config


@dataclass(frozen=True, kw_only=True)
class StudyTables:
    name: str
    state: str  # running | interrupted | finished | failed
    optimizer: str
    metric: str  # "loss" or "score" for a user's own objective; any other is a fraction
    direction: Literal["minimize", "maximize"]
    budget_unit: str  # "epochs" or "budget"
    space: ConfigurationSpace  # the searched parameters; it may hold constants
    fixed: Config  # the parameters that every trial shares
    configs: Mapping[int, Config]  # by trial; inactive parameters are left out
    # A row for each job that ended, in that order: job, trial, origin (random | model), purpose
    # (search | finalist), draw, start, budget, status (ok | failed | diverged), score (the best
    # epoch so far; NaN unless ok), error, worker, seconds, finished_s (on the study's clock).
    jobs: pd.DataFrame
    # A row for each epoch scored: trial, purpose, draw, budget, score.
    curves: pd.DataFrame
    best_trial: int | None
    best_score: float | None  # the mean on `best_draws`, or else its search score
    best_budget: float | None  # where its mean curve peaks
    best_draws: tuple[int, ...]  # the fresh draws that decided the winner
    elapsed_s: float
    facts: Mapping[str, str]  # short lines on the data and the model, such as "Data": "8,991 ..."
