"""A Gaussian process over configs and rungs.

Configs are alike by a Matérn 5/2 kernel, with a length scale for each group of columns, and each
trial has some luck of its own. Both fade from rung to rung, as fast as the results say, and each
rung has its own level.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

NOISE = 0.01
# Log-normal priors, as (median, spread), for targets of unit variance on the unit cube.
_LENGTH_PRIOR, _SIGNAL_PRIOR, _LUCK_PRIOR, _FADING_PRIOR = (0.6, 1), (1, 1), (0.1, 1.2), (0.5, 1)
_FITTING_STEPS = 15


class Sites(NamedTuple):
    """Where results were seen, or soon will be."""

    points: Floats
    rungs: Integers
    trials: Integers


class Kernel(NamedTuple):
    lengths: Floats  # for each column
    signal: float
    luck: float
    fading: Floats  # the logarithm of the correlation lost from each rung to the next

    def between_rungs(self) -> Floats:
        heights = np.r_[0, np.cumsum(self.fading)]
        return np.asarray(np.exp(-abs(heights[:, None] - heights)))


def fit_kernel(sites: Sites, targets: Floats, groups: Integers, rungs: int) -> Kernel:
    """The most probable one. `groups` numbers each column's parameter."""
    count = groups.max() + 1
    priors = [*[_LENGTH_PRIOR] * count, _SIGNAL_PRIOR, _LUCK_PRIOR, *[_FADING_PRIOR] * (rungs - 1)]
    medians, spreads = np.array(priors).T
    prior = np.log(medians)
    same_trial = sites.trials[:, None] == sites.trials
    on_rung = np.eye(rungs)[sites.rungs]  # (results, rungs)
    fixed = _levels(sites.rungs, sites.rungs) + NOISE * np.eye(len(targets))
    below = np.arange(rungs) <= np.arange(rungs - 1)[:, None]
    crosses = below[:, :, None] != below[:, None]  # (steps, rungs, rungs)

    def kernel_of(logs: Floats) -> Kernel:
        values = np.exp(logs)
        return Kernel(values[groups], values[count], values[count + 1], values[count + 2 :])

    def negative_log_posterior(logs: Floats) -> tuple[float, Floats]:
        kernel = kernel_of(logs)
        scaled = sites.points / kernel.lengths
        distances = 5**0.5 * cdist(scaled, scaled)
        faded = on_rung @ kernel.between_rungs() @ on_rung.T
        decay = kernel.signal * faded * np.exp(-distances)
        shared, own = (1 + distances + distances**2 / 3) * decay, kernel.luck * faded * same_trial
        factor = cholesky(shared + own + fixed, lower=True, check_finite=False)
        solved = cho_solve((factor, True), targets, check_finite=False)
        inverse = lapack.dpotri(factor, lower=True)[0]
        residual = inverse + np.tril(inverse, -1).T - np.outer(solved, solved)
        pulls = residual * (1 + distances) * decay * 5 / 3
        by_column = 2 * (pulls.sum(axis=1) @ scaled**2 - (pulls @ scaled * scaled).sum(axis=0))
        by_rungs = on_rung.T @ (residual * (shared + own)) @ on_rung
        gradient = np.r_[
            np.bincount(groups, by_column),
            (residual * shared).sum(),
            (residual * own).sum(),
            -kernel.fading * (crosses * by_rungs).sum(axis=(1, 2)),
        ]
        surprise = (logs - prior) / spreads
        value = targets @ solved / 2 + np.log(factor.diagonal()).sum() + surprise @ surprise / 2
        return value, gradient / 2 + surprise / spreads

    bounds = np.stack([prior - 4, prior + 4], axis=1)
    options = {"maxfun": _FITTING_STEPS, "ftol": 1e-4}
    fitted = minimize(
        negative_log_posterior, prior, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return kernel_of(fitted.x)


class Posterior:
    def __init__(self, kernel: Kernel, sites: Sites, targets: Floats) -> None:
        """Sites beyond the targets are pending: they lower the uncertainty, and leave the mean."""
        self._kernel, self._sites = kernel, sites
        same_trial = sites.trials[:, None] == sites.trials
        covariance = self._covariance(sites.points, sites.rungs, kernel.luck * same_trial)
        covariance += NOISE * np.eye(len(covariance))
        self._factor = cholesky(covariance, lower=True, check_finite=False)
        known = self._factor[: len(targets), : len(targets)]
        self._weights = cho_solve((known, True), targets, check_finite=False)

    def predict(self, points: Floats, rung: int) -> tuple[Floats, Floats]:
        """Means and standard deviations, without luck or noise."""
        rungs = np.array([rung])
        cross = self._covariance(points, rungs)
        explained = solve_triangular(self._factor, cross.T, lower=True, check_finite=False)
        variances = self._kernel.signal + _levels(rungs, rungs)[0] - (explained**2).sum(axis=0)
        return cross[:, : len(self._weights)] @ self._weights, np.sqrt(variances.clip(1e-12))

    def _covariance(self, points: Floats, rungs: Integers, luck: Floats | float = 0) -> Floats:
        kernel, sites = self._kernel, self._sites
        distances = 5**0.5 * cdist(points / kernel.lengths, sites.points / kernel.lengths)
        shared = kernel.signal * (1 + distances + distances**2 / 3) * np.exp(-distances)
        faded = kernel.between_rungs()[np.ix_(rungs, sites.rungs)]
        return np.asarray(faded * (shared + luck) + _levels(rungs, sites.rungs))


def _levels(rungs: Integers, others: Integers) -> Floats:
    """The covariance of the rungs' mean results, which wander from one to the next."""
    return np.asarray(1 + np.minimum(rungs[:, None], others) / 2)
