"""What a reader finds, before it is checked against a space."""

import math
from dataclasses import dataclass, field
from typing import Any

from hpo.errors import InputError
from hpo.spaces.encoding import Config
from hpo.workers.job import Purpose, Result


@dataclass(frozen=True)
class ImportedTrial:
    """A trial's config."""

    place: str  # file and line, for messages
    config: Config
    origin: str | None  # random or model, if the source tells


@dataclass(frozen=True, kw_only=True)
class Outcome:
    trial: int
    budget: float
    result: Result
    finished_s: float  # since the first job began
    purpose: Purpose = "search"
    draw: int = 0


@dataclass(frozen=True)
class History:
    entries: dict[int, ImportedTrial]  # by trial
    outcomes: list[Outcome]
    notes: dict[str, Any]  # the study's direction, and whatever else the source tells
    remarks: list[str] = field(default_factory=list)  # on how it was read


def checked_budget(budget: float, place: str) -> float:
    if not 0 < budget < math.inf:
        raise InputError(f"{place}: the budget is {budget}. Make it a positive number.")
    return int(budget) if budget % 1 == 0 else budget


def result_of(score: float | None, seconds: float, error: str, start: float = 0) -> Result:
    """No score is a failure. `error` may be a whole traceback."""
    facts: dict[str, Any] = {"seconds": seconds, "start": start, "log": error}
    if score is None:
        cause = error.strip().rpartition("\n")[2][:300]
        return Result(status="failed", error=cause or "It has no score", **facts)
    if not math.isfinite(score):
        return Result(status="diverged", error=f"The score was {score}", **facts)
    return Result(status="ok", score=score, **facts)
