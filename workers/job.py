"""Jobs and their results. This imports neither PyTorch nor Dask."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

Purpose = Literal["search", "finalist", "default", "baseline", "check", "retrain"]

Status = Literal[
    "ok",
    "failed",  # the objective raised
    "diverged",  # its score was NaN or infinite
    # These end an attempt, not the job:
    "interrupted",  # its worker was told to stop
    "crashed",  # its worker died, hung or ran out of memory or disk
    "unable",  # its worker can run no job at all, say for a full disk
]

FULL_DRAW = 1_000_000  # the split on which a check trains with all the data; no other job has it


@dataclass(frozen=True, kw_only=True)
class Job:
    """An order to train one trial's config from `start` to `budget`."""

    trial: int
    config: dict[str, Any]
    start: float
    budget: float
    seed: int
    purpose: Purpose = "search"
    draw: int = 0  # which split of the data
    origin: str = "random"  # of the trial's config: random, model or imported

    @property
    def is_reference(self) -> bool:
        """Whether it is there for comparison: no trial of the study, so its number is negative."""
        return self.trial < 0

    @property
    def run(self) -> str:
        """Jobs of one run continue each other, from its checkpoint."""
        trial = "" if self.is_reference else f"-{self.trial}"
        return f"{self.purpose}{trial}-{self.draw}"

    @property
    def name(self) -> str:
        return f"{self.run}-to-{self.budget:g}"

    @property
    def fingerprint(self) -> str:
        """Tells this run from its namesake in a copy of the study that went another way."""
        return hashlib.sha256(repr((self.seed, sorted(self.config.items()))).encode()).hexdigest()

    @property
    def cost(self) -> float:
        return self.budget - self.start


class Point(NamedTuple):
    """A score on a learning curve."""

    budget: float
    score: float
    seconds: float  # since the point before


@dataclass(frozen=True, kw_only=True)
class Result:
    status: Status
    score: float | None = None
    start: float | None = None  # where the attempt did start, if it got so far
    curve: tuple[Point, ...] = ()  # of the whole run, from its first job
    seconds: float = 0.0
    error: str | None = None  # one line; on an ok result, a warning
    log: str = ""
    out_of_memory: bool = False

    @property
    def is_final(self) -> bool:
        return self.status in ("ok", "failed", "diverged")


class Attempt(Protocol):
    """What a running job can ask of its worker."""

    curve: list[Point]

    def report(self, budget: float, score: float) -> None: ...
    def keep(self, budget: float) -> None: ...
    def warn(self, text: str) -> None: ...
    def should_stop(self) -> bool: ...


@dataclass(frozen=True, kw_only=True)
class RunningJob(Job):
    """What an objective is called with."""

    folder: Path  # holds what the run's last job left there, and matches `start`
    device: str  # "cpu" or "cuda"
    inputs: Path = field(repr=False)  # the corpus store and vectors lie under this folder
    _attempt: Attempt = field(repr=False)

    def __repr__(self) -> str:
        return f"<job {self.name} from {self.start:g}: {self.config}>"

    @property
    def curve(self) -> list[Point]:
        """The scores reported so far, by this run's earlier jobs too."""
        return self._attempt.curve

    def report(self, budget: float, score: float) -> None:
        """Adds a point to the learning curve, and shows that the job is alive."""
        self._attempt.report(budget, score)

    def keep(self, budget: float) -> None:
        """Says that `folder` now holds the state at `budget`, where a retry may then start."""
        self._attempt.keep(budget)

    def warn(self, text: str) -> None:
        """Shows the user a line about this job, without failing it."""
        self._attempt.warn(text)

    def should_stop(self) -> bool:
        """Whether the worker is being stopped: if so save, call `keep`, and raise `Stopped`.

        An objective that never asks is stopped wherever it is.
        """
        return self._attempt.should_stop()


class Stopped(BaseException):
    """Ends an attempt early. The job is tried again, and nothing counts against its config."""


Objective = Callable[[RunningJob], float]


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What every node of a study is told."""

    study_id: str
    objective: bytes  # pickled
    inputs: tuple[str, ...] = ()  # folders of the master's cache that the objective reads
    timeout_s: float  # for a job that gives no sign of progress
    checkpoint_bytes: float  # for each node
    top_budget: float  # no job continues a run beyond it
    deliver: bool = False  # whether a finished job's folder goes back to the master

    @property
    def shares_gpus(self) -> bool:
        """Only in a study of text: a user's own objective may count on a whole GPU."""
        return bool(self.inputs) and not self.deliver
