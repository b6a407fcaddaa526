"""The measure: the compute at which a tuner's median curve reaches a target."""

from collections.abc import Sequence

import numpy as np

from benchmarks.optimizers.simulation import Records


def final_errors(runs: Sequence[Records]) -> np.ndarray:
    return np.array([run[-1][1] if run else np.inf for run in runs])


def compute_needed(runs: Sequence[Records], target: float, horizon: float) -> float:
    """A miss is charged twice the horizon."""
    moments = np.unique([compute for run in runs for compute, _ in run])
    curves = []
    for run in runs:
        computes, errors = np.array([(0, np.inf), *run]).T
        curves.append(errors[np.searchsorted(computes, moments, side="right") - 1])
    return float(moments[np.median(curves, axis=0) <= target].min(initial=2 * horizon))
