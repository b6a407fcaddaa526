"""A Gaussian process over a grid, written as a sum of products so that it averages exactly."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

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
    """The indices of about `limit` results at most, from whole trials chosen blindly."""
    _, owner, sizes = np.unique(trials, return_inverse=True, return_counts=True)
    order = np.random.default_rng(0).permutation(len(sizes))
    before = np.cumsum(sizes[order]) - sizes[order]
    return np.flatnonzero(np.isin(owner, order[before < limit]))


class Surrogate:
    """Fitted to targets of mean 0 and variance 1."""

    def __init__(self, axes: Sequence[Axis], levels: Levels, trials: Levels, targets: Floats):
        self.axes, self.levels, self.trials, self.targets = axes, levels, trials, targets
        self.kernel = self._tune(sample_trials(trials, TUNING_RESULTS))
        self.precision = self._precision(self.kernel)

    def held_out_errors(self) -> Floats:
        """Each result less its prediction from the other trials alone."""
        errors = np.empty(len(self.targets))
        folds = FOLDS if len(self.targets) < REFIT_BELOW else 1
        trials = np.unique(self.trials)
        for held_out in (trials[fold::folds] for fold in range(folds)):
            precision = self.precision
            if folds > 1:
                others = np.flatnonzero(~np.isin(self.trials, held_out))
                precision = self._precision(self._tune(others))
            solved = precision @ self.targets
            for trial in held_out:
                own = np.flatnonzero(self.trials == trial)
                errors[own] = np.linalg.solve(precision[np.ix_(own, own)], solved[own])
        return errors

    def mean(self) -> Functions:
        return self._interpolate(self.targets[:, None])

    def draws(self) -> Functions:
        """Functions that the results allow: draws from the prior, corrected to fit them."""
        rng = np.random.default_rng(0)
        prior = self._prior(rng)
        owner = np.unique(self.trials, return_inverse=True)[1]
        job_luck, trial_luck = rng.standard_normal((2, len(owner), DRAWS))
        luck = self.kernel.job_noise**0.5 * job_luck
        luck += self.kernel.trial_noise**0.5 * trial_luck[owner]
        correction = self._interpolate(self.targets[:, None] - prior.at(self.levels) - luck)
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

    def _interpolate(self, targets: Floats) -> Functions:
        columns = zip(self.kernel.tables, self.levels.T, strict=True)
        factors = [1 + table.take(column, axis=1) for table, column in columns]
        return Functions(factors, self.kernel.scale * (self.precision @ targets))

    def _tune(self, chosen: Levels) -> Kernel:
        return fit_kernel(self.axes, self.levels[chosen], self.trials[chosen], self.targets[chosen])

    def _precision(self, kernel: Kernel) -> Floats:
        return invert(kernel.signal(self.levels) + kernel.noise(self.trials))[0]
