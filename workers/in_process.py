"""One worker in the caller's own process, for debugging an objective."""

from collections import deque
from pathlib import Path

from hpo.workers.attempt import Attempt
from hpo.workers.checkpoints import Checkpoints
from hpo.workers.events import LOCAL, Event, JobEnded, WorkerJoined
from hpo.workers.job import Job, Objective


class InProcess:
    """Stands in for a `Cluster`. A job has ended by the time `start_job` returns."""

    def __init__(
        self, objective: Objective, device: str, checkpoints: Checkpoints, inputs: Path
    ) -> None:
        self.finished = False
        self.failure: str | None = None
        self._objective = objective
        self._device = device
        self._checkpoints = checkpoints
        self._inputs = inputs
        checkpoints.survey()
        self._events: deque[Event] = deque([WorkerJoined(f"{LOCAL}/0", LOCAL, device)])

    def next_event(self, timeout_s: float) -> Event | None:
        return self._events.popleft() if self._events else None

    def start_job(self, worker: str, job: Job, source: str | None) -> None:
        claimed = self._checkpoints.claim(job)
        try:
            attempt = Attempt(job, claimed, on_progress=lambda _: None)
            result = attempt.run(self._objective, self._device, self._inputs)
        finally:
            self._checkpoints.adopt(job.run, claimed)
        self._checkpoints.evict()
        self._events.append(JobEnded(worker, job.name, result))

    def stop_job(self, worker: str) -> None:
        """Its result is already waiting."""
