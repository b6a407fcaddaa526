"""What a study may spend, and what a job costs of it."""

import math
from dataclasses import dataclass

from hpo.workers.job import Job, Result


@dataclass(frozen=True)
class Limits:
    budget: float = math.inf
    seconds: float = math.inf
    planned_budget: float = math.inf  # of a search that ends by itself, after its iterations

    def seconds_left(self, spent: float, elapsed_s: float) -> float:
        """Until the nearer limit, at the pace so far."""
        budget = min(self.budget, self.planned_budget)
        by_budget = (budget - spent) * elapsed_s / spent if spent and elapsed_s else math.inf
        return max(0, min(by_budget, self.seconds - elapsed_s))


def charge(job: Job, result: Result) -> float:
    """A job whose checkpoint was lost cost more than was planned."""
    return job.budget - min(job.start, job.start if result.start is None else result.start)
