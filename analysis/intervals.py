"""95% intervals for models that were scored on the same documents, with one seed or several."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

Marks = NDArray[np.float64]  # (seeds, documents), each between 0 and 1
Interval = tuple[float, float]

_QUANTILE = 0.975


def paired_difference(one: Marks, other: Marks) -> tuple[float, Interval]:
    """Documents that both get right, or both wrong, add no doubt."""
    differences = one.mean(axis=0) - other.mean(axis=0)
    mean, count = float(differences.mean()), len(differences) + 2
    # Agresti and Min's two made-up documents keep the interval honest where few differ.
    variance = (np.square(differences).sum() + 1) / count - (differences.sum() / count) ** 2
    reach = float(ndtri(_QUANTILE) * np.sqrt(variance / count))
    low, high = with_seeds(mean, (mean - reach, mean + reach), [one, other])
    return mean, (max(low, -1.0), min(high, 1.0))


def with_seeds(mean: float, interval: Interval, models: Sequence[Marks]) -> Interval:
    """Widens an interval over documents by the luck of the seeds, by Welch's method."""
    lucks = [
        (each.mean(axis=1).var(ddof=1) / len(each), len(each) - 1)
        for each in models
        if len(each) > 1
    ]
    if not (luck := sum(variance for variance, _ in lucks)):
        return interval

    def widened(reach: float) -> float:
        total = (reach / ndtri(_QUANTILE)) ** 2 + luck
        freedom = total**2 / sum(variance**2 / degrees for variance, degrees in lucks)
        return float(stdtrit(freedom, _QUANTILE) * np.sqrt(total))

    return mean - widened(mean - interval[0]), mean + widened(interval[1] - mean)
