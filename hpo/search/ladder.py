"""Which trials go on to the next rung, and how far the low rungs can be believed."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from hpo.search.gaussian_process import Floats
from hpo.search.outlook import Mark, outlooks

_LEAST_WITNESSES = 4
# A rung is believed while its correlation, plus this many standard errors, is above the least.
_LEAST_CORRELATION, _BENEFIT_OF_DOUBT = 0.2, 0.4
# A rung is flat when this share of its random trials tie, and they are enough to tell.
_FLAT_SHARE, _LEAST_TIES = 0.2, 4


class Ladder:
    def __init__(self, rungs: int) -> None:
        self.base = 0  # the lowest rung whose order foretells that of the witness rung
        self.witness_rung = min(rungs - 1, max(1, rungs - 2))
        self._rungs = rungs
        self._best = math.inf
        self._passing: dict[int, None] = {}  # trials that wait to use their pass
        self._count = 0
        # A trial's marks are NaN on the rungs that it has no result on.
        marks = [("loss", float, (rungs,)), ("earlier", float, (rungs,))]
        self._trials = np.empty(64, [*marks, ("rung", int), ("pass_to", int), ("is_random", bool)])

    def join(self, *, is_random: bool, pass_to: int) -> None:
        """A new trial goes up to the rung `pass_to`, and to the base, whatever its results are."""
        if self._count == len(self._trials):
            self._trials = np.concatenate([self._trials, self._trials])
        self._trials[self._count] = math.nan, math.nan, 0, max(pass_to, self.base), is_random
        self._count += 1

    def promote(self, trial: int) -> None:
        self._passing.pop(trial, None)
        self._trials["rung"][trial] += 1

    def record(self, trial: int, mark: Mark) -> None:
        rung = self.rung_of(trial)
        self._trials["loss"][trial, rung], self._trials["earlier"][trial, rung] = mark
        self._best = min(self._best, mark.loss)
        if mark.loss < math.inf and self._goes_on_unjudged(trial, rung):
            self._passing[trial] = None
        if rung == self.witness_rung:
            self.base = self._lowest_believed()

    def rung_of(self, trial: int) -> int:
        """Of its latest job."""
        return int(self._trials["rung"][trial])

    def successes(self, rung: int) -> int:
        return int(np.isfinite(self._trials["loss"][: self._count, rung]).sum())

    def due(self, share: float) -> Iterator[int]:
        """Trials to promote, in order: those with a pass, then the best `share` of each rung."""
        yield from tuple(self._passing)
        yield from self._best_waiting(share, self.base)

    def leaders(self) -> Iterator[int]:
        """The best trials that wait on each rung, from the top down."""
        return self._best_waiting(1, 0)

    def _goes_on_unjudged(self, trial: int, rung: int) -> bool:
        if rung < self._trials["pass_to"][trial]:
            return True
        is_proposed = not self._trials["is_random"][trial]
        return is_proposed and rung < self.witness_rung and self._is_flat(rung)

    def _is_flat(self, rung: int) -> bool:
        """As when many classifiers still name the commonest label, whatever they will become."""
        trials = self._trials[: self._count]
        losses = trials["loss"][trials["is_random"], rung]  # proposals may tie by being alike
        counts = np.unique(losses[np.isfinite(losses)], return_counts=True)[1]
        return bool(counts.max(initial=0) >= max(_LEAST_TIES, _FLAT_SHARE * counts.sum()))

    def _best_waiting(self, share: float, lowest: int) -> Iterator[int]:
        trials = self._trials[: self._count]
        for rung in reversed(range(lowest, self._rungs - 1)):
            merits, found = self._merits(rung), []
            # Random trials first compete only with each other, so fANOVA sees some of them rise.
            apart = trials["is_random"] & (rung == 0)
            for group in (apart, ~apart):
                rivals = np.flatnonzero(group & ~np.isnan(merits))
                ranked = merits[rivals]
                waiting = np.flatnonzero((trials["rung"][rivals] == rung) & (ranked < math.inf))
                if len(waiting):
                    first = waiting[ranked[waiting].argmin()]
                    # Of equals, the older comes first.
                    place = (ranked[:first] <= ranked[first]).sum() + 1
                    place += (ranked[first:] < ranked[first]).sum()
                    if place <= len(rivals) * share + 0.5 + 1e-9:
                        found.append((ranked[first], int(rivals[first])))
            yield from (trial for _, trial in sorted(found))

    def _merits(self, rung: int) -> Floats:
        # Where early epochs mislead, so does a slope that starts from them.
        return self._trials["loss"][: self._count, rung] if self.base else self._outlooks(rung)

    def _outlooks(self, rung: int) -> Floats:
        trials = self._trials[: self._count]
        return outlooks(trials["loss"][:, rung], trials["earlier"][:, rung], self._best)

    def _lowest_believed(self) -> int:
        """Standings among all of a rung's trials count, so the few that did badly there and
        still went on weigh the most: survivors alone are too alike to tell."""
        losses = self._trials["loss"][: self._count, self.witness_rung]
        witnesses = np.flatnonzero(~np.isnan(losses))
        if len(witnesses) < _LEAST_WITNESSES:
            return 0
        later, doubt = rankdata(losses[witnesses]), _BENEFIT_OF_DOUBT / math.sqrt(len(witnesses))
        for rung in range(self.witness_rung):
            merits = self._outlooks(rung)
            earlier = np.searchsorted(np.sort(merits), merits[witnesses])
            if not (np.ptp(earlier) and np.ptp(later)):
                return rung
            if np.corrcoef(earlier, later)[0, 1] + doubt > _LEAST_CORRELATION:
                return rung
        return self.witness_rung
