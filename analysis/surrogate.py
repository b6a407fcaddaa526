"""A Gaussian process over a grid, written as a sum of products so that it averages exactly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hpo.analysis.grid import Axis, Floats, Levels
from hpo.analysis.kernel import Kernel, fit_kernel, invert

TUNING_RESULTS = 320  # a kernel has few settings, and each step of their fit is cubic in this
REFIT_BELOW = 160  # with fewer results, settings tuned on a trial would flatter its prediction
FOLDS = 5
DRAWS = 200
PRIOR_TERMS = 600


@dataclass(frozen=True)
class Functions:
    """Function f at a row is `sum_t weights[t, f] * product_c factors[c][row[c], t]`."""

    factors: list[Floats]  # (levels + 1, terms); 1 on average over the axis, and where inactive
    weights: Floats  # (terms, functions)

    def terms(self, levels: Levels, columns: Sequence[int]) -> Floats:
        product = np.ones((len(levels), len(self.weights)))
        for column in columns:
            product *= self.factors[column][levels[:, column]]
        return product

    def at(self, levels: Levels) -> Floats:
        return self.terms(levels, range(len(self.factors))) @ self.weights  # (rows, functions)

    def fix_last(self, level: int) -> "Functions":
        return Functions(self.factors[:-1], self.weights * self.factors[-1][level][:, None])


def sample_trials(trials: Levels, limit: int) -> Levels:
    """The indices of about `limit` results at most, from whole trials drawn at random."""
    _, owner, sizes = np.unique(trials, return_inverse=True, return_counts=True)
    # Trials that climbed several rungs are rare, and the only witnesses of the high ones.
    order = np.argsort(np.random.default_rng(0).random(len(sizes)) / sizes**2)
    before = np.cumsum(sizes[order]) - sizes[order]
    return np.flatnonzero(np.isin(owner, order[before < limit]))


def _by_trial(trials: Levels, chosen: Levels) -> Iterator[Levels]:
    """The chosen results with a row for each trial, in a table for each length of row."""
    chosen = chosen[np.argsort(trials[chosen], kind="stable")]
    _, starts, sizes = np.unique(trials[chosen], return_index=True, return_counts=True)
    for size in np.unique(sizes):
        yield chosen[starts[sizes == size, None] + np.arange(size)]


@dataclass(frozen=True)
class _Fold:
    held_out: Levels
    kernel: Kernel
    precision: Floats  # over all the results, held out or not

    def errors(self, chosen: Levels, targets: Floats) -> Floats:
        """Each row of chosen results, less their predictions from all the others."""
        blocks = self.precision[chosen[..., None], chosen[..., None, :]]
        misses = (self.precision @ targets)[chosen, None]
        return np.linalg.solve(blocks, misses)[..., 0].astype(float)


class Surrogate:
    """Fitted to targets of mean 0 and variance 1."""

    def __init__(self, axes: Sequence[Axis], levels: Levels, trials: Levels, targets: Floats):
        self.axes, self.levels, self.trials, self.targets = axes, levels, trials, targets
        self.kernel = self._tune(sample_trials(trials, TUNING_RESULTS))
        self.precision = self._precision(self.kernel)
        folds = np.unique(trials, return_inverse=True)[1] % FOLDS
        self.folds = [self._fold(folds == fold) for fold in range(FOLDS)]

    def held_out_errors(self) -> Floats:
        """Each result less its prediction from the other trials alone."""
        errors = np.empty(len(self.targets))
        for fold in self.folds:
            for own in _by_trial(self.trials, fold.held_out):
                errors[own] = fold.errors(own, self.targets)
        return errors

    def held_out_variances(self) -> Floats:
        """How unsure each result's prediction from the other trials is."""
        variances = np.empty(len(self.targets))
        for own in _by_trial(self.trials, np.arange(len(self.trials))):
            blocks = np.linalg.inv(self.precision[own[:, :, None], own[:, None]])
            variances[own] = blocks.diagonal(axis1=1, axis2=2)
        return variances

    def variances(self, levels: Levels) -> Floats:
        """How unsure the prediction of a new trial's result is, at each row."""
        kernel = self.kernel
        own = [1 + table[each, each] for table, each in zip(kernel.tables, levels.T, strict=True)]
        shared = kernel.signal(levels, self.levels)
        known = ((shared @ self.precision) * shared).sum(axis=1)
        unknown: Floats = (kernel.scale * np.prod(own, axis=0) - known).clip(min=0)
        return unknown + kernel.job_noise + kernel.trial_noise

    def mean(self) -> Functions:
        return self._weighted(self.kernel, self.precision @ self.targets[:, None])

    def jackknife(self) -> Iterator[Functions]:
        """The mean as it would be without each fold's trials."""
        for fold in self.folds:
            # A result that equals its prediction from the others carries no weight.
            targets = self.targets.copy()
            targets[fold.held_out] -= fold.errors(fold.held_out, self.targets)
            yield self._weighted(fold.kernel, fold.precision @ targets[:, None])

    def draws(self) -> Functions:
        """Functions that the results allow: draws from the prior, corrected to fit them."""
        rng = np.random.default_rng(0)
        prior = self._prior(rng)
        owner = np.unique(self.trials, return_inverse=True)[1]
        job_luck, trial_luck = rng.standard_normal((2, len(owner), DRAWS))
        luck = self.kernel.job_noise**0.5 * job_luck
        luck += self.kernel.trial_noise**0.5 * trial_luck[owner]
        misses = self.targets[:, None] - prior.at(self.levels) - luck
        correction = self._weighted(self.kernel, self.precision @ misses)
        return Functions(
            [np.hstack(pair) for pair in zip(prior.factors, correction.factors, strict=True)],
            np.vstack([prior.weights, correction.weights]),
        )

    def _prior(self, rng: np.random.Generator) -> Functions:
        factors = []
        for table in self.kernel.tables:
            variances, shapes = np.linalg.eigh(table)
            # Signs have a normal's covariance, and lighter tails once multiplied together.
            signs = rng.choice([-1.0, 1.0], (len(table), PRIOR_TERMS))
            factors.append(1 + shapes * variances.clip(min=0) ** 0.5 @ signs)
        weights = rng.normal(0, (self.kernel.scale / PRIOR_TERMS) ** 0.5, (PRIOR_TERMS, DRAWS))
        return Functions(factors, weights)

    def _weighted(self, kernel: Kernel, weights: Floats) -> Functions:
        """Sums of the kernel centred on each result."""
        columns = zip(kernel.tables, self.levels.T, strict=True)
        factors = [1 + table.take(column, axis=1) for table, column in columns]
        return Functions(factors, kernel.scale * weights)

    def _fold(self, is_held_out: NDArray[np.bool_]) -> _Fold:
        held_out = np.flatnonzero(is_held_out)
        if len(self.targets) >= REFIT_BELOW:
            return _Fold(held_out, self.kernel, self.precision)
        kernel = self._tune(np.flatnonzero(~is_held_out))
        return _Fold(held_out, kernel, self._precision(kernel))

    def _tune(self, chosen: Levels) -> Kernel:
        return fit_kernel(self.axes, self.levels[chosen], self.trials[chosen], self.targets[chosen])

    def _precision(self, kernel: Kernel) -> Floats:
        return invert(kernel.signal(self.levels, self.levels) + kernel.noise(self.trials))[0]
