"""A Gaussian process with a Matérn 5/2 kernel and a length scale for each group of columns."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

Floats = NDArray[np.float64]
Groups = NDArray[np.int64]

# Log-normal priors, as (median, spread), for targets of unit variance on the unit cube.
_LENGTH_PRIOR, _SIGNAL_PRIOR, _NOISE_PRIOR = (1.0, 1.0), (1.0, 1.0), (0.1, 1.2)
_FITTING_STEPS = 15


def fit_kernel(points: Floats, targets: Floats, groups: Groups) -> Floats:
    """The most probable logs of the length scales, the signal's variance and the noise's."""
    count = groups.max() + 1
    medians, spreads = np.array([*[_LENGTH_PRIOR] * count, _SIGNAL_PRIOR, _NOISE_PRIOR]).T
    prior = np.log(medians)
    # (groups, points, points)
    gaps = np.stack(
        [cdist(*[points[:, groups == group]] * 2, "sqeuclidean") for group in range(count)]
    )

    def negative_log_posterior(kernel: Floats) -> tuple[float, Floats]:
        weights, signal, noise = np.exp(-2 * kernel[:-2]), *np.exp(kernel[-2:])
        distances = np.sqrt(5 * np.tensordot(weights, gaps, 1))
        decay = signal * np.exp(-distances)
        covariance = (1 + distances + distances**2 / 3) * decay
        factor = cholesky(covariance + noise * np.eye(len(points)), lower=True, check_finite=False)
        solved = cho_solve((factor, True), targets, check_finite=False)
        inverse = lapack.dpotri(factor, lower=True)[0]
        residual = inverse + np.tril(inverse, -1).T - np.outer(solved, solved)
        by_length = np.tensordot(gaps, residual * (1 + distances) * decay, 2) * weights * 5 / 3
        gradient = np.r_[by_length, (residual * covariance).sum(), noise * np.trace(residual)] / 2
        surprise = (kernel - prior) / spreads
        value = targets @ solved / 2 + np.log(factor.diagonal()).sum() + surprise @ surprise / 2
        return value, gradient + surprise / spreads

    bounds = np.stack([prior - 4, prior + 4], axis=1)
    options = {"maxfun": _FITTING_STEPS, "ftol": 1e-4}
    fitted: Floats = minimize(
        negative_log_posterior, prior, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x
    return fitted


class Posterior:
    def __init__(
        self, kernel: Floats, groups: Groups, points: Floats, targets: Floats, pending: Floats
    ) -> None:
        """`pending` points lower the uncertainty around them, and leave the mean as it is."""
        self._lengths = np.exp(kernel[:-2])[groups]
        self._signal, noise = np.exp(kernel[-2:])
        self._points = np.concatenate([points, pending])
        covariance = self._covariance(self._points) + noise * np.eye(len(self._points))
        self._factor = cholesky(covariance, lower=True, check_finite=False)
        known = self._factor[: len(points), : len(points)]
        self._weights = cho_solve((known, True), targets, check_finite=False)

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """Means and standard deviations, without the noise."""
        cross = self._covariance(points)
        explained = solve_triangular(self._factor, cross.T, lower=True, check_finite=False)
        variances = self._signal - np.einsum("ij,ij->j", explained, explained)
        return cross[:, : len(self._weights)] @ self._weights, np.sqrt(variances.clip(1e-12))

    def _covariance(self, points: Floats) -> Floats:
        distances = 5**0.5 * cdist(points / self._lengths, self._points / self._lengths)
        covariance: Floats = self._signal * (1 + distances + distances**2 / 3) * np.exp(-distances)
        return covariance
