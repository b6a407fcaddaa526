"""What a study's tables come to: its leaders, finalists, failures and cost."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from ConfigSpace import CategoricalHyperparameter, OrdinalHyperparameter
from ConfigSpace.hyperparameters import Hyperparameter, NumericalHyperparameter

from hpo.analysis.formatting import format_value, shorten
from hpo.analysis.tables import StudyTables
from hpo.errors import error_kind

EDGE = 0.05  # the part of a range, on its own scale, that counts as its end


@dataclass(frozen=True)
class Setting:
    name: str
    value: Any
    searched: str
    edge: str | None  # "low" or "high"


@dataclass(frozen=True)
class Finalist:
    trial: int
    scores: list[float]  # by draw; NaN where the job failed
    mean: float


@dataclass(frozen=True)
class Failure:
    cause: str
    jobs: int
    trials: list[int]
    example: str


@dataclass(frozen=True)
class Cost:
    trials: int
    jobs: int
    failed: int
    budget: float
    busy_s: float


def search_scores(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the jobs or the curves that belong to the search and have a score."""
    table = table.astype({"score": float})
    return table[(table["purpose"] == "search") & np.isfinite(table["score"])]


def ranked_trials(tables: StudyTables) -> pd.DataFrame:
    """Each trial's furthest scored job: highest budget first, then best score."""
    ascending = [False, tables.direction == "minimize"]
    ranked = search_scores(tables.jobs).sort_values(["budget", "score"], ascending=ascending)
    return ranked.drop_duplicates("trial")


def best_settings(tables: StudyTables) -> list[Setting]:
    if tables.best_trial is None:
        return []
    config = tables.configs[tables.best_trial]
    return [
        Setting(name, config[name], _searched(parameter), _edge(parameter, config[name]))
        for name, parameter in tables.space.items()
        if name in config
    ]


def finalists(tables: StudyTables) -> list[Finalist]:
    """On the draws that decided the winner, which comes first. The others follow by mean."""
    jobs = tables.jobs[tables.jobs["purpose"] == "finalist"]
    jobs = jobs[jobs["draw"].isin(tables.best_draws)]
    scores = jobs.pivot(index="trial", columns="draw", values="score").astype(float)
    means = scores.mean(axis=1).sort_values(ascending=tables.direction == "minimize")
    found = [Finalist(trial, scores.loc[trial].tolist(), mean) for trial, mean in means.items()]
    return sorted(found, key=lambda finalist: finalist.trial != tables.best_trial)


def failures(tables: StudyTables) -> list[Failure]:
    """Commonest first. Errors that differ only in their numbers have one cause."""
    groups: dict[str, list[tuple[int, str, str]]] = {}
    for job in tables.jobs[tables.jobs["status"] != "ok"].itertuples():
        error = (job.error.strip() if isinstance(job.error, str) else "") or job.status
        lines = error.splitlines()
        cause = lines[-1] if error.startswith("Traceback") else lines[0]
        groups.setdefault(error_kind(cause), []).append((job.trial, cause, error))
    found = []
    for group in sorted(groups.values(), key=len, reverse=True):
        _, cause, error = group[0]
        trials = sorted({trial for trial, _, _ in group})
        found.append(Failure(shorten(cause, 240), len(group), trials, error[-3000:]))
    return found


def cost(tables: StudyTables) -> Cost:
    jobs = tables.jobs
    return Cost(
        trials=jobs["trial"][jobs["trial"] >= 0].nunique(),
        jobs=len(jobs),
        failed=int((jobs["status"] != "ok").sum()),
        budget=float((jobs["budget"] - jobs["start"])[jobs["status"] == "ok"].sum()),
        busy_s=float(jobs["seconds"].sum()),
    )


def _searched(parameter: Hyperparameter[Any, Any]) -> str:
    if isinstance(parameter, NumericalHyperparameter):
        scale = ", log" if parameter.log else ""
        return f"{format_value(parameter.lower)} to {format_value(parameter.upper)}{scale}"
    if isinstance(parameter, CategoricalHyperparameter):
        return shorten(", ".join(map(format_value, parameter.choices)), 80)
    if isinstance(parameter, OrdinalHyperparameter):
        return shorten(", ".join(map(format_value, parameter.sequence)), 80)
    return "constant"


def _edge(parameter: Hyperparameter[Any, Any], value: Any) -> str | None:
    if parameter.size < 3:  # both of two values are at an end
        return None
    place = float(parameter.to_vector(value))
    if isinstance(parameter, OrdinalHyperparameter):
        place /= parameter.size - 1
    elif not isinstance(parameter, NumericalHyperparameter):
        return None
    return "low" if place <= EDGE else "high" if place >= 1 - EDGE else None
