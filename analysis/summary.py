"""What a study's tables come to: its leaders, its best config, its rungs and its cost."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from ConfigSpace import OrdinalHyperparameter
from ConfigSpace.hyperparameters import Hyperparameter, NumericalHyperparameter

from hpo.analysis.agreement import Agreement, agreement
from hpo.analysis.formatting import format_value, shorten
from hpo.analysis.tables import StudyTables
from hpo.spaces.stored import listed_values

EDGE = 0.05  # the part of a range, on its own scale, that counts as its end
MAX_STEPS = 6


@dataclass(frozen=True)
class RungStep:
    """How well the scores at one budget predicted those at a higher one."""

    low: float
    high: float
    agreement: Agreement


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


def listed_trials(tables: StudyTables) -> pd.DataFrame:
    """The ranked trials, and then the last job of each that has no score."""
    last = tables.search_jobs.drop_duplicates("trial", keep="last")
    trials = pd.concat([ranked_trials(tables), last]).drop_duplicates("trial")
    return trials.assign(status=trials["trial"].map(last.set_index("trial")["status"]))


def rung_steps(tables: StudyTables) -> list[RungStep]:
    """From each rung to the next, and from the lowest to the highest."""
    scored = search_scores(tables.jobs)
    budgets = sorted(scored["budget"].value_counts().index[:MAX_STEPS])
    scored = scored[scored["budget"].isin(budgets)]
    scores = scored.pivot_table(index="trial", columns="budget", values="score")
    steps = []
    for low, high in [*pairwise(budgets), *([(budgets[0], budgets[-1])] if budgets[2:] else [])]:
        if len(both := scores[[low, high]].dropna()):
            steps.append(RungStep(low, high, agreement(both[low].tolist(), both[high].tolist())))
    return steps


def cost(tables: StudyTables) -> Cost:
    jobs = tables.jobs
    return Cost(
        trials=tables.search_jobs["trial"].nunique(),
        jobs=len(jobs),
        failed=int((jobs["status"] != "ok").sum()),
        budget=float((jobs["budget"] - jobs["start"])[jobs["status"] == "ok"].sum()),
        busy_s=float(jobs["seconds"].sum()),
    )


def searched_values(parameter: Hyperparameter[Any, Any]) -> list[Any]:
    """The ends of a range, or a list of choices."""
    if isinstance(parameter, NumericalHyperparameter):
        return list(np.array([parameter.lower, parameter.upper]).tolist())
    return listed_values(parameter)


def place_in_range(parameter: Hyperparameter[Any, Any], value: Any) -> float:
    """From 0 to 1, on the own scale of a range or an ordered list."""
    is_ordinal = isinstance(parameter, OrdinalHyperparameter)
    return float(parameter.to_vector(value)) / (parameter.size - 1 if is_ordinal else 1)


def describe_values(
    parameter: Hyperparameter[Any, Any], values: list[Any] | None = None, digits: int = 4
) -> str:
    """The ends of a range or a list of choices; by default, all that were searched."""
    if not isinstance(parameter, NumericalHyperparameter):
        return shorten(", ".join(map(format_value, values or searched_values(parameter))), 80)
    low, high = (
        format_value(float(f"{end:.{digits}g}") if isinstance(end, float) else end)
        for end in values or searched_values(parameter)
    )
    scale = ", log" if parameter.log and not values else ""
    return low if low == high else f"{low} to {high}{scale}"


def best_edges(tables: StudyTables) -> dict[str, str]:
    """The best config's values that lie at the low or high end of what was searched."""
    edges = {}
    for name, value in tables.best_config.items():
        parameter = tables.space[name]
        is_ordered = isinstance(parameter, OrdinalHyperparameter | NumericalHyperparameter)
        if is_ordered and parameter.size > 2:  # both of two values are at an end
            place = place_in_range(parameter, value)
            is_enough = name in tables.ceilings and value >= tables.ceilings[name].value
            is_least = name in tables.legal and value <= tables.legal[name][0]
            if not (EDGE < place < 1 - EDGE or is_enough or is_least):
                edges[name] = "low" if place <= EDGE else "high"
    return edges
