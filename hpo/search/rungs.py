"""The budgets of successive halving, and who stands where."""

import math
from bisect import bisect_left, insort
from dataclasses import dataclass, field

from hpo.errors import InputError


def rung_budgets(min_budget: float, max_budget: float, eta: float) -> list[float]:
    """Ascending. Whole budgets give whole rungs, counted without logarithms, which round."""
    if not 0 < min_budget <= max_budget < math.inf:
        raise InputError(
            f"The budgets run from {min_budget} to {max_budget}. "
            "Make the least one positive, and no larger than the most."
        )
    if not eta >= 2:
        raise InputError(f"eta is {eta}. One trial in eta is promoted, so make it at least 2.")
    whole = isinstance(min_budget, int) and isinstance(max_budget, int)
    budgets = [max_budget]
    while (lower := int(budgets[-1] // eta) if whole else budgets[-1] / eta) >= min_budget * (
        1 - 1e-9
    ):
        budgets.append(lower)
    return budgets[::-1]


@dataclass
class Contest:
    """Trials that compete for promotion from one rung, as (loss, trial), best first."""

    ranked: list[tuple[float, int]] = field(default_factory=list)
    waiting: list[tuple[float, int]] = field(default_factory=list)  # those not yet promoted

    def enter(self, loss: float, trial: int) -> None:
        insort(self.ranked, (loss, trial))
        if loss < math.inf:
            insort(self.waiting, (loss, trial))

    def promote(self, loss: float, trial: int) -> None:
        del self.waiting[bisect_left(self.waiting, (loss, trial))]

    def best_waiting(self, share: float) -> tuple[float, int] | None:
        """The best trial not yet promoted, if it is within the best `share` of all."""
        if (
            self.waiting
            and bisect_left(self.ranked, self.waiting[0]) + 1 <= len(self.ranked) * share + 1e-9
        ):
            return self.waiting[0]
        return None
