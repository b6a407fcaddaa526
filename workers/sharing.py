"""Several workers on one GPU. A job that runs out of memory there gets it to itself."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import replace

from hpo.workers.job import Job, Result
from hpo.workers.worker import Worker

_Attempting = Callable[[], Coroutine[None, None, Result]]


class Gpu:
    def __init__(self, workers: list[Worker]) -> None:
        self._workers = workers
        self._large_trials: set[int] = set()
        self._door = asyncio.Lock()  # first come, first served, so small jobs starve no large one
        self._inside = 0
        self._empty = asyncio.Event()
        self._empty.set()

    async def run(self, job: Job, attempt: _Attempting) -> Result:
        if len(self._workers) == 1 or job.trial in self._large_trials:
            return await self._alone(attempt)
        async with self._shared():
            first = await attempt()
        if not first.out_of_memory:
            return first
        self._large_trials.add(job.trial)
        second = await self._alone(attempt)
        log = f"{first.log}Out of memory. It now runs alone on its GPU.\n{second.log}"
        return replace(second, log=log)

    async def _alone(self, attempt: _Attempting) -> Result:
        async with self._door:
            await self._empty.wait()
            if len(self._workers) > 1:
                for worker in self._workers:
                    worker.rest()  # even an idle process holds some hundred megabytes
            result = await attempt()
        if not result.out_of_memory:
            return result
        cause = f"This config does not fit in memory, even alone on its GPU ({result.error})"
        return replace(result, error=cause)

    @asynccontextmanager
    async def _shared(self) -> AsyncIterator[None]:
        async with self._door:
            self._inside += 1
            self._empty.clear()
        try:
            yield
        finally:
            self._inside -= 1
            if not self._inside:
                self._empty.set()
