"""Plays a study's agenda on a simulated clock, with made-up scores, to see what it would cost."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np
from ConfigSpace import ConfigurationSpace

from hpo.search.agenda import StudyAgenda
from hpo.spaces import encoding
from hpo.workers.job import Job, Result


@dataclass(frozen=True)
class Rehearsal:
    seconds: float
    jobs: list[Job]


def rehearse(
    agenda: StudyAgenda,
    space: ConfigurationSpace,
    seconds_of: Callable[[Job], float],
    workers: int,
    seed: int,
) -> Rehearsal:
    """A search dwells where scores are good, which nobody knows yet: here, at a random config."""
    best = encoding.sample(space, 1, np.random.default_rng(seed))[0]
    jobs: list[Job] = []
    waiting: list[Job] = []
    running: list[tuple[float, int, Job]] = []
    now, numbers = 0.0, count()
    while True:
        agenda.due(now, workers)
        while len(running) < workers and (waiting := waiting or agenda.next_jobs(now)):
            jobs.append(job := waiting.pop(0))
            heapq.heappush(running, (now + seconds_of(job), next(numbers), job))
        if not running:
            return Rehearsal(now, jobs)
        now, _, job = heapq.heappop(running)
        row = best if job.is_reference else encoding.encode(space, [job.config])[0]
        loss = np.nansum(np.minimum((row - best) ** 2, 1)) + 1 / job.budget
        agenda.record(job, Result(status="ok", score=-float(loss)))
