"""Asynchronous BOHB: which trial to continue, or else which config to start."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from ConfigSpace import ConfigurationSpace

from hpo.errors import InputError
from hpo.search.proposals import Proposer
from hpo.search.rungs import Contest, rung_budgets
from hpo.spaces import encoding
from hpo.spaces.encoding import Config, Rows
from hpo.workers.job import Job

# On these lowest rungs random trials compete only with each other. Some then rise whatever the
# model believes, which corrects it and gives fANOVA unbiased results.
_SEPARATE_RUNGS = 2


@dataclass
class _Trial:
    config: Config
    row: Rows
    origin: str
    seed: int
    budget: float = 0  # of its last result
    loss: float = math.inf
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
    ) -> None:
        check_space(space)
        self.space = space
        self.budgets = rung_budgets(min_budget, max_budget, eta)[self._RUNGS_USED]
        self._eta = eta
        self._seed = seed
        self._trials: list[_Trial] = []
        self._tried: set[bytes] = set()
        self._running: dict[int, Job] = {}  # by trial
        self._contests: dict[tuple[float, str], Contest] = defaultdict(Contest)
        self._proposer = Proposer(space)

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
        else:
            trial = self._trials[job.trial]
            self._contest(trial).promote(trial.loss, job.trial)
        self._running[job.trial] = job

    def tell(
        self,
        job: Job,
        loss: float | None,
        seconds: float | None = None,
        curve: Sequence[float] | None = None,
    ) -> None:
        """Lower is better. None, NaN or an infinity marks a failure, which is never continued."""
        asked = self._running.get(job.trial)
        if asked is None or asked.name != job.name:
            raise InputError(f"The job {job.name} was told already, or is another optimiser's.")
        trial = self._trials[job.trial]
        trial.loss = float(loss) if loss is not None and math.isfinite(loss) else math.inf
        trial.budget = job.budget
        trial.seconds_per_budget = (seconds or 0) / job.cost
        del self._running[job.trial]
        self._contest(trial).enter(trial.loss, job.trial)
        self._proposer.add(trial.row, self._height(job.budget), trial.loss)

    def seconds_per_budget(self, trial: int) -> float:
        return self._trials[trial].seconds_per_budget

    def _promotion(self, budget_left: float, seconds_left: float) -> Job | None:
        # Near the limit a new trial could not reach the top, so the leaders are finished instead.
        ending = budget_left < self.budgets[-1] + self.budgets[0]
        for rung in reversed(range(len(self.budgets) - 1)):
            start, budget = self.budgets[rung : rung + 2]
            contests = (self._contests[start, group] for group in ("all", "random", "model"))
            best = (each.best_waiting(1 if ending else 1 / self._eta) for each in contests)
            for _, number in sorted(filter(None, best)):
                trial, cost = self._trials[number], budget - start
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
        if self._uses_model(number):
            pending = [self._trials[trial].row for trial in self._running]
            origin, row = "model", self._proposer.propose(pending, self._tried, rng)
        else:
            rows = encoding.sample(self.space, 32, rng)
            untried = (row for row in rows if encoding.key(row) not in self._tried)
            origin, row = "random", next(untried, rows[0])
        config = encoding.decode(self.space, row)
        return Job(
            trial=number, config=config, start=0, budget=self.budgets[0], seed=seed, origin=origin
        )

    def _uses_model(self, trial: int) -> bool:
        return trial % 2 == 1 and self._proposer.ready

    def _contest(self, trial: _Trial) -> Contest:
        separate = self.budgets.index(trial.budget) < _SEPARATE_RUNGS
        return self._contests[trial.budget, trial.origin if separate else "all"]

    def _height(self, budget: float) -> float:
        return self.budgets.index(budget) / max(1, len(self.budgets) - 1)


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
