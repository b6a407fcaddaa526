"""`hpo.optimize`: a study of a user's own objective."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from ConfigSpace import ConfigurationSpace
from pydantic import NonNegativeInt

from hpo.errors import InputError
from hpo.search.costs import Cost
from hpo.search.optimizer import check_space
from hpo.searching import Search, default_reference, run_search
from hpo.spaces.encoding import decode
from hpo.spaces.stored import plain
from hpo.study import Study
from hpo.study_file import Count, Positive, Seed, Table, WorkersTable, validated
from hpo.workers.adapter import WorkerObjective, is_hpbandster_worker
from hpo.workers.job import Objective
from hpo.workers.scratch import scratch_folder

Folder = str | PathLike[str]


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
    cost: Cost | None = None,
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
    search = Search(space=space, optimizer=optimizer, direction=direction, cost=cost, **numbers)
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
    with scratch_folder("hpo-study-") as scratch:
        return run(scratch)
