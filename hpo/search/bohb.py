"""BOHB as published (Falkner, Klein and Hutter, 2018): synchronous brackets, a density model."""

import math
from dataclasses import dataclass, replace

import numpy as np
from ConfigSpace import ConfigurationSpace

from hpo.search.brackets import Bracket, open_bracket
from hpo.search.generator import Generator
from hpo.search.optimizer import check_space
from hpo.search.outlook import Curve
from hpo.search.rungs import rung_budgets
from hpo.workers.job import Job


@dataclass
class _Trial:
    job: Job  # its latest
    bracket: Bracket
    seconds_per_budget: float = 0


class Bohb:
    """Brackets fill in order, so a trial's number tells its bracket and the store need not."""

    def __init__(
        self,
        space: ConfigurationSpace,
        min_budget: float,
        max_budget: float,
        *,
        eta: float,
        seed: int,
        iterations: int | None = None,
        resampled: bool = False,
    ) -> None:
        check_space(space)
        self.budgets = rung_budgets(min_budget, max_budget, eta)
        self._eta = eta
        self._seed = seed
        self._iterations = iterations
        self._resampled = resampled
        self._generator = Generator(space)
        self._trials: list[_Trial] = []
        self._brackets = [self._open(0)]  # the last always has room

    @property
    def planned_budget(self) -> float:
        if self._iterations is None:
            return math.inf
        return sum(self._open(iteration).cost for iteration in range(self._iterations))

    def ask_within(self, budget_left: float, seconds_left: float) -> Job | None:
        """From the oldest bracket that has a job. One that waits for results holds up no other."""
        for bracket in self._brackets[: self._iterations]:
            job = self._promotion(bracket, budget_left, seconds_left)
            if job is None and not bracket.is_full and bracket.budgets[0] <= budget_left:
                job = self._new_trial(bracket)
            if job is not None:
                self.adopt(job)
                return job
        return None

    def adopt(self, job: Job) -> None:
        if job.trial == len(self._trials):
            self._trials.append(_Trial(job, self._brackets[-1]))
        trial = self._trials[job.trial]
        trial.job = job
        trial.bracket.start(job.trial)
        if self._brackets[-1].is_full:
            self._brackets.append(self._open(len(self._brackets)))

    def tell(
        self, job: Job, loss: float | None, seconds: float | None = None, curve: Curve | None = None
    ) -> None:
        """As published, it makes no use of curves."""
        loss = loss if loss is not None and math.isfinite(loss) else math.inf
        trial = self._trials[job.trial]
        trial.seconds_per_budget = (seconds or 0) / job.cost
        trial.bracket.end(job.trial, loss)
        self._generator.learn(job, loss)

    def seconds_per_budget(self, trial: int) -> float:
        return self._trials[trial].seconds_per_budget

    def _open(self, iteration: int) -> Bracket:
        return open_bracket(iteration, self.budgets, self._eta)

    def _promotion(self, bracket: Bracket, budget_left: float, seconds_left: float) -> Job | None:
        for trial in (self._trials[number] for number in bracket.promoted):
            job = replace(trial.job, start=trial.job.budget, budget=bracket.budgets[bracket.rung])
            if job.cost <= budget_left and job.cost * trial.seconds_per_budget <= seconds_left:
                return job
        return None

    def _new_trial(self, bracket: Bracket) -> Job:
        number, budget = len(self._trials), bracket.budgets[0]
        rng = np.random.default_rng([self._seed, number])
        seed, proposal_seed = rng.integers(1 << 31, size=2).tolist()
        config, origin = self._generator.propose(budget, proposal_seed)
        # The finalists' draws count up from 1, so these count down and never meet them.
        draw = -bracket.iteration if self._resampled else 0
        return Job(
            trial=number, config=config, start=0, budget=budget, seed=seed, origin=origin, draw=draw
        )
