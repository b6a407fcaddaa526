"""The master's core: events in, orders out. It decides which worker runs which job."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import assert_never

from hpo.search.agenda import Agenda
from hpo.workers.events import (
    CheckpointsHeld,
    Event,
    JobEnded,
    JobProgressed,
    NodeLeaving,
    NodeLeft,
    Notice,
    TimePassed,
    WorkerJoined,
)
from hpo.workers.job import Job, Purpose, Result

# A job is set aside after this many attempts that got no further. When a node vanishes or is
# stopped, the job is seldom to blame, so that takes many more.
_MOST_TRIES = {"crashed": 3, "interrupted": 12}


@dataclass(frozen=True)
class SaveJobs:
    jobs: list[Job]


@dataclass(frozen=True)
class SaveAttempt:
    job: Job
    worker: str
    result: Result
    final: bool  # true once for each job


@dataclass(frozen=True)
class StartJob:
    worker: str
    job: Job
    source: str | None  # a node with a further checkpoint than the worker's own has


@dataclass(frozen=True)
class StopJob:
    worker: str


Order = SaveJobs | SaveAttempt | StartJob | StopJob | Notice


@dataclass
class WorkerState:
    node: str
    device: str
    job: str | None = None
    reached: float | None = None  # the budget that its job last reported
    available: bool = True
    present_s: float = 0.0
    busy_s: float = 0.0
    since_s: float = 0.0  # when the two were last brought up to date
    present: bool = True


class Master:
    def __init__(self, agenda: Agenda, unfinished: list[Job], elapsed_s: float = 0.0) -> None:
        self.agenda = agenda
        self.elapsed_s = elapsed_s  # while there were workers: queueing and downtime aside
        self.unable: str | None = None  # why the last worker to give up did so
        self._workers: dict[str, WorkerState] = {}  # those that have left too
        self._available: set[str] = set()
        self._idle: dict[str, None] = {}  # the longest idle first
        self._unfinished = {job.name: job for job in unfinished}
        self._waiting = dict(self._unfinished)
        self._running: dict[str, set[str]] = defaultdict(set)  # workers, by unfinished job
        self._held: dict[str, dict[str, float]] = defaultdict(dict)  # budgets, by run and node
        self._setbacks: dict[str, Counter[str]] = defaultdict(Counter)  # by job, then kind
        self._furthest: dict[str, float] = {}  # by run
        self._due: set[Purpose] = set()

    @property
    def done(self) -> bool:
        """Meaningful after the first event."""
        return not self._running and not self._next_waiting()

    @property
    def has_workers(self) -> bool:
        return bool(self._available or self._running)

    def workers(self) -> dict[str, WorkerState]:
        return {name: self._updated(name) for name in self._workers}

    def handle(self, event: Event) -> list[Order]:
        orders: list[Order] = []
        match event:
            case TimePassed(seconds):
                self.elapsed_s += seconds if self.has_workers else 0
            case WorkerJoined():
                orders += self._join(event)
            case NodeLeaving(node):
                for name in self._workers_of(node):
                    self._withdraw(name)
            case NodeLeft(node):
                orders += self._leave(node)
            case CheckpointsHeld(node, budgets):
                self._note_checkpoints(node, budgets)
            case JobProgressed(worker, job, budget):
                if worker in self._workers and self._workers[worker].job == job:
                    self._workers[worker].reached = budget
            case JobEnded():
                orders += self._end(event)
            case Notice():
                orders.append(event)
            case _:
                assert_never(event)
        return orders + self._stop_what_is_not_due() + self._assign()

    def _join(self, event: WorkerJoined) -> list[Order]:
        name = event.worker
        self._workers.setdefault(
            name, WorkerState(event.node, event.device, since_s=self.elapsed_s)
        )
        state = self._updated(name)
        state.present = state.available = True
        self._available.add(name)
        if event.job is None:
            self._idle[name] = None
            return []
        state.job = event.job
        if event.job not in self._unfinished:
            return [StopJob(name)]
        # It carried on while out of touch, so it is ahead of whoever was given its job meanwhile.
        self._waiting.pop(event.job, None)
        latecomers = sorted(self._running[event.job])
        self._running[event.job].add(name)
        is_due = self._unfinished[event.job].purpose in self._due
        return [StopJob(each) for each in (latecomers if is_due else [name])]

    def _leave(self, node: str) -> list[Order]:
        orders: list[Order] = []
        for holders in self._held.values():
            holders.pop(node, None)
        for name in self._workers_of(node):
            state = self._updated(name)
            # A node that said goodbye may still have been sent a job, which it never began.
            lost = Result(
                status="interrupted", error="Its node was lost" if state.available else None
            )
            self._withdraw(name)
            if state.job:
                orders += self._end(JobEnded(name, state.job, lost))
            state.present = False
        return orders

    def _end(self, event: JobEnded) -> list[Order]:
        name, result = event.worker, event.result
        orders: list[Order] = []
        if name in self._workers and self._workers[name].job == event.job:
            state = self._updated(name)
            state.job = state.reached = None
            if result.status == "unable":
                self._withdraw(name)
                self.unable = result.error
            if state.available:
                self._idle[name] = None
        if not (job := self._unfinished.get(event.job)):
            return orders  # a repeat, or the slower of two attempts
        others = self._running.pop(job.name, set()) - {name}
        was_told_to_stop = others or job.purpose not in self._due
        if result.status == "crashed" or (result.status == "interrupted" and not was_told_to_stop):
            result = self._count_setback(job, result)
        orders.append(SaveAttempt(job, name, result, result.is_final))
        if result.is_final:
            del self._unfinished[job.name]
            self._waiting.pop(job.name, None)
            self._setbacks.pop(job.name, None)
            self.agenda.record(job, result)
            return orders + [StopJob(each) for each in sorted(others)]
        if others:
            self._running[job.name] = others
        else:
            self._waiting[job.name] = job
        return orders

    def _count_setback(self, job: Job, result: Result) -> Result:
        self._setbacks[job.name][result.status] += 1
        if (count := self._setbacks[job.name][result.status]) < _MOST_TRIES[result.status]:
            return result
        cause = result.error or "Its worker was stopped each time"
        return replace(result, status="failed", error=f"Set aside after {count} tries: {cause}")

    def _note_checkpoints(self, node: str, budgets: dict[str, float]) -> None:
        for run, budget in budgets.items():
            self._held[run][node] = budget
            if budget > self._furthest.get(run, 0):
                self._furthest[run] = budget
                for name in [name for name in self._setbacks if self._unfinished[name].run == run]:
                    del self._setbacks[name]  # it is getting somewhere

    def _stop_what_is_not_due(self) -> list[Order]:
        due = self.agenda.due(self.elapsed_s, len(self._available))
        over, self._due = self._due - due, due
        jobs = (
            [job for job in self._running if self._unfinished[job].purpose in over] if over else []
        )
        return [StopJob(name) for job in jobs for name in sorted(self._running[job])]

    def _assign(self) -> list[Order]:
        orders: list[Order] = []
        # With no worker there, one job is still made: only then is it known that there is work.
        while self._due and (self._idle or self.done):
            if job := self._next_waiting():
                orders.append(self._start(self._waiting.pop(job.name)))
            elif jobs := self.agenda.next_jobs(self.elapsed_s):
                orders.append(SaveJobs(jobs))
                for job in jobs:
                    self._unfinished[job.name] = self._waiting[job.name] = job
            else:
                break
        return orders

    def _next_waiting(self) -> Job | None:
        return next((job for job in self._waiting.values() if job.purpose in self._due), None)

    def _start(self, job: Job) -> StartJob:
        held = {node: kept for node, kept in self._held[job.run].items() if kept <= job.budget}

        def head_start(worker: str) -> float:
            return held.get(self._workers[worker].node, 0)

        name = max(self._idle, key=head_start) if held else next(iter(self._idle))
        del self._idle[name]
        self._updated(name).job = job.name
        self._running[job.name].add(name)
        holder = max(held, key=held.__getitem__, default=None)
        return StartJob(name, job, holder if holder and held[holder] > head_start(name) else None)

    def _withdraw(self, name: str) -> None:
        self._workers[name].available = False
        self._available.discard(name)
        self._idle.pop(name, None)

    def _workers_of(self, node: str) -> list[str]:
        return [name for name, state in self._workers.items() if state.node == node]

    def _updated(self, name: str) -> WorkerState:
        state = self._workers[name]
        passed_s, state.since_s = self.elapsed_s - state.since_s, self.elapsed_s
        state.present_s += passed_s if state.present else 0
        state.busy_s += passed_s if state.job else 0
        return state


def restored_master(
    agenda: Agenda, jobs: list[Job], ended: list[tuple[Job, Result]], elapsed_s: float
) -> Master:
    """From the jobs in the order of creation, and those that ended in the order of ending."""
    unborn = iter(jobs)
    unfinished: dict[str, Job] = {}
    # Each job was created before it ended, and a promotion after the result that earned it.
    for job, result in ended:
        while job.name not in unfinished:
            agenda.adopt(created := next(unborn))
            unfinished[created.name] = created
        agenda.record(unfinished.pop(job.name), result)
    for created in unborn:
        agenda.adopt(created)
        unfinished[created.name] = created
    agenda.forgive()
    return Master(agenda, list(unfinished.values()), elapsed_s)
