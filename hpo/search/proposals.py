"""Proposes the next config, from one model of the results on every rung."""

from collections.abc import Callable, Collection, Sequence
from functools import cache

import numpy as np
from ConfigSpace import CategoricalHyperparameter, ConfigurationSpace
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata
from threadpoolctl import ThreadpoolController

from hpo.search.gaussian_process import Floats, Kernel, Posterior, Sites, fit_kernel
from hpo.search.outlook import FAILURE, Mark, outlooks
from hpo.spaces import encoding
from hpo.spaces.encoding import Rows
from hpo.spaces.stored import listed_values

_MOST_POINTS = 160  # the model's cost is cubic in these
_MOST_PENDING = 64
_REFIT_GROWTH = 1.3
_DRAWN = 384
_PAST_THE_ENDS = 0.05  # of a range: what is drawn there lands on the end, where optima often lie
_REFINING_STEPS, _NEIGHBOURS = (0.25, 0.1, 0.04), 128
_GOOD_SHARE = 0.6

_thread_pools = cache(ThreadpoolController)


class Proposer:
    """A proposal depends on its arguments and the results alone, so a resumed study repeats it."""

    def __init__(self, space: ConfigurationSpace, rungs: int) -> None:
        self._space = space
        self._rungs = rungs
        self._sizes = np.array([len(listed_values(each)) for each in space.values()])
        self._unordered = np.array(
            [isinstance(each, CategoricalHyperparameter) for each in space.values()]
        )
        self._groups = np.repeat(np.arange(len(space)), np.where(self._unordered, self._sizes, 1))
        self._table = np.empty((64, len(space) + 4))  # a config's row, trial, rung and mark
        self._count = 0
        self._kernel: tuple[tuple[int, bool], Kernel] | None = None

    def add(self, row: Rows, trial: int, rung: int, mark: Mark) -> None:
        if self._count == len(self._table):
            self._table = np.concatenate([self._table, np.empty_like(self._table)])
        self._table[self._count] = [*row, trial, rung, *mark]
        self._count += 1

    def propose(
        self,
        pending: Sequence[tuple[Rows, int, int]],
        tried: Collection[bytes],
        rng: np.random.Generator,
        *,
        refining: bool,
        by_outlook: bool,
        price: Callable[[Rows], Floats],
    ) -> Rows:
        """The most promise for its `price` in some fresh draws, and if `refining`, near the best.

        `pending` has the row, trial and rung of each running job.
        """
        # Small matrices gain nothing from threads, and the cores are the workers'.
        with _thread_pools().limit(limits=1, user_api="blas"):
            table, targets = self._training_set(self._count, by_outlook)
            running = [[*row, trial, rung, *FAILURE] for row, trial, rung in pending]
            sites = self._sites(np.array([*table, *running[-_MOST_PENDING:]]))
            model = Posterior(self._fitted_kernel(by_outlook), sites, targets)
            top = int(table[:, -3].max())
            rows = table[np.unique(table[:, -4], return_index=True)[1], :-4]
            expected = model.predict(self._points(rows), top)[0]

            def improvement(candidates: Rows) -> Floats:
                means, deviations = model.predict(self._points(candidates), top)
                z = (expected.min() - means) / deviations
                gains: Floats = deviations * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
                gains /= price(candidates)
                gains[[encoding.key(row) in tried for row in candidates]] = -1
                return gains

            candidates = self._draws_far_from(sites.points, rng)
            gains = improvement(candidates)
            centres = rows[np.argsort(expected)[:8]]
            for step in _REFINING_STEPS if refining else ():
                near = self._neighbours(centres, step, rng)
                candidates = np.concatenate([candidates, near])
                gains = np.r_[gains, improvement(near)]
                centres = candidates[np.argsort(-gains)[:4]]
        best: Rows = candidates[gains.argmax()]
        return best

    def _training_set(self, count: int, by_outlook: bool) -> tuple[Floats, Floats]:
        """Of the first `count` results: the highest and best, the latest, and an even spread."""
        table = self._table[:count]
        rungs, losses, earlier = table[:, -3:].T
        targets = _evened(outlooks(losses, earlier, losses.min()) if by_outlook else losses)
        if count <= _MOST_POINTS:
            return table, targets
        order, quarter = np.lexsort((targets, -rungs)), _MOST_POINTS // 4
        spread = np.linspace(2 * quarter, count - 1, quarter, dtype=int)
        kept = np.unique(np.r_[order[: 2 * quarter], order[spread], count - quarter : count])
        return table[kept], targets[kept]

    def _fitted_kernel(self, by_outlook: bool) -> Kernel:
        count = 2
        while (more := int(count * _REFIT_GROWTH) + 1) <= self._count:
            count = more
        if not self._kernel or self._kernel[0] != (count, by_outlook):
            table, targets = self._training_set(count, by_outlook)
            fitted = fit_kernel(self._sites(table), targets, self._groups, self._rungs)
            self._kernel = (count, by_outlook), fitted
        return self._kernel[1]

    def _sites(self, table: Floats) -> Sites:
        trials, rungs = table[:, -4:-2].T.astype(int)
        return Sites(self._points(table[:, :-4]), rungs, trials)

    def _points(self, rows: Rows) -> Floats:
        """Rows as the kernel reads them. Any two unordered choices are a distance of 1 apart."""
        columns = []
        for column, size, unordered in zip(rows.T, self._sizes, self._unordered, strict=True):
            if unordered:
                columns.append((column[:, None] == np.arange(size)) * 0.5**0.5)
            else:
                columns.append(np.where(np.isnan(column), 0.5, column / max(1, size - 1))[:, None])
        return np.hstack(columns)

    def _draws_far_from(self, points: Floats, rng: np.random.Generator) -> Rows:
        """The farther half. Near copies of a leader teach little, and crowd out the promotions."""
        drawn = encoding.sample(self._space, _DRAWN, rng)
        stretched = (drawn + (2 * drawn - 1) * _PAST_THE_ENDS).clip(0, 1)
        rows = self._legal(np.where(self._sizes > 0, drawn, stretched), rng)
        rows = rows if len(rows) else drawn
        distances = cdist(self._points(rows), points, "sqeuclidean").min(axis=1)
        far: Rows = rows[distances >= np.median(distances)]
        return far

    def _neighbours(self, centres: Rows, step: float, rng: np.random.Generator) -> Rows:
        rows = centres[rng.integers(len(centres), size=_NEIGHBOURS)]
        moved = (rows + rng.normal(0, step, rows.shape) * (rng.random(rows.shape) < 0.7)).clip(0, 1)
        redrawn = rng.random(rows.shape) < step * 1.5
        return self._legal(np.where(self._sizes > 0, np.where(redrawn, np.nan, rows), moved), rng)

    def _legal(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """Blanks are drawn anew first, since a parent that moved may make them active."""
        if (blank := np.isnan(rows)).any():
            rows = np.where(blank, encoding.sample_unconstrained(self._space, len(rows), rng), rows)
        return encoding.allowed(self._space, encoding.snap(self._space, rows))


def _evened(merits: Floats) -> Floats:
    """Ranks keep a huge loss or a failure from distorting the rest, but forget how far ahead the
    best are. So this is half ranks, and half the distances among the good results."""
    ranks = ndtri((rankdata(merits) - 0.5) / len(merits))
    finite = merits[np.isfinite(merits)]
    best, fair = np.quantile(finite, [0, _GOOD_SHARE]) if len(finite) else (0, 0)
    lead = np.minimum(merits - fair, 0) / (fair - best or 1)
    mixed = ranks + 3 * lead + 0.3 * np.maximum(ranks - ndtri(_GOOD_SHARE), 0)
    evened: Floats = (mixed - mixed.mean()) / (mixed.std() or 1)
    return evened
