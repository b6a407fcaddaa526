"""What went wrong in a study, by cause."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from hpo.analysis.formatting import shorten
from hpo.errors import error_kind


class Mishap(NamedTuple):
    trial: int
    error: str
    retried: bool = False
    log: str = ""  # its file's name


@dataclass(frozen=True)
class Failure:
    cause: str
    count: int
    retried: int  # those jobs may well have succeeded since
    trials: list[int]
    example: str  # the first one's whole message ...
    log: str  # ... and its log


def group_failures(mishaps: Iterable[Mishap]) -> list[Failure]:
    """Commonest first. Errors that differ only in their numbers have one cause."""
    groups = defaultdict(list)
    for mishap in mishaps:
        groups[error_kind(_cause(mishap.error))].append(mishap)
    return [
        Failure(
            cause=_cause(group[0].error),
            count=len(group),
            retried=sum(mishap.retried for mishap in group),
            trials=sorted({mishap.trial for mishap in group}),
            example=group[0].error.strip()[-3000:],
            log=group[0].log,
        )
        for group in sorted(groups.values(), key=len, reverse=True)
    ]


def _cause(error: str) -> str:
    lines = error.strip().splitlines() or [""]
    return shorten(lines[-1] if error.startswith("Traceback") else lines[0], 400)
