"""Running a study: of a text model from a study file, or of a user's own objective."""

import math
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from ConfigSpace import ConfigurationSpace
from pydantic import NonNegativeInt

from hpo.conducting import Watcher
from hpo.errors import HpoError, InputError, suggest
from hpo.running import Work, carry_out
from hpo.search.agenda import Reference, StudyAgenda, causes
from hpo.search.bohb import Bohb
from hpo.search.limits import Limits
from hpo.search.optimizer import OPTIMIZERS, Optimizer, check_space
from hpo.search.winner import SIGNS
from hpo.spaces.encoding import Config, decode
from hpo.spaces.stored import config_from_plain, plain, space_to_plain
from hpo.store import read_store
from hpo.study import Study
from hpo.study_file import Count, Positive, Seed, Table, WorkersTable, validated
from hpo.warm_start import best_configs
from hpo.workers.adapter import WorkerObjective, is_hpbandster_worker
from hpo.workers.job import Objective

Folder = str | PathLike[str]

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
        return OPTIMIZERS[self.optimizer](
            self.space, *rungs, eta=self.eta, seed=self.seed, warm_start=self.warm_start
        )

    @property
    def limits(self) -> Limits:
        seconds = math.inf if self.hours is None else self.hours * 3600
        if self.total_budget is not None:
            return Limits(self.total_budget, seconds)
        unlimited = self.hours is None and self.iterations is None
        return Limits(_FULL_TRAININGS * self.max_budget if unlimited else math.inf, seconds)


class _Numbers(Table):
    min_budget: Positive
    max_budget: Positive
    total_budget: Positive | None
    hours: Positive | None
    iterations: Count | None
    eta: Positive
    seed: Seed
    finalists: NonNegativeInt
    workers: NonNegativeInt | None


def optimize(
    objective: Objective | Any,
    space: ConfigurationSpace,
    *,
    min_budget: float = 1,
    max_budget: float = 27,
    total_budget: float | None = None,
    hours: float | None = None,
    iterations: int | None = None,
    directory: Folder | None = None,
    workers: int | None = None,
    seed: int = 0,
    direction: Literal["minimize", "maximize"] = "minimize",
    optimizer: str = "async-bohb",
    eta: float = 3,
    finalists: int = 0,
    warm_start: Folder | Sequence[Folder] = (),
    listen: str | None = None,
    timeout_minutes: float = 24 * 60,
    checkpoint_gb: float = 20,
) -> Study:
    """Searches `space` for the config on which `objective(job)` returns the best score.

    The same call resumes the study in `directory`, and a larger limit extends it. Without a
    directory, nothing is kept on disk. An HpBandSter `Worker`, or its class, is an objective too.
    """
    if is_hpbandster_worker(objective):
        if direction == "maximize":
            raise InputError("A Worker returns a loss, which is minimised. Leave direction out.")
        objective = WorkerObjective(objective)
    if not callable(objective):
        raise InputError(f"The objective is {objective!r:.60}. Pass a function that takes a job.")
    if listen and directory is None:
        raise InputError("listen needs a directory, where the join file is written.")
    numbers = plain(  # NumPy's numbers become Python's, which the store can hold
        {
            "min_budget": min_budget,
            "max_budget": max_budget,
            "total_budget": total_budget,
            "hours": hours,
            "iterations": iterations,
            "eta": eta,
            "seed": seed,
            "finalists": finalists,
            "workers": workers,
        }
    )
    validated(_Numbers, numbers, place="optimize")
    workers = numbers.pop("workers")
    search = Search(space=space, optimizer=optimizer, direction=direction, **numbers)
    if search.finalists:
        check_space(space)
        default = decode(space, space.get_default_configuration().get_array())
        search = replace(search, references=(default_reference(default, search.max_budget),))
    in_process = workers == 0 and not listen
    settings = {"local": 1 if in_process else workers, "listen": listen}
    settings |= {"timeout_minutes": timeout_minutes, "checkpoint_gb": checkpoint_gb}
    earlier = [warm_start] if isinstance(warm_start, str | PathLike) else warm_start
    run = partial(
        run_search,
        search,
        objective,
        workers=validated(WorkersTable, settings, place="optimize"),
        in_process=in_process,
        warm_start=[Path(each) for each in earlier],
        identity={"min_budget": search.min_budget, "max_budget": search.max_budget},
        notes={"metric": "loss" if direction == "minimize" else "score", "budget_unit": "budget"},
    )
    if directory is not None:
        return run(Path(directory))
    with tempfile.TemporaryDirectory(prefix="hpo-study-") as scratch:
        return run(Path(scratch))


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
    if warm_start:
        search = replace(search, warm_start=_warm_configs(folder, warm_start, search.space))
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
            "limits": asdict(agenda.limits),
            "references": {each.purpose: each.title for each in search.references},
            "warm_start": plain(search.warm_start),
            "versions": versions(),
        },
        workers=workers,
        inputs=inputs,
        restore_config=partial(config_from_plain, search.space),
        top_budget=search.max_budget,
        in_process=in_process,
    )
    carry_out(work, folder, watch)
    study = Study(folder, read_store(folder, work.restore_config))
    study.space = search.space  # with its own choices, where JSON has lists for tuples
    if not agenda.standings.leaders(1):
        why = causes(agenda.failures) if agenda.failures else "Raise its limit."
        raise HpoError(f"The study ended with no trial that succeeded. {why}")
    return study


def _warm_configs(folder: Path, sources: Sequence[Path], space: ConfigurationSpace) -> list[Config]:
    """A study that has begun keeps its own, since the earlier ones may have changed or gone."""
    check_space(space)
    try:
        kept: list[Config] = read_store(folder).notes.get("warm_start", [])
    except InputError:  # there is no study yet
        return best_configs(sources, space)
    if not kept:
        raise InputError(
            f"{folder} began without a warm start, and it is too late for one. "
            "Remove warm_start, or give a new folder."
        )
    return kept


def default_reference(config: Config, budget: float) -> Reference:
    return Reference("default", "the default config", config, budget)


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("hpo-studies", "torch", "numpy", "ConfigSpace")}
