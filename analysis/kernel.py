"""The surrogate's covariance, and its fit to results.

It is `scale * product(1 + k_c)` over the columns, where each `k_c` averages to zero over its
axis. So averaging a parameter out, or leaving it inactive, just drops its factor.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, lapack
from scipy.optimize import minimize

from hpo.analysis.grid import Axis, Floats, Levels

MAX_STEPS = 40
PRIOR_SPREADS = 5  # how far from its prior a setting may go


@dataclass(frozen=True)
class Kernel:
    tables: list[Floats]  # each k_c: (levels + 1, levels + 1), zero where inactive
    scale: float
    job_noise: float  # variances: of one result ...
    trial_noise: float  # ... and of the luck that all of a trial's results share

    def signal(self, first: Levels, second: Levels) -> Floats:
        product = np.full((len(first), len(second)), self.scale)
        for table, rows, columns in zip(self.tables, first.T, second.T, strict=True):
            product *= (1 + table).take(columns, axis=1)[rows]
        return product

    def noise(self, trials: Levels) -> Floats:
        same_trial: Floats = self.trial_noise * (trials[:, None] == trials)
        return same_trial + self.job_noise * np.eye(len(trials))


def invert(covariance: Floats) -> tuple[Floats, float]:
    """The inverse, and the log of the determinant."""
    root = cholesky(covariance, lower=True, check_finite=False)
    lower, _ = lapack.dpotri(root, lower=True)
    return lower + np.tril(lower, -1).T, 2 * float(np.log(root.diagonal()).sum())


def fit_kernel(axes: Sequence[Axis], levels: Levels, trials: Levels, targets: Floats) -> Kernel:
    """The most probable settings, for targets of mean 0 and variance 1."""
    count = len(axes)
    # Log-normal priors: each axis's variance, each axis's length, then scale and the two noises.
    centre = np.log([0.2 / count] * count + [0.5] * count + [1.0, 0.03, 0.01])
    spread = np.array([2.0] * count + [0.7] * count + [1.5, 1.7, 1.5])
    likelihood = _Likelihood(axes, levels, trials, targets)

    def cost(offsets: Floats) -> tuple[float, Floats]:
        value, gradient = likelihood.cost(centre + spread * offsets)
        return value + float(offsets @ offsets) / 2, gradient * spread + offsets

    # Starting rough and noisy keeps a fast wiggle from being written off as noise.
    start = np.array([0.5] * count + [-1.0] * count + [0.0, 1.0, 0.0])
    best = minimize(
        cost,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=[(-PRIOR_SPREADS, PRIOR_SPREADS)] * len(start),
        options={"maxfun": MAX_STEPS, "ftol": 1e-4},
    )
    return _kernel_at(axes, centre + spread * best.x)[0]


def _kernel_at(axes: Sequence[Axis], log_settings: Floats) -> tuple[Kernel, list[Floats]]:
    """The kernel, and the slope of each of its tables in its log length."""
    variances, lengths = np.exp(log_settings[:-3]).reshape(2, -1)
    scale, job_noise, trial_noise = np.exp(log_settings[-3:])
    tables, slopes = [], []
    for axis, variance, length in zip(axes, variances, lengths, strict=True):
        table, slope = variance / scale * _unit_table(axis, length)
        tables.append(table)
        slopes.append(slope)
    # A floor relative to the largest possible entry keeps the covariance invertible.
    floor = 1e-10 * scale * np.prod([1 + table.max() for table in tables])
    return Kernel(tables, scale, job_noise + floor, trial_noise), slopes


def _unit_table(axis: Axis, length: float) -> Floats:
    """A centred covariance of variance 1 between levels, stacked on its slope in log length."""
    size, weights = len(axis), axis.weights
    padded = np.zeros((2, size + 1, size + 1))
    if weights.max() == 1:
        return padded
    both = padded[:, :size, :size]
    if axis.ordered:  # Matérn 5/2
        gap = np.abs(axis.entries[:, None] - axis.entries) * 5**0.5 / np.ptp(axis.entries) / length
        decay, square = np.exp(-gap), gap**2 / 3
        both[:] = (1 + gap + square) * decay, square * (1 + gap) * decay
    else:
        both[0] = np.eye(size)
    both -= (both @ weights)[:, :, None]
    both -= (weights @ both)[:, None, :]
    variance, variance_slope = both.diagonal(axis1=1, axis2=2) @ weights
    both /= variance
    both[1] -= both[0] * variance_slope / variance
    return padded


class _Likelihood:
    def __init__(self, axes: Sequence[Axis], levels: Levels, trials: Levels, targets: Floats):
        self.axes, self.levels, self.trials, self.targets = axes, levels, trials, targets
        self.same_trial = trials[:, None] == trials
        self.cells = []  # for each axis, the cell of its table that each pair of results reads
        for axis, column in zip(axes, levels.T, strict=True):
            row = column % (len(axis) + 1)
            self.cells.append((row[:, None] * (len(axis) + 1) + row).ravel())

    def cost(self, log_settings: Floats) -> tuple[float, Floats]:
        """The negative log marginal likelihood and its gradient."""
        kernel, slopes = _kernel_at(self.axes, log_settings)
        signal = kernel.signal(self.levels, self.levels)
        precision, log_determinant = invert(signal + kernel.noise(self.trials))
        solved = precision @ self.targets
        by_entry = (precision - np.outer(solved, solved)) / 2  # the cost's slope in each entry
        by_log_entry = (by_entry * signal).ravel()
        by_variance, by_length = [], []
        for table, slope, cells in zip(kernel.tables, slopes, self.cells, strict=True):
            by_cell = np.bincount(cells, by_log_entry, table.size) / (1 + table.ravel())
            by_variance.append(by_cell @ table.ravel())
            by_length.append(by_cell @ slope.ravel())
        shared = [
            by_log_entry.sum() - sum(by_variance),
            by_entry.trace() * kernel.job_noise,
            by_entry[self.same_trial].sum() * kernel.trial_noise,
        ]
        cost = (float(self.targets @ solved) + log_determinant) / 2
        return cost, np.array(by_variance + by_length + shared)
