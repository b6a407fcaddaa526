"""The objective of `hpo check`."""

from dataclasses import dataclass, replace

from hpo.workers.job import FULL_DRAW, RunningJob
from hpo.workers.text import Scoring


@dataclass(frozen=True)
class Checking:
    """Scores a config as its study did or, on one draw, trained on all the other documents."""

    study: Scoring

    @property
    def full(self) -> Scoring:
        return replace(self.study, split="holdout")

    def __call__(self, job: RunningJob) -> float:
        return (self.full if job.draw == FULL_DRAW else self.study)(job)
