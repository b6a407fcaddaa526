"""What the master hears from its workers."""

from dataclasses import dataclass

from hpo.workers.job import Result

# The node in the master's own process. Leaving nodes hand their checkpoints over to it.
LOCAL = "local"


@dataclass(frozen=True)
class WorkerJoined:
    worker: str
    node: str
    device: str
    job: str | None = None  # the one it has been running while out of touch


@dataclass(frozen=True)
class NodeLeaving:
    """It takes no more jobs. Those it has will still end."""

    node: str


@dataclass(frozen=True)
class NodeLeft:
    node: str


@dataclass(frozen=True)
class CheckpointsHeld:
    node: str
    budgets: dict[str, float]  # by run


@dataclass(frozen=True)
class JobProgressed:
    worker: str
    job: str
    budget: float


@dataclass(frozen=True)
class JobEnded:
    worker: str
    job: str
    result: Result


@dataclass(frozen=True)
class Notice:
    """Something for the user to read."""

    text: str


@dataclass(frozen=True)
class TimePassed:
    seconds: float


Event = (
    WorkerJoined
    | NodeLeaving
    | NodeLeft
    | CheckpointsHeld
    | JobProgressed
    | JobEnded
    | Notice
    | TimePassed
)
