"""The score over a space and its budgets, as a surrogate sees it, and how well it sees."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from hpo.analysis.fanova import Decomposition, decompose
from hpo.analysis.grid import RANGE_LEVELS, Axis, Floats, Grid, Levels, even_axis
from hpo.analysis.results import Results
from hpo.analysis.surrogate import FOLDS, Functions, Surrogate

INTERVAL = (0.05, 0.95)
GOOD = 0.2  # the part of the space that counts as good
_WHOLE_RANGE = 0.8  # good configs that span this much of a parameter do not narrow it
_CROWDED = 0.5  # a trial counts less if it is this much easier to predict than the space is
_CHANCE = 7.81  # chi-squared's 95th percentile, for a curve with three degrees of freedom


@dataclass(frozen=True)
class Shares:
    best: Decomposition
    drawn: Decomposition | None  # None where intervals were not asked for
    intervals: list[tuple[float, float]]  # for each column, and then for each group


class Landscape:
    def __init__(self, grid: Grid, results: Results, used: Levels) -> None:
        self.grid = grid
        self.budgets, self.rungs = _rungs(results, used)
        self.levels = grid.locate(results.rows[used])
        self._trials, self._is_random = results.trials[used], results.is_random[used]
        scores = results.scores[used]
        size = np.abs(scores).max()  # dividing by it first keeps the squares of huge losses finite
        self._centre, self._spread = (scores / size).mean() * size, (scores / size).std() * size
        self._targets = (scores - self._centre) / self._spread
        axes = [*grid.axes, even_axis(np.log([budget or 1 for budget in self.budgets]))]
        levels = np.column_stack([self.levels, self.rungs])
        self._surrogate = Surrogate(axes, levels, self._trials, self._targets)
        self._errors = self._surrogate.held_out_errors()
        self.mean = self._surrogate.mean()

    def as_scores(self, targets: Floats) -> Floats:
        return self._centre + self._spread * targets  # type: ignore[no-any-return]

    def judge(self, rung: int) -> tuple[float, float | None, float]:
        """Of the rung's results: how many trials they count as, their fit and their error.

        An optimiser's picks crowd together, where they are easy to predict and say nothing of the
        rest. So each counts only as far as it is as hard to predict as a typical config.
        """
        inside, weights = self.rungs == rung, np.ones(len(self.rungs))
        if (inside & ~self._is_random).any():
            probes = self.grid.apply_conditions(self.grid.spread(64))
            typical = self._surrogate.variances(np.column_stack([probes, [rung] * len(probes)]))
            weights = (self._doubts / (_CROWDED * np.median(typical))).clip(max=1)
            weights[self._is_random] = 1
        weights, targets = weights[inside], self._targets[inside]
        trials = float(weights[np.unique(self._trials[inside], return_index=True)[1]].sum())
        if len(targets) < FOLDS or targets.var() < 1e-20:
            return trials, None, math.inf
        error = float(np.average(self._errors[inside] ** 2, weights=weights))
        return trials, 1 - error / float(np.cov(targets, aweights=weights, ddof=0)), error

    def noise_floor(self, rung: int, variance: float) -> float:
        """The share of a curve through the errors alone, along a parameter that does nothing."""
        trials, _, error = self.judge(rung)
        return min(_CHANCE * error / max(trials, 1) / variance, 1.0)

    def shares(
        self,
        rung: int,
        groups: Sequence[Sequence[int]] = (),
        *,
        with_pairs: bool = False,
        with_intervals: bool = True,
    ) -> Shares:
        def split(functions: Functions, with_pairs: bool = False) -> Decomposition:
            return decompose(self.grid, functions.fix_last(rung), groups, with_pairs=with_pairs)

        def listed(each: Decomposition) -> Floats:
            return np.vstack([each.main, each.groups])

        best = split(self.mean, with_pairs)
        if not with_intervals:
            return Shares(best, None, [(0.0, 1.0)] * len(listed(best)))
        drawn = split(self._draws)
        jackknife = np.hstack([listed(split(refit)) for refit in self._refits])
        intervals = map(_interval, listed(best)[:, 0].tolist(), listed(drawn), jackknife)
        return Shares(best, drawn, list(intervals))

    def good_region(self, rung: int, sign: int) -> Grid:
        """The grid without the levels that the best configs, by prediction, seldom have."""
        grid = self.grid
        probes = grid.spread(4096)
        losses = sign * self.mean.fix_last(rung).at(grid.apply_conditions(probes))[:, 0]
        good = probes[np.argsort(losses, kind="stable")[: round(GOOD * len(probes))]]
        axes = []
        for column, axis in enumerate(grid.axes):
            kept: NDArray[np.bool_]
            if axis.ordered:
                low, high = np.quantile(good[:, column], [0.03, 0.97], method="nearest")
                kept = (low <= np.arange(len(axis))) & (np.arange(len(axis)) <= high)
            else:
                kept = (
                    np.bincount(good[:, column], minlength=len(axis)) > len(good) * axis.weights / 4
                )
            weight = axis.weights[kept].sum()
            narrowed = Axis(axis.entries[kept], axis.weights[kept] / weight, axis.ordered)
            axes.append(narrowed if weight < _WHOLE_RANGE else axis)
        return Grid(grid.space, axes)

    def within(self, region: Grid) -> NDArray[np.bool_]:
        """Which results lie in a part of the grid."""
        inside = np.ones(len(self.levels), dtype=bool)
        for whole, part, column in zip(self.grid.axes, region.axes, self.levels.T, strict=True):
            inside &= np.append(np.isin(whole.entries, part.entries), True)[column]
        return inside

    @cached_property
    def _doubts(self) -> Floats:
        return self._surrogate.held_out_variances()

    @cached_property
    def _draws(self) -> Functions:
        return self._surrogate.draws()

    @cached_property
    def _refits(self) -> list[Functions]:
        return list(self._surrogate.jackknife())


def _rungs(results: Results, used: Levels) -> tuple[list[float | None], Levels]:
    """The budgets, and each result's index among them."""
    if results.budgets is None:
        return [None], np.zeros(len(used), dtype=np.intp)
    budgets = np.unique(results.budgets[used])
    budgets = budgets[:: -(len(budgets) // RANGE_LEVELS + 1)][::-1]  # thinned if free-form
    return budgets.tolist(), even_axis(budgets).nearest(results.budgets[used])


def _interval(share: float, draws: Floats, jackknife: Floats) -> tuple[float, float]:
    """The draws assume that the surrogate's kernel is right; the jackknife allows that it isn't."""
    low, high = np.quantile(draws, INTERVAL)
    resampled = NormalDist().inv_cdf(INTERVAL[1]) * jackknife.std() * (len(jackknife) - 1) ** 0.5
    low = share - math.hypot(max(share - low, 0), resampled)
    high = share + math.hypot(max(high - share, 0), resampled)
    # No draw's share is ever exactly 0 or 1, as a true one can be: round out to whole percents.
    return max(math.floor(100 * low), 0) / 100, min(math.ceil(100 * high), 100) / 100
