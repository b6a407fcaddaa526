"""Hyperband's brackets: how many trials each rung holds, and who goes on to the next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise


@dataclass
class Bracket:
    """One iteration of successive halving. A rung is judged once all its trials have ended."""

    iteration: int
    budgets: Sequence[float]
    sizes: Sequence[int]
    rung: int = 0
    entrants: int = 0
    promoted: list[int] = field(default_factory=list)  # those not yet started, best first
    _running: int = 0
    _results: list[tuple[float, int]] = field(default_factory=list)

    @property
    def is_full(self) -> bool:
        return self.entrants == self.sizes[0]

    @property
    def cost(self) -> float:
        """When no trial fails, and each carries on from its checkpoint."""
        steps = (high - low for low, high in pairwise([0, *self.budgets]))
        return sum(size * step for size, step in zip(self.sizes, steps, strict=True))

    def start(self, trial: int) -> None:
        self._running += 1
        if self.rung:
            self.promoted.remove(trial)
        else:
            self.entrants += 1

    def end(self, trial: int, loss: float) -> None:
        self._running -= 1
        if loss < math.inf:
            self._results.append((loss, trial))
        judged = self.is_full and not (self._running or self.promoted)
        if judged and self.rung + 1 < len(self.sizes):
            self.rung += 1
            self.promoted = [each for _, each in sorted(self._results)[: self.sizes[self.rung]]]
            self._results = []


def open_bracket(iteration: int, budgets: Sequence[float], eta: float) -> Bracket:
    """Each starts a rung higher than the last, and after the top they begin again."""
    budgets_used = budgets[iteration % len(budgets) :]
    repeats = len(budgets) // len(budgets_used)
    first = int(repeats * eta ** (len(budgets_used) - 1))
    sizes = [max(1, int(first // eta**rung)) for rung in range(len(budgets_used))]
    return Bracket(iteration, budgets_used, sizes)
