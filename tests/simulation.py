"""The real master's core on a simulated clock, with nodes that do as they are told."""

import heapq
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

from hpo.search.master import SaveAttempt, SaveJobs, StartJob, StopJob
from hpo.workers.events import CheckpointsHeld, JobEnded, NodeLeft, TimePassed, WorkerJoined
from hpo.workers.job import Point, Result


@dataclass
class Node:
    name: str
    workers: int
    connected: bool = True
    running: dict = field(default_factory=dict)  # by worker: (job, start, token)
    last: dict = field(default_factory=dict)  # by worker: JobEnded
    held: dict = field(default_factory=dict)


class Simulation:
    """`score(job)` and `seconds(job, start)` stand in for training."""

    def __init__(self, master, score, seconds=lambda job, start: job.budget - start):
        self.master, self.score, self.seconds = master, score, seconds
        self.now = 0.0
        self.nodes = {}
        self.jobs, self.attempts = [], []  # what a store would hold
        self.trained = Counter()  # budget, by job
        self._queue, self._tokens = [], count()

    @property
    def ended(self):
        return [attempt for attempt in self.attempts if attempt.final]

    @property
    def history(self):
        results = {attempt.job.name: attempt.result for attempt in self.ended}
        return [(job, results.get(job.name)) for job in self.jobs]

    def at(self, time, action, *arguments):
        heapq.heappush(self._queue, (time, next(self._tokens), action, arguments))

    def run(self):
        self.send(TimePassed(0))
        while not self.master.done:
            assert self._queue, "the study is stuck"
            left = self.master.agenda.limits.seconds - self.master.elapsed_s
            if self.master.has_workers and 0 < left < self._queue[0][0] - self.now:
                self.at(self.now + left + 1e-6, lambda: None)
            time, _, action, arguments = heapq.heappop(self._queue)
            passed, self.now = max(0, time - self.now), max(time, self.now)
            self.send(TimePassed(passed))
            action(*arguments)
        return self

    def add_node(self, name, workers):
        self.nodes[name] = Node(name, workers, connected=False)
        self.connect(name)

    def connect(self, name):
        node = self.nodes.get(name)
        if node is None or node.connected:
            return
        node.connected = True
        events = [CheckpointsHeld(name, dict(node.held))]
        for worker in (f"{name}/{index}" for index in range(node.workers)):
            job = node.running[worker][0].name if worker in node.running else None
            job = job or (node.last[worker].job if worker in node.last else None)
            events.append(WorkerJoined(worker, name, "cpu", job))
        for event in events + list(node.last.values()):
            self.send(event)

    def disconnect(self, name):
        if name in self.nodes and self.nodes[name].connected:
            self.nodes[name].connected = False
            self.send(NodeLeft(name))

    def destroy(self, name):
        self.disconnect(name)
        if node := self.nodes.pop(name, None):
            node.running.clear()

    def crash(self, worker):
        node = self.nodes.get(worker.partition("/")[0])
        if node and worker in node.running:
            self._end(node, worker, node.running[worker][2], "crashed")

    def send(self, event):
        for order in self.master.handle(event):
            if isinstance(order, SaveJobs):
                self.jobs += order.jobs
            elif isinstance(order, SaveAttempt):
                self.attempts.append(order)
            elif isinstance(order, StartJob):
                self._start(order)
            elif isinstance(order, StopJob):
                node = self.nodes[order.worker.partition("/")[0]]
                if order.worker in node.running:
                    token = node.running[order.worker][2]
                    self.at(self.now, self._end, node, order.worker, token, "interrupted")

    def _start(self, order):
        node, job = self.nodes[order.worker.partition("/")[0]], order.job
        assert node.connected and order.worker not in node.running
        start = (self.nodes[order.source] if order.source else node).held.get(job.run, 0)
        start = start if start <= job.budget else 0
        node.last.pop(order.worker, None)
        node.running[order.worker] = (job, start, token := next(self._tokens))
        self.at(self.now + self.seconds(job, start), self._end, node, order.worker, token, "ok")

    def _end(self, node, worker, token, status):
        if worker not in node.running or node.running[worker][2] != token:
            return
        job, start, _ = node.running.pop(worker)
        result, events = (
            Result(status=status, error="It crashed" if status == "crashed" else None),
            [],
        )
        if status == "ok":
            self.trained[job.name] += job.budget - start
            seconds, score = self.seconds(job, start), self.score(job)
            result = Result(status="failed", error="It raised", start=start)
            if score is not None:
                curve = (Point(job.budget, score, seconds),)
                result = Result(status="ok", score=score, start=start, seconds=seconds, curve=curve)
                node.held[job.run] = job.budget
                events.append(CheckpointsHeld(node.name, {job.run: job.budget}))
        events.append(JobEnded(worker, job.name, result))
        if result.is_final:
            node.last[worker] = events[-1]
        for event in events if node.connected else ():
            self.send(event)
