"""A dry run: times a few steps on the study's workers, and forecasts its hours, memory and disk."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hpo.errors import HpoError
from hpo.job_costs import JobCosts
from hpo.search.agenda import FixedAgenda, causes
from hpo.search.optimizer import Optimizer
from hpo.search.rehearsal import rehearse
from hpo.searching import Search, warm_started
from hpo.spaces import encoding
from hpo.spaces.encoding import Config
from hpo.spaces.stored import listed_values
from hpo.store import LOGS
from hpo.text_study import Prepared, prepare
from hpo.work import Work, carry_out
from hpo.workers.cache import inputs_folder
from hpo.workers.folders import list_files
from hpo.workers.job import Job
from hpo.workers.scratch import scratch_folder
from hpo.workers.timing import Timing, Timings

_CONFIGS = 20
_REHEARSALS = 9
# Enough for a whole round of finalists, or four for each worker. A longer search goes on alike.
_TRAININGS_REHEARSED = 45

log = logging.getLogger("hpo")


@dataclass(frozen=True, kw_only=True)
class Forecast:
    workers: int
    hours: float
    hours_range: tuple[float, float]  # by where in the space the search comes to dwell
    epochs: int
    trials: int
    epoch_seconds_range: tuple[float, float]  # of the configs timed
    memory_gb: float  # for each worker
    gpu_memory_gb: float
    disk_gb: float  # checkpoints at their most, and the corpus store and vectors
    failures: list[str]


def forecast(path: Path, beside: Path, changes: Mapping[str, Any] | None = None) -> Forecast:
    """Its scratch folder lies in `beside`, so that it times the disk that the study will use."""
    prepared = prepare(path, changes)
    earlier = [Path(each) for each in prepared.file.search.warm_start or ()]
    with scratch_folder("hpo-dry-run-", beside) as scratch:
        search = warm_started(prepared.search, earlier, scratch)
        search.agenda()  # its faults should not wait for the timing
        timed, failures, workers = _time(prepared, scratch)
    costs = JobCosts(search, timed)
    plays = np.array([_play(search, costs, workers, seed) for seed in range(_REHEARSALS)])
    seconds, epochs, trials, checkpoint_bytes = np.median(plays, axis=0)
    timings = [each for _, each in timed]
    inputs = (list_files(inputs_folder() / name) for name in prepared.objective.recipe.inputs)
    input_bytes = sum(size for files in inputs for size, _ in files.values())
    kept_bytes = min(checkpoint_bytes, prepared.file.workers.checkpoint_gb * 1e9)
    epoch_s = [each.epoch_s for each in timings]
    return Forecast(
        workers=workers,
        hours=float(seconds) / 3600,
        hours_range=(float(plays[:, 0].min()) / 3600, float(plays[:, 0].max()) / 3600),
        epochs=round(epochs),
        trials=round(trials),
        epoch_seconds_range=(min(epoch_s), max(epoch_s)),
        memory_gb=max(each.memory_bytes for each in timings) / 1e9,
        gpu_memory_gb=max(each.gpu_bytes for each in timings) / 1e9,
        disk_gb=float(input_bytes + kept_bytes) / 1e9,
        failures=failures,
    )


def _time(prepared: Prepared, folder: Path) -> tuple[list[tuple[Job, Timings]], list[str], int]:
    """On all the workers at once, since they slow each other down."""
    configs = _configs_to_time(prepared.search)
    jobs = [
        Job(trial=trial, config=config, start=0, budget=1, seed=trial)
        for trial, config in enumerate(configs)
    ]
    jobs += [each.job(0, 0) for each in prepared.search.references if each.purpose == "default"]
    log.info(f"Timing a few steps of {len(jobs)} configs.")
    settings = prepared.file.workers
    work = Work(
        agenda=FixedAgenda(jobs),
        objective=Timing(prepared.objective),
        notes={"metric": "seconds"},
        workers=settings,
        inputs=prepared.objective.recipe.inputs,
    )
    contents = carry_out(work, folder)
    failed = [each.result for each in contents.ended if each.result.status != "ok"]
    timed = [
        (each.job, Timings.read(folder / LOGS / f"{each.job.name}.log"))
        for each in contents.ended
        if each.result.status == "ok"
    ]
    if all(job.is_reference for job, _ in timed):
        raise HpoError(f"No config could be timed. {causes(failed)}")
    joined = contents.notes["workers"].values()
    nodes = len({each["node"] for each in joined})
    # Batch jobs that were still queueing will bring as many workers as the others.
    scale = max(1, settings.batch.jobs / nodes) if settings.batch else 1
    return timed, sorted({str(each.error) for each in failed}), round(len(joined) * scale)


def _configs_to_time(search: Search) -> list[Config]:
    """The search's first configs, and for the memory, the one with every number at its highest.

    That one is last, since a worker loads its libraries by taking a step of its first.
    """
    space = search.space
    counts = np.array([[len(listed_values(each)) for each in space.values()]])
    highest = encoding.allowed(space, np.where(counts, counts - 1.0, 1.0))
    opening = Optimizer(space, 1, 1, seed=search.seed, cost=search.cost)
    return [*(opening.ask().config for _ in range(_CONFIGS)), *encoding.decode_all(space, highest)]


def _play(search: Search, costs: JobCosts, workers: int, seed: int) -> tuple[float, ...]:
    """Seconds, epochs, trials and the bytes of their checkpoints."""
    limits = search.agenda().limits
    rehearsed = max(_TRAININGS_REHEARSED, 4 * workers) * search.max_budget
    is_cut = min(limits.budget, limits.planned_budget) > rehearsed
    shorter = replace(search, hours=None)
    shorter = replace(shorter, total_budget=rehearsed) if is_cut else shorter
    play = rehearse(shorter.agenda(), search.space, costs.seconds, workers, seed)
    searching = [job for job in play.jobs if job.purpose == "search"]
    epochs, search_epochs = (sum(job.cost for job in jobs) for jobs in (play.jobs, searching))
    seconds = costs.loading_s + play.seconds
    search_s = sum(map(costs.seconds, searching)) / workers
    # The finalists, and the idle workers at the end, come once however long the search is.
    more = min(limits.budget - epochs, limits.planned_budget - search_epochs) if is_cut else 0
    repeats = min(more / search_epochs, max(0, limits.seconds - seconds) / search_s)
    share = min(1, limits.seconds / seconds)
    firsts = [job for job in searching if not job.start]
    kept = sum(costs.of(job)[-1] for job in firsts if job.budget < search.max_budget)
    once = np.array([seconds, epochs, len(firsts), kept])
    return tuple(share * once + repeats * np.array([search_s, search_epochs, len(firsts), kept]))
