"""The budgets of successive halving."""

import math

from hpo.errors import InputError


def rung_budgets(min_budget: float, max_budget: float, eta: float) -> list[float]:
    """Ascending. Whole budgets give whole rungs, counted without logarithms, which round."""
    if not 0 < min_budget <= max_budget < math.inf:
        raise InputError(
            f"The budgets run from {min_budget} to {max_budget}. "
            "Make the least one positive, and no larger than the most."
        )
    if not eta >= 2:
        raise InputError(f"eta is {eta}. Each rung is eta times the last, so make it at least 2.")
    whole = isinstance(min_budget, int) and isinstance(max_budget, int)
    budgets = [max_budget]
    while (lower := int(budgets[-1] // eta) if whole else budgets[-1] / eta) >= min_budget * (
        1 - 1e-9
    ):
        budgets.append(lower)
    return budgets[::-1]
