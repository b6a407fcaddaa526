"""Asynchronous BOHB: which trial to continue, or else which config to start."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ConfigSpace import ConfigurationSpace

from hpo.errors import InputError
from hpo.search.costs import Cost, Costs
from hpo.search.ladder import Ladder
from hpo.search.outlook import FAILURE, Curve, by_budget, mark_at
from hpo.search.proposals import Proposer
from hpo.search.rungs import rung_budgets
from hpo.spaces import encoding
from hpo.spaces.encoding import Config, Rows
from hpo.spaces.transfer import nearest_row
from hpo.workers.job import Job

_RANDOM_EVERY = 5
# Some random trials go far up whatever their results, to show whether the low rungs mislead:
# this many times the square root of the full trainings so far.
_WITNESSES = 0.8
# Trials that refine the best configs go as far. Their share of the budget grows by this much with
# each full training, up to the most.
_REFINING_GROWTH, _MOST_REFINING = 0.012, 0.4
# Proposals are divided by their cost, to a power that has halved after this many full trainings.
_THRIFTY_TRAININGS = 10


@dataclass
class _Trial:
    config: Config
    row: Rows
    origin: str
    seed: int
    losses: dict[float, float] = field(default_factory=dict)  # by budget
    seconds_per_budget: float = 0


class Optimizer:
    """Ask for jobs and tell their losses, in any order. It has no workers and writes no files."""

    _RUNGS_USED = slice(None)

    def __init__(
        self,
        space: ConfigurationSpace,
        min_budget: float,
        max_budget: float,
        *,
        eta: float = 3,
        seed: int = 0,
        warm_start: Sequence[Mapping[str, Any]] = (),
        cost: Cost | None = None,
    ) -> None:
        """The configs of `warm_start`, best first, are tried first, as near as the space allows.

        `cost(config)` says roughly how long a unit of budget takes, on any scale.
        """
        check_space(space)
        self.space = space
        self.budgets = rung_budgets(min_budget, max_budget, eta)[self._RUNGS_USED]
        self._share = 1 / (2 * eta)
        self._seed = seed
        rows = (nearest_row(space, config) for config in warm_start)
        self._warm_rows = [row for row in rows if row is not None]
        self._costs = Costs(space, cost, seed)
        self._trials: list[_Trial] = []
        self._tried: set[bytes] = set()
        self._running: dict[int, Job] = {}  # by trial
        self._ladder = Ladder(len(self.budgets))
        self._proposer = Proposer(space, len(self.budgets))
        self._asked_budget = 0.0
        self._random_trials = 0
        self._witnesses = 0
        self._refinements = 0

    def ask(self) -> Job:
        job = self.ask_within(math.inf, math.inf)
        assert job is not None
        return job

    def ask_within(self, budget_left: float, seconds_left: float) -> Job | None:
        """A job that fits the limits, if there is one."""
        job = self._promotion(budget_left, seconds_left)
        if job is None and self.budgets[0] <= budget_left:
            job = self._new_trial()
        if job is not None:
            self.adopt(job)
        return job

    def adopt(self, job: Job) -> None:
        """Counts a job as asked for. This and `tell` rebuild a study from its stored jobs."""
        if job.trial == len(self._trials):
            row = encoding.encode(self.space, [job.config])[0]
            self._trials.append(_Trial(dict(job.config), row, job.origin, job.seed))
            self._tried.add(encoding.key(row))
            self._random_trials += job.origin == "random"
            self._ladder.join(is_random=job.origin == "random", pass_to=self._grant_pass(job, row))
        else:
            self._ladder.promote(job.trial)
        self._running[job.trial] = job
        self._asked_budget += job.cost

    def tell(
        self, job: Job, loss: float | None, seconds: float | None = None, curve: Curve | None = None
    ) -> None:
        """Lower is better. None, NaN or an infinity marks a failure, which is never continued.

        `curve` has losses by budget, or lists one for each unit of budget, ending at `job.budget`.
        """
        asked = self._running.get(job.trial)
        if asked is None or asked.name != job.name:
            raise InputError(f"The job {job.name} was told already, or is another optimiser's.")
        trial, ladder = self._trials[job.trial], self._ladder
        mark = FAILURE
        if loss is not None and math.isfinite(loss):
            trial.losses |= by_budget(curve, job.budget) | {job.budget: float(loss)}
            can_go_on = job.budget < self.budgets[-1]
            mark = mark_at(trial.losses if can_go_on else {job.budget: float(loss)}, job.budget)
        trial.seconds_per_budget = (seconds or 0) / job.cost
        del self._running[job.trial]
        ladder.record(job.trial, mark)
        self._proposer.add(trial.row, job.trial, ladder.rung_of(job.trial), mark)

    def seconds_per_budget(self, trial: int) -> float:
        return self._trials[trial].seconds_per_budget

    @property
    def _trainings(self) -> float:
        """The budget asked for so far, in full trainings."""
        return self._asked_budget / self.budgets[-1]

    def _promotion(self, budget_left: float, seconds_left: float) -> Job | None:
        # Near the limit a new trial could not reach the top, so the leaders are finished instead.
        ending = budget_left < self.budgets[-1] + self.budgets[0]
        for number in self._ladder.leaders() if ending else self._ladder.due(self._share):
            trial, rung = self._trials[number], self._ladder.rung_of(number)
            start, budget = self.budgets[rung : rung + 2]
            cost = budget - start
            if cost <= budget_left and cost * trial.seconds_per_budget <= seconds_left:
                return Job(
                    trial=number,
                    config=dict(trial.config),
                    start=start,
                    budget=budget,
                    seed=trial.seed,
                    origin=trial.origin,
                )
        return None

    def _new_trial(self) -> Job:
        number = len(self._trials)
        rng = np.random.default_rng([self._seed, number])
        seed = int(rng.integers(1 << 31))
        origin, row = self._choose(number, rng)
        config = encoding.decode(self.space, row)
        return Job(
            trial=number, config=config, start=0, budget=self.budgets[0], seed=seed, origin=origin
        )

    def _choose(self, number: int, rng: np.random.Generator) -> tuple[str, Rows]:
        for row in self._warm_rows if number < len(self._warm_rows) else ():
            if encoding.key(row) not in self._tried:
                return "imported", row
        if self._uses_model(number):
            return "model", self._propose(rng)
        following = self._costs.opening[self._random_trials :][:1]
        rows = [*following, *encoding.sample(self.space, 32, rng)]
        untried = (row for row in rows if encoding.key(row) not in self._tried)
        return "random", next(untried, rows[0])

    def _propose(self, rng: np.random.Generator) -> Rows:
        ladder, thrift = self._ladder, 1 / (1 + self._trainings / _THRIFTY_TRAININGS)
        return self._proposer.propose(
            [(self._trials[trial].row, trial, ladder.rung_of(trial)) for trial in self._running],
            self._tried,
            rng,
            refining=self._is_time_to_refine(),
            by_outlook=not ladder.base,
            price=lambda rows: self._costs.of(rows) ** thrift,
        )

    def _uses_model(self, trial: int) -> bool:
        """Two results for each parameter come first, or fewer if they cost two full trainings."""
        base, parameters = self._ladder.base, len(self.space)
        affordable = 2 * self.budgets[-1] / self.budgets[base]
        enough = max(parameters + 2, min(2 * parameters, affordable))
        enough += len(self._warm_rows)  # they are too alike to show the space
        return trial % _RANDOM_EVERY != 0 and self._ladder.successes(base) >= enough

    def _is_time_to_refine(self) -> bool:
        share = min(_MOST_REFINING, _REFINING_GROWTH * self._trainings)
        cost = (self._refinements + 1) * self.budgets[self._ladder.witness_rung]
        return cost <= share * self._asked_budget

    def _grant_pass(self, job: Job, row: Rows) -> int:
        """The rung that a new trial reaches whatever its results are."""
        if job.origin == "imported" and job.trial == 0:  # an earlier study's winner
            return len(self.budgets) - 1
        if job.origin == "model" and self._is_time_to_refine():
            self._refinements += 1
            return self._ladder.witness_rung
        wanted = _WITNESSES * math.sqrt(self._trainings)
        if job.origin == "random" and self._witnesses + 0.3 < wanted and self._costs.is_modest(row):
            self._witnesses += 1
            return self._ladder.witness_rung
        return 0


class RandomSearch(Optimizer):
    """Trains random configs to the full budget."""

    _RUNGS_USED = slice(-1, None)

    def _uses_model(self, trial: int) -> bool:
        return False


OPTIMIZERS = {"async-bohb": Optimizer, "random": RandomSearch}


def check_space(space: ConfigurationSpace) -> None:
    if not isinstance(space, ConfigurationSpace):
        raise InputError(
            f"The space is a {type(space).__name__}. Pass a ConfigSpace.ConfigurationSpace, "
            'such as ConfigurationSpace({"dropout": (0.0, 0.5)}).'
        )
    if not len(space):
        raise InputError("The space has no parameter to search. Give at least one a range.")
