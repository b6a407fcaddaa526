"""What a study trains within its limits: the search, then its finalists and references."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from textwrap import indent
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from hpo.analysis.failures import Mishap, group_failures
from hpo.search.bohb import Bohb
from hpo.search.limits import Limits, charge
from hpo.search.optimizer import Optimizer
from hpo.search.winner import MOST_DRAWS, Standings
from hpo.workers.job import Job, Purpose, Result

_FINALS_SHARE = 0.2  # the most that the finalists may take of a limit
_REFERENCES_SHARE = 0.1  # and how much more, if references run beside them
_TIME_MARGIN = 1.15
_LATELY = 0.05  # of the time limit
# A study stops after this many failures in a row: before any success, and after one.
_FIRST_FAILURES, _LATER_FAILURES = 6, 30
_LOG_LINES = 12
_DIVERGENCE_WEIGHT = 0.25  # a wide range of learning rates makes some divergence normal


@dataclass(frozen=True)
class Reference:
    """What the winner is compared with. The objective knows its jobs by their purpose."""

    purpose: Literal["default", "baseline"]
    title: str  # as in "the best config beats the linear SVM"
    config: dict[str, Any]  # it need not lie in the space
    budget: float

    def job(self, draw: int, seed: int) -> Job:
        return Job(
            trial={"default": -1, "baseline": -2}[self.purpose],
            config=self.config,
            origin="reference",
            purpose=self.purpose,
            draw=draw,
            seed=seed,
            start=0,
            budget=self.budget,
        )


class _Round(NamedTuple):
    finalists: int
    references: Sequence[Reference]
    draws: int


class Agenda(Protocol):
    limits: Limits
    spent: float  # the budget of the jobs that have ended
    failure: str | None  # why there is no use in going on
    memo: dict[str, Any]  # stored with the jobs, and restored before them

    def due(self, elapsed_s: float, workers: int) -> set[Purpose]:
        """The kinds of job to run now. Others are stopped, and wait for a larger limit."""

    def next_jobs(self, elapsed_s: float) -> list[Job]:
        """There may be none until a running job ends."""

    def adopt(self, job: Job) -> None:
        """Counts a stored job as created."""

    def record(self, job: Job, result: Result) -> None:
        """Called once for each job."""

    def forgive(self) -> None:
        """Failures before a restart do not stop the study again: their cause may be mended."""


class StudyAgenda:
    def __init__(
        self,
        optimizer: Optimizer | Bohb,
        limits: Limits,
        *,
        sign: int,
        finalists: int,
        seed: int,
        references: Sequence[Reference] = (),
    ) -> None:
        self.limits = limits
        self.spent = 0.0
        self.failure: str | None = None
        self.standings = Standings(sign)
        # About the last round of finalists: the limits then, and how much of each was used up.
        self.memo: dict[str, Any] = {"rounds": 0, "limits": [0, 0], "used": [0, 0]}
        self.memo["workers"] = [1, 0.0]  # the most seen lately, and when
        self._optimizer = optimizer
        self._sign = sign
        self._finalists = finalists
        self._references = [r for r in references if finalists or r.purpose == "baseline"]
        self._share = _FINALS_SHARE + _REFERENCES_SHARE * bool(self._references)
        self._reference_jobs: set[str] = set()
        self._seed = seed
        self._promised = 0.0  # to jobs that have not ended
        self._searching = 0
        self.failures: list[Result] = []  # in a row

    def due(self, elapsed_s: float, workers: int) -> set[Purpose]:
        if self.failure or elapsed_s >= self.limits.seconds:
            return set()
        self._note_workers(elapsed_s, workers)
        searching = not self._closed and self._left_to_search(elapsed_s).seconds > 0
        finals: set[Purpose] = {"finalist", "default", "baseline"}
        return finals | {"search"} if searching else finals

    def next_jobs(self, elapsed_s: float) -> list[Job]:
        if self._closed:
            return []
        search = self._left_to_search(elapsed_s)
        if search.seconds > 0:
            if job := self._optimizer.ask_within(search.budget, search.seconds):
                self._promise(job)
                return [job]
            if self._searching:
                return []
        left, allowance = self._left(elapsed_s), self._allowance
        fitting = Limits(min(left.budget, allowance.budget), min(left.seconds, allowance.seconds))
        finals, cost = self._finals(fitting)
        jobs = [job for job in self._final_jobs(finals) if job.name not in self._reference_jobs]
        for job in jobs:
            self._promise(job)
        if jobs:
            limits = [self._whole_budget, self.limits.seconds]
            used = [self.spent + self._promised, elapsed_s + cost.seconds]
            self.memo |= {"rounds": self.memo["rounds"] + 1, "limits": limits, "used": used}
        return jobs

    def adopt(self, job: Job) -> None:
        if job.purpose == "search":
            self._optimizer.adopt(job)
        self._promise(job)

    def record(self, job: Job, result: Result) -> None:
        self._promised -= job.cost
        self.spent += charge(job, result)
        if job.purpose == "search":
            self._searching -= 1
            loss = None if result.score is None else self._sign * result.score
            curve = {point.budget: self._sign * point.score for point in result.curve}
            self._optimizer.tell(job, loss, result.seconds, curve)
            self.standings.add(job, result)
        if not job.is_reference:
            self._count_failures(result)

    def forgive(self) -> None:
        self.failures, self.failure = [], None

    @property
    def _whole_budget(self) -> float:
        """Of the search and its finalists together."""
        return min(self.limits.budget, self.limits.planned_budget / (1 - self._share))

    @property
    def _closed(self) -> bool:
        """Whether finalists were chosen, and no limit has grown since."""
        budget, seconds = self.memo["limits"]
        return bool(self._whole_budget <= budget and self.limits.seconds <= seconds)

    @property
    def _allowance(self) -> Limits:
        """The most that the next round of finalists may take."""
        budget, seconds = self.memo["used"]
        return Limits(
            self._share * (self._whole_budget - budget),
            self._share * (self.limits.seconds - seconds),
        )

    def _note_workers(self, elapsed_s: float, workers: int) -> None:
        """Workers that are briefly away must not make the finals look too slow to hold."""
        most, seen_s = self.memo["workers"]
        if workers >= most or (workers and elapsed_s - seen_s > _LATELY * self.limits.seconds):
            self.memo["workers"] = [workers, elapsed_s]

    def _left(self, elapsed_s: float) -> Limits:
        budget = self.limits.budget - self.spent - self._promised + 1e-9  # fractions round
        return Limits(budget, self.limits.seconds - elapsed_s)

    def _left_to_search(self, elapsed_s: float) -> Limits:
        left, (_, reserve) = self._left(elapsed_s), self._finals(self._allowance)
        return Limits(left.budget - reserve.budget, left.seconds - _TIME_MARGIN * reserve.seconds)

    def _promise(self, job: Job) -> None:
        self._promised += job.cost
        self._searching += job.purpose == "search"
        if job.is_reference:
            self._reference_jobs.add(job.name)

    def _finals(self, allowance: Limits) -> tuple[_Round, Limits]:
        """The largest round that fits, and its cost."""
        top, references = self._optimizer.budgets[-1], self._references
        slowest = 0.0  # seconds for each unit of budget
        if allowance.seconds < math.inf:
            leaders = self.standings.leaders(self._finalists)
            slowest = max(map(self._optimizer.seconds_per_budget, leaders), default=0)
        most_draws = MOST_DRAWS if self._finalists else 1
        rounds = [_Round(self._finalists, references, draws) for draws in range(most_draws, 0, -1)]
        rounds += [_Round(count, references, 1) for count in range(self._finalists - 1, 1, -1)]
        # A study too small for finalists still learns how its leader compares, if that is cheap.
        room = allowance.budget * _REFERENCES_SHARE / self._share
        cheap = [each for each in references if each.budget <= room]
        rounds += [_Round(0, cheap, 1), _Round(0, [r for r in cheap if r.budget < top], 1)]
        for each in rounds:
            budgets = ([top] * each.finalists + [r.budget for r in each.references]) * each.draws
            # Jobs go to the workers in waves, each as long as its longest job.
            waves = sorted(budgets, reverse=True)[:: self.memo["workers"][0]]
            cost = Limits(sum(budgets), sum(waves) * slowest)
            if cost.budget <= allowance.budget and cost.seconds <= allowance.seconds:
                return each, cost
        return _Round(0, (), 0), Limits(0, 0)

    def _final_jobs(self, finals: _Round) -> Iterator[Job]:
        top = self._optimizer.budgets[-1]
        leaders = [
            self.standings.ended[t][0] for t in self.standings.leaders(finals.finalists or 1)
        ]
        if not leaders:
            return
        if not finals.finalists:  # on the leader's own draw
            yield from (each.job(leaders[0].draw, leaders[0].seed) for each in finals.references)
            return
        first = 1 + MOST_DRAWS * self.memo["rounds"]
        # Draw by draw, so that a round that is cut short still compares like with like.
        for draw in range(first, first + finals.draws):
            seed = int(np.random.default_rng([self._seed, draw, 1]).integers(1 << 31))
            for job in leaders:
                yield replace(job, purpose="finalist", draw=draw, seed=seed, start=0, budget=top)
            yield from (each.job(draw, seed) for each in finals.references)

    def _count_failures(self, result: Result) -> None:
        self.failures = [] if result.status == "ok" else [*self.failures, result]
        weight = sum(
            _DIVERGENCE_WEIGHT if each.status == "diverged" else 1 for each in self.failures
        )
        if weight >= (_LATER_FAILURES if self.standings.ended else _FIRST_FAILURES):
            self.failure = f"{len(self.failures)} jobs in a row failed. {causes(self.failures)}"


def causes(results: Sequence[Result]) -> str:
    groups = group_failures(Mishap(0, result.error or result.status) for result in results)
    errors = "Their errors:" + "".join(f"\n  {each.count} x {each.cause}" for each in groups[:3])
    output = "\n".join(results[0].log.splitlines()[-_LOG_LINES:])
    return f"{errors}\nThe first one's output ends:\n{indent(output, '  | ')}" if output else errors


class FixedAgenda:
    """Jobs that are all known from the start."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.limits = Limits(budget=sum(job.cost for job in jobs))
        self.spent = 0.0
        self.failure: str | None = None
        self.memo: dict[str, Any] = {}
        self._jobs = jobs
        self._unborn = {job.name: job for job in jobs}

    def due(self, elapsed_s: float, workers: int) -> set[Purpose]:
        return {job.purpose for job in self._jobs}

    def next_jobs(self, elapsed_s: float) -> list[Job]:
        jobs, self._unborn = list(self._unborn.values()), {}
        return jobs

    def adopt(self, job: Job) -> None:
        self._unborn.pop(job.name, None)

    def record(self, job: Job, result: Result) -> None:
        self.spent += job.cost

    def forgive(self) -> None:
        """No failure stops the other jobs."""
