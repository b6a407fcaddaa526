"""The shell around the master's core: it stores what happened, then carries out the orders."""

import logging
import os
import socket
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, Protocol

from hpo.errors import HpoError, error_kind
from hpo.search.master import Master, Order, SaveAttempt, SaveJobs, StartJob, StopJob
from hpo.store import LOGS, Store, StoredAttempt
from hpo.workers.events import Event, Notice, TimePassed
from hpo.workers.job import Job

_HEARTBEAT_S = 2.0

log = logging.getLogger("hpo")

Watcher = Callable[[Master], None]


class Pool(Protocol):
    finished: bool
    failure: str | None

    def next_event(self, timeout_s: float) -> Event | None: ...
    def start_job(self, worker: str, job: Job, source: str | None) -> None: ...
    def stop_job(self, worker: str) -> None: ...


class Conductor:
    def __init__(self, master: Master, store: Store, folder: Path, watch: Watcher | None) -> None:
        self._master = master
        self._store = store
        self._logs = folder / LOGS
        self._watch = watch
        self._told: set[str] = set()
        self._last_beat = 0.0

    def has_work(self) -> bool:
        self._save(self._master.handle(TimePassed(0)))
        return not self._master.done

    def conduct(self, pool: Pool, *, others_may_join: bool) -> None:
        master, last = self._master, time.monotonic()
        while not master.done:
            heard = pool.next_event(timeout_s=0.25)
            now = time.monotonic()
            for event in filter(None, (TimePassed(now - last), heard)):
                orders = master.handle(event)
                self._save(orders)  # first, so that no worker runs a job that the store lacks
                for order in orders:
                    self._carry_out(order, pool)
            last = now
            if self._watch:
                self._watch(master)
            if pool.failure:
                raise HpoError(pool.failure)
            if master.unable and not master.has_workers and not others_may_join:
                raise HpoError(f"No worker can run a job. {master.unable}")
        if master.agenda.failure:
            raise HpoError(master.agenda.failure)
        pool.finished = True

    def close(self, state: str) -> None:
        with self._store.transaction():
            self._store.note(**self._vitals() | {"state": state})

    def _save(self, orders: list[Order]) -> None:
        facts = [order for order in orders if isinstance(order, SaveJobs | SaveAttempt)]
        beat_due = time.monotonic() - self._last_beat > _HEARTBEAT_S
        if not (facts or beat_due):
            return
        with self._store.transaction():
            for fact in facts:
                if isinstance(fact, SaveAttempt):
                    attempt = StoredAttempt(**vars(fact), finished_s=self._master.elapsed_s)
                    self._store.add_attempt(attempt)
                else:
                    for job in fact.jobs:
                        self._store.add_job(job)
            self._store.note(elapsed_s=self._master.elapsed_s, agenda=self._master.agenda.memo)
            if beat_due:
                self._store.note(**self._vitals())
                self._last_beat = time.monotonic()

    def _vitals(self) -> dict[str, Any]:
        return {
            "state": "running",
            "master": {"host": socket.gethostname(), "pid": os.getpid(), "seen_at": time.time()},
            "workers": {name: asdict(state) for name, state in self._master.workers().items()},
        }

    def _carry_out(self, order: Order, pool: Pool) -> None:
        match order:
            case StartJob(worker, job, source):
                pool.start_job(worker, job, source)
            case StopJob(worker):
                pool.stop_job(worker)
            case Notice(text):
                self._tell_once(text, text)
            case SaveAttempt(job, worker, result):
                self._keep_log(order)
                if result.error:
                    what = "" if result.status == "ok" else f" ({result.status})"
                    who = f"The {job.purpose}" if job.is_reference else f"Trial {job.trial}"
                    self._tell_once(
                        error_kind(result.error), f"{who} on {worker}{what}: {result.error}"
                    )

    def _keep_log(self, attempt: SaveAttempt) -> None:
        result = attempt.result
        ending = " ".join(filter(None, [result.status, result.error]))
        text = f"{result.log}--- {attempt.worker}, {result.seconds:.1f} s: {ending}\n"
        try:
            self._logs.mkdir(exist_ok=True)
            with (self._logs / f"{attempt.job.name}.log").open("ab") as file:
                file.write(text.encode(errors="backslashreplace"))
        except OSError as error:
            self._tell_once("logs", f"A job's log could not be written: {error}")

    def _tell_once(self, cause: str, text: str) -> None:
        if cause not in self._told:
            self._told.add(cause)
            log.warning(text)
