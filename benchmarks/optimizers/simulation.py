"""Runs a tuner on a task, with workers on a simulated clock. The tuner's own time is free."""

import copy
import heapq
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple, Protocol

import numpy as np
from ConfigSpace import ConfigurationSpace

Config = dict[str, Any]
Records = list[tuple[float, float]]  # each new best error, after the compute used by then


class Curve(NamedTuple):
    """For each epoch."""

    errors: np.ndarray  # infinite once diverged
    seconds: np.ndarray


@dataclass(frozen=True)
class Task:
    space: ConfigurationSpace
    epochs: int
    curve: Callable[[Config], Curve]
    cost: Callable[[Config], float] | None = None  # only where hpo itself has one for the model

    @cached_property
    def training_s(self) -> float:
        """The unit of compute: the mean time of a random config's full training."""
        space = copy.deepcopy(self.space)
        space.seed(0)
        configs = space.sample_configuration(500)
        return float(np.mean([self.curve(dict(each)).seconds.sum() for each in configs]))


class Order(NamedTuple):
    config: Config
    epochs: int  # to reach
    ticket: Any  # the tuner's own
    trial: Hashable = None  # for a tuner that names its trials; else one config is one trial


class Tuner(Protocol):
    def ask(self) -> Order: ...

    def tell(self, order: Order, errors: np.ndarray, seconds: float) -> None:
        """`errors` has the best error so far at each epoch, from the trial's first."""


def horizon(workers: int) -> float:
    """In full trainings. With many workers, 30 would end before any trial does."""
    return max(30, 2 * workers)


def simulate(
    task: Task, tuner: Tuner, workers: int, trainings: float, target: float = -np.inf
) -> Records:
    """Compute is all the workers' time, in full trainings.

    A trial that goes on is charged only for its new epochs. Reaching `target` ends the run.
    """
    per_second = workers / task.training_s
    reached: dict[Hashable, int] = {}
    running: list[tuple[float, int, Hashable, Order, np.ndarray, float]] = []
    seen, now, end, numbers = [], 0.0, trainings / per_second, count()
    while now < end:
        while len(running) < workers:
            order = tuner.ask()
            trial = repr(sorted(order.config.items())) if order.trial is None else order.trial
            start = reached.get(trial, 0) if reached.get(trial, 0) < order.epochs else 0
            errors, seconds = (each[: order.epochs] for each in task.curve(order.config))
            errors, ends = (
                np.minimum.accumulate(errors),
                now + np.cumsum(seconds[start:], dtype=float),
            )
            seen += zip(ends.tolist(), errors[start:].tolist(), strict=True)
            end = ends[errors[start:] <= target].min(initial=end)
            heapq.heappush(running, (ends[-1], next(numbers), trial, order, errors, ends[-1] - now))
        now, _, trial, order, errors, seconds = heapq.heappop(running)
        reached[trial] = order.epochs
        tuner.tell(order, errors, seconds)
    records, best = [], np.inf
    for time_s, error in sorted(seen):
        if error < best and time_s <= end:
            records.append((time_s * per_second, best := error))
    return records
