"""Which trials go on to the next rung, and how far the low rungs can be believed."""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

_LEAST_WITNESSES = 4
# A rung is believed while its correlation, plus this many standard errors, is above the least.
_LEAST_CORRELATION, _BENEFIT_OF_DOUBT = 0.2, 0.4


class Mark(NamedTuple):
    """A trial's result on a rung. Both are infinite for a failure."""

    loss: float
    outlook: float  # the loss if the curve falls as much again as in its latter half


@dataclass
class _Contest:
    """Trials that compete for promotion from one rung, as (merit, trial), best first."""

    ranked: list[tuple[float, int]] = field(default_factory=list)
    waiting: list[tuple[float, int]] = field(default_factory=list)  # those not yet promoted

    def best_waiting(self, share: float) -> tuple[float, int] | None:
        places = len(self.ranked) * share + 0.5 + 1e-9
        if self.waiting and bisect_left(self.ranked, self.waiting[0]) + 1 <= places:
            return self.waiting[0]
        return None


@dataclass
class _Climber:
    is_random: bool
    pass_to: int  # it goes up to this rung whatever its results are
    rung: int = 0  # of its latest job


class Ladder:
    def __init__(self, rungs: int) -> None:
        self.base = 0  # the lowest rung whose order foretells that of the witness rung
        self.witness_rung = min(rungs - 1, max(1, rungs - 2))
        self._marks: list[dict[int, Mark]] = [{} for _ in range(rungs)]
        self._climbers: list[_Climber] = []
        self._passing: dict[int, None] = {}  # trials that wait to use their pass
        self._contests: dict[tuple[int, bool], _Contest] = defaultdict(_Contest)

    def join(self, *, is_random: bool, pass_to: int) -> None:
        self._climbers.append(_Climber(is_random, max(pass_to, self.base)))

    def promote(self, trial: int) -> None:
        climber = self._climbers[trial]
        waiting = self._contest(trial, climber.rung).waiting
        del waiting[bisect_left(waiting, self._entry(trial, climber.rung))]
        self._passing.pop(trial, None)
        climber.rung += 1

    def record(self, trial: int, mark: Mark) -> None:
        climber = self._climbers[trial]
        self._marks[climber.rung][trial] = mark
        self._enter(trial, climber.rung)
        if climber.rung < climber.pass_to and mark.loss < math.inf:
            self._passing[trial] = None
        if climber.rung == self.witness_rung:
            self._rebase(self._lowest_believed())

    def rung_of(self, trial: int) -> int:
        return self._climbers[trial].rung

    def leads(self, trial: int) -> bool:
        """Whether it is strictly the best of those that it competes with on its rung."""
        ranked = self._contest(trial, self.rung_of(trial)).ranked
        return ranked[0][1] == trial and len(ranked) > 1 and ranked[0][0] < ranked[1][0]

    def due(self, share: float) -> Iterator[int]:
        """Trials to promote, in order: those with a pass, then the best `share` of each rung."""
        yield from tuple(self._passing)
        yield from self._best_waiting(share, self.base)

    def leaders(self) -> Iterator[int]:
        """The best trial that waits on each rung, from the top down."""
        return self._best_waiting(1, 0)

    def _best_waiting(self, share: float, lowest: int) -> Iterator[int]:
        for rung in reversed(range(lowest, len(self._marks) - 1)):
            best = (self._contests[rung, apart].best_waiting(share) for apart in (False, True))
            yield from (trial for _, trial in sorted(filter(None, best)))

    def _contest(self, trial: int, rung: int) -> _Contest:
        # Random trials first compete only with each other, so fANOVA sees some of them rise.
        return self._contests[rung, rung == 0 and self._climbers[trial].is_random]

    def _entry(self, trial: int, rung: int) -> tuple[float, int]:
        # Where early epochs mislead, so does a slope that starts from them.
        mark = self._marks[rung][trial]
        return mark.loss if self.base else mark.outlook, trial

    def _enter(self, trial: int, rung: int) -> None:
        contest, entry = self._contest(trial, rung), self._entry(trial, rung)
        insort(contest.ranked, entry)
        if entry[0] < math.inf and self.rung_of(trial) == rung:
            insort(contest.waiting, entry)

    def _rebase(self, base: int) -> None:
        changes_merit = bool(base) != bool(self.base)
        self.base = base
        if changes_merit:
            self._contests.clear()
            for rung, marks in enumerate(self._marks):
                for trial in marks:
                    self._enter(trial, rung)

    def _lowest_believed(self) -> int:
        """Standings among all of a rung's trials count, so the few that did badly there and
        still went on weigh the most: survivors alone are too alike to tell."""
        witnesses = self._marks[self.witness_rung]
        if len(witnesses) < _LEAST_WITNESSES:
            return 0
        later = rankdata([mark.loss for mark in witnesses.values()])
        for rung, marks in enumerate(self._marks[: self.witness_rung]):
            everyone = np.sort([mark.outlook for mark in marks.values()])
            earlier = np.searchsorted(everyone, [marks[trial].outlook for trial in witnesses])
            if not (np.ptp(earlier) and np.ptp(later)):
                return rung
            doubt = _BENEFIT_OF_DOUBT / math.sqrt(len(witnesses))
            if np.corrcoef(earlier, later)[0, 1] + doubt > _LEAST_CORRELATION:
                return rung
        return self.witness_rung
