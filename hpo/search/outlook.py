"""Where a trial's curve is heading. A slow starter may be worth more than one that has levelled."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hpo.errors import InputError
from hpo.search.gaussian_process import Floats

Curve = Sequence[float] | Mapping[float, float]

_EARLY_SHARE = 0.6  # of the budget: the half, or the nearest point below when epochs are few


class Mark(NamedTuple):
    """A trial's result on a rung."""

    loss: float  # infinite for a failure
    earlier: float  # the best in the first half of its curve; with no curve, the loss


FAILURE = Mark(math.inf, math.inf)


def by_budget(curve: Curve | None, budget: float) -> dict[float, float]:
    if curve is None:
        return {}
    try:
        if isinstance(curve, Mapping):
            return {float(at): float(loss) for at, loss in curve.items()}
        return {budget - back: float(loss) for back, loss in enumerate(reversed(curve))}
    except (TypeError, ValueError):
        raise InputError(
            f"The curve is {curve!r:.60}. Pass a list of losses, or a dict of them by budget."
        ) from None


def mark_at(losses: Mapping[float, float], budget: float) -> Mark:
    loss = losses[budget]
    early = (
        each
        for at, each in losses.items()
        if 0 < at <= budget * _EARLY_SHARE and math.isfinite(each)
    )
    return Mark(loss, max(loss, min(early, default=loss)))


def outlooks(losses: Floats, earlier: Floats, best: float) -> Floats:
    """Each gap to the study's best loss, shrunk once more as in the curve's latter half.

    A straight line would not do: where gaps more than halve, it puts the worst start first.
    """
    with np.errstate(all="ignore"):
        expected = best + (losses - best) * ((losses - best) / (earlier - best))
    return np.where((earlier > losses) & np.isfinite(expected), expected, losses)
