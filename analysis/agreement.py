"""How well cheap scores rank configs as dear ones do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

MIN_CONFIGS = 5
Z_90 = 1.645  # for a 90% interval
_GOOD = 0.5


@dataclass(frozen=True)
class Agreement:
    configs: int
    correlation: float | None  # Spearman's; None with too few configs, or with equal scores
    interval: tuple[float, float]

    @property
    def verdict(self) -> str:
        if self.correlation is None:
            return "too few"
        low, high = self.interval
        if self.correlation >= _GOOD and low > 0:
            return "good"
        return "poor" if high < _GOOD else "unsure"


def agreement(cheap: Sequence[float], dear: Sequence[float]) -> Agreement:
    count = len(cheap)
    if count < MIN_CONFIGS or min(len(set(cheap)), len(set(dear))) < 2:
        return Agreement(count, None, (-1.0, 1.0))
    from scipy.stats import spearmanr

    found = float(spearmanr(cheap, dear).statistic)
    # Fisher's transform, with Bonett and Wright's variance. A perfect order of few configs is no
    # proof, so it is held to what half a swap of neighbours would give.
    most = 1 - 6 / (count**3 - count)
    centre = math.atanh(max(-most, min(found, most)))
    reach = Z_90 * math.sqrt((1 + found**2 / 2) / (count - 3))
    low, high = math.tanh(centre - reach), math.tanh(centre + reach)
    return Agreement(count, found, (min(low, found), max(high, found)))
