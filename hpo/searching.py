"""A search's settings, and running it: what `hpo.run` and `hpo.optimize` have in common."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ConfigSpace import ConfigurationSpace

from hpo.conductor import Watcher
from hpo.errors import HpoError, InputError, suggest
from hpo.search.agenda import Reference, StudyAgenda, causes
from hpo.search.bohb import Bohb
from hpo.search.costs import Cost
from hpo.search.limits import Limits
from hpo.search.optimizer import OPTIMIZERS, Optimizer, check_space
from hpo.search.winner import SIGNS
from hpo.spaces.encoding import Config
from hpo.spaces.stored import config_from_plain, plain, space_to_plain
from hpo.store import read_store
from hpo.study import Study
from hpo.study_file import WorkersTable
from hpo.warm_start import best_configs
from hpo.work import Work, carry_out
from hpo.workers.job import Objective

_FULL_TRAININGS = 30  # the budget of a study that names no limit


@dataclass(frozen=True, kw_only=True)
class Search:
    space: ConfigurationSpace
    optimizer: str
    min_budget: float
    max_budget: float
    eta: float
    total_budget: float | None
    hours: float | None
    direction: str
    finalists: int
    seed: int
    iterations: int | None = None
    resampled: bool = False
    references: tuple[Reference, ...] = ()
    warm_start: Sequence[Config] = ()
    cost: Cost | None = None

    def agenda(self) -> StudyAgenda:
        if self.direction not in SIGNS:
            raise InputError(
                f"direction cannot be {self.direction!r}. {suggest(self.direction, SIGNS)}"
            )
        optimizer, limits = self._optimizer(), self.limits
        if isinstance(optimizer, Bohb):
            limits = replace(limits, planned_budget=optimizer.planned_budget)
        if self.limits.budget < optimizer.budgets[0] or not self.limits.seconds > 0:
            raise InputError(
                f"The study's limit allows no job: the first needs a budget of "
                f"{optimizer.budgets[0]:g}. Raise the limit."
            )
        sign = SIGNS[self.direction]
        return StudyAgenda(
            optimizer,
            limits,
            sign=sign,
            finalists=self.finalists,
            seed=self.seed,
            references=self.references,
        )

    def _optimizer(self) -> Optimizer | Bohb:
        if self.optimizer not in (names := [*OPTIMIZERS, "bohb"]):
            hint = suggest(self.optimizer, names)
            raise InputError(f"There is no optimizer {self.optimizer!r}. {hint}")
        iterations, rungs = self.iterations, (self.min_budget, self.max_budget)
        if self.optimizer == "bohb":
            if self.warm_start:
                raise InputError(
                    'The optimizer "bohb" is the published one, which has no warm start. '
                    "Remove warm_start, or use the default optimizer."
                )
            return Bohb(
                self.space,
                *rungs,
                eta=self.eta,
                seed=self.seed,
                iterations=iterations,
                resampled=self.resampled,
            )
        if iterations or self.resampled:
            setting = "iterations" if iterations else 'split = "resampled"'
            raise InputError(
                f"{setting} needs Hyperband's iterations, and the optimizer {self.optimizer!r} "
                'has none. Remove it, or set optimizer = "bohb".'
            )
        cost = None if self.optimizer == "random" else self.cost  # which stays a plain baseline
        return OPTIMIZERS[self.optimizer](
            self.space, *rungs, eta=self.eta, seed=self.seed, warm_start=self.warm_start, cost=cost
        )

    @property
    def limits(self) -> Limits:
        seconds = math.inf if self.hours is None else self.hours * 3600
        if self.total_budget is not None:
            return Limits(self.total_budget, seconds)
        unlimited = self.hours is None and self.iterations is None
        return Limits(_FULL_TRAININGS * self.max_budget if unlimited else math.inf, seconds)


def run_search(
    search: Search,
    objective: Objective,
    folder: Path,
    *,
    workers: WorkersTable,
    identity: Mapping[str, Any],
    notes: Mapping[str, Any],
    inputs: tuple[str, ...] = (),
    warm_start: Sequence[Path] = (),
    in_process: bool = False,
    watch: Watcher | None = None,
) -> Study:
    search = warm_started(search, warm_start, folder)
    agenda = search.agenda()
    space = space_to_plain(search.space)
    shared = {name: getattr(search, name) for name in ("optimizer", "direction", "eta", "seed")}
    work = Work(
        agenda=agenda,
        objective=objective,
        identity={
            **shared,
            **identity,
            "space": {each["name"]: each for each in space["hyperparameters"]},
            "space's conditions": space["conditions"],
            "space's forbidden clauses": space["forbiddens"],
        },
        notes={
            **shared,
            **notes,
            "space": space,
            "references": {each.purpose: each.title for each in search.references},
            "warm_start": plain(search.warm_start),
        },
        workers=workers,
        inputs=inputs,
        restore_config=partial(config_from_plain, search.space),
        top_budget=search.max_budget,
        in_process=in_process,
    )
    study = Study(folder, carry_out(work, folder, watch))
    study.space = search.space  # with its own choices, where JSON has lists for tuples
    if not agenda.standings.leaders(1):
        why = causes(agenda.failures) if agenda.failures else "Raise its limit."
        raise HpoError(f"The study ended with no trial that succeeded. {why}")
    return study


def warm_started(search: Search, sources: Sequence[Path], folder: Path) -> Search:
    """A study that has begun keeps its own, since the earlier ones may have changed or gone."""
    if not sources:
        return search
    check_space(search.space)
    try:
        kept: list[Config] = read_store(folder).notes.get("warm_start", [])
    except InputError:  # there is no study yet
        return replace(search, warm_start=best_configs(sources, search.space))
    if not kept:
        raise InputError(
            f"{folder} began without a warm start, and it is too late for one. "
            "Remove warm_start, or give a new folder."
        )
    return replace(search, warm_start=kept)


def default_reference(config: Config, budget: float) -> Reference:
    return Reference("default", "the default config", config, budget)
