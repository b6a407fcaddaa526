"""hpo's optimiser with its default settings, through its public names."""

from collections.abc import Sequence

import numpy as np

import hpo
from benchmarks.optimizers.simulation import Config, Order, Task


class Ours:
    def __init__(self, task: Task, seed: int, warm_start: Sequence[Config] = ()) -> None:
        self._optimizer = hpo.Optimizer(
            task.space, 1, task.epochs, seed=seed, warm_start=warm_start, cost=task.cost
        )
        self.standings: dict[int, tuple[float, float, Config]] = {}  # by trial

    def ask(self) -> Order:
        job = self._optimizer.ask()
        return Order(job.config, int(job.budget), job, trial=job.trial)

    def tell(self, order: Order, errors: np.ndarray, seconds: float) -> None:
        self._optimizer.tell(order.ticket, errors[-1], seconds, curve=errors.tolist())
        self.standings[order.ticket.trial] = -order.epochs, errors[-1], order.config
