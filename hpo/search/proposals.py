"""Proposes the next config, from one model of the results at every budget."""

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np
from ConfigSpace import CategoricalHyperparameter, ConfigurationSpace
from scipy.special import ndtr, ndtri
from threadpoolctl import ThreadpoolController

from hpo.search.gaussian_process import Floats, Posterior, fit_kernel
from hpo.spaces import encoding
from hpo.spaces.encoding import Rows
from hpo.spaces.stored import listed_values

_MOST_POINTS = 200  # the model's cost is cubic in these
_MOST_PENDING = 64
_REFIT_GROWTH = 1.15
_CANDIDATES = 256

_thread_pools = cache(ThreadpoolController)


class Proposer:
    """A proposal depends on its arguments and the results alone, so a resumed study repeats it."""

    def __init__(self, space: ConfigurationSpace) -> None:
        self._space = space
        self._sizes = np.array([len(listed_values(each)) for each in space.values()])
        self._unordered = np.array(
            [isinstance(each, CategoricalHyperparameter) for each in space.values()]
        )
        widths = [*np.where(self._unordered, self._sizes, 1), 1]  # the budget comes last
        self._groups = np.repeat(np.arange(len(widths)), widths)
        self._table = np.empty((64, len(space) + 2))  # a config's row, its height and its loss
        self._count = 0
        self._kernel: tuple[int, Floats] | None = None

    @property
    def ready(self) -> bool:
        losses = self._table[: self._count, -1]
        return bool(np.isfinite(losses).sum() >= len(self._space) + 2)

    def add(self, row: Rows, height: float, loss: float) -> None:
        """`height` is the budget's logarithm, from 0 at the least to 1 at the most."""
        if self._count == len(self._table):
            self._table = np.concatenate([self._table, np.empty_like(self._table)])
        self._table[self._count] = [*row, height, loss]
        self._count += 1

    def propose(
        self, pending: Sequence[Rows], tried: Collection[bytes], rng: np.random.Generator
    ) -> Rows:
        # Small matrices gain nothing from threads, and the cores are the workers'.
        with _thread_pools().limit(limits=1, user_api="blas"):
            return self._propose(pending[-_MOST_PENDING:], tried, rng)

    def _propose(
        self, pending: Sequence[Rows], tried: Collection[bytes], rng: np.random.Generator
    ) -> Rows:
        rows, heights, targets = self._training_set(self._count)
        height = heights.max()
        running = self._points(np.reshape(pending, (-1, len(self._space))), height)
        model = Posterior(
            self._fitted_kernel(), self._groups, self._points(rows, heights), targets, running
        )
        expected = model.predict(self._points(rows, height))[0]

        def improvement(candidates: Rows) -> Floats:
            means, deviations = model.predict(self._points(candidates, height))
            z = (expected.min() - means) / deviations
            gains: Floats = deviations * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
            gains[[encoding.key(row) in tried for row in candidates]] = -1
            return gains

        candidates = encoding.sample(self._space, _CANDIDATES, rng)
        gains = improvement(candidates)
        centres = rows[np.argsort(expected)[:8]]
        for step in (0.2, 0.08):
            near = self._neighbours(centres, step, rng)
            candidates, gains = np.concatenate([candidates, near]), np.r_[gains, improvement(near)]
            centres = candidates[np.argsort(-gains)[:4]]
        best: Rows = centres[0]
        return best

    def _training_set(self, count: int) -> tuple[Rows, Floats, Floats]:
        """Of the first `count` results: the best, and an even spread of the others."""
        table = self._table[:count]
        if count > _MOST_POINTS:
            order = np.argsort(table[:, -1], kind="stable")
            half = _MOST_POINTS // 2
            table = table[np.r_[order[:half], order[np.linspace(half, count - 1, half, dtype=int)]]]
        # Ranks, so that neither a huge loss nor a failure distorts the rest.
        _, places, ties = np.unique(table[:, -1], return_inverse=True, return_counts=True)
        ranks = (np.cumsum(ties) - ties / 2)[places]
        return table[:, :-2], table[:, -2], ndtri(ranks / len(table))

    def _fitted_kernel(self) -> Floats:
        count = 2
        while (more := int(count * _REFIT_GROWTH) + 1) <= self._count:
            count = more
        if not self._kernel or self._kernel[0] != count:
            rows, heights, targets = self._training_set(count)
            self._kernel = count, fit_kernel(self._points(rows, heights), targets, self._groups)
        return self._kernel[1]

    def _points(self, rows: Rows, heights: Floats | float) -> Floats:
        """Rows as the kernel reads them. Any two unordered choices are a distance of 1 apart."""
        columns = []
        for column, size, unordered in zip(rows.T, self._sizes, self._unordered, strict=True):
            if unordered:
                columns.append((column[:, None] == np.arange(size)) * 0.5**0.5)
            else:
                columns.append(np.nan_to_num(column / max(1, size - 1), nan=0.5)[:, None])
        return np.hstack([*columns, np.broadcast_to(heights, len(rows))[:, None]])

    def _neighbours(self, centres: Rows, step: float, rng: np.random.Generator) -> Rows:
        rows = centres[rng.integers(len(centres), size=_CANDIDATES)]
        fresh = encoding.sample_unconstrained(self._space, _CANDIDATES, rng)
        moved = (rows + rng.normal(0, step, rows.shape) * (rng.random(rows.shape) < 0.7)).clip(0, 1)
        listed = self._sizes > 0
        redrawn = np.isnan(rows) | (listed & (rng.random(rows.shape) < step * 1.5))
        rows = np.where(redrawn, fresh, np.where(listed, rows, moved))
        return encoding.allowed(self._space, encoding.snap(self._space, rows))
