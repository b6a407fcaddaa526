"""What any job of a study would take, from the few that a dry run timed."""

import math

import numpy as np
from numpy.typing import NDArray

from hpo.searching import Search
from hpo.spaces.encoding import Config
from hpo.spaces.stored import listed_values
from hpo.workers.job import Job
from hpo.workers.timing import Timings

_RIDGE = 0.1


class JobCosts:
    """Each cost as a product of powers of a config's numbers, fitted to the configs timed."""

    def __init__(self, search: Search, timed: list[tuple[Job, Timings]]) -> None:
        self._space, self._cost = search.space, search.cost
        self.loading_s = max(each.loading_s for _, each in timed)
        measured = np.array([(t.trial_s, t.job_s, t.epoch_s, t.checkpoint_bytes) for _, t in timed])
        in_space = np.array([not job.is_reference for job, _ in timed])
        self._default = measured[~in_space if not in_space.all() else in_space].mean(axis=0)
        features = np.array([self._features(job.config) for job, _ in timed])[in_space]
        logs = np.log(measured[in_space] + 1e-6)
        self._centre, self._level = features.mean(axis=0), logs.mean(axis=0)
        features -= self._centre
        gram = features.T @ features + _RIDGE * np.eye(features.shape[1])
        self._powers = np.linalg.solve(gram, features.T @ (logs - self._level))
        # A fit of logarithms gives medians, and a study takes the sum.
        fitted = np.exp(self._level + features @ self._powers)
        self._level += np.log(np.exp(logs).sum(axis=0) / fitted.sum(axis=0))

    def of(self, job: Job) -> NDArray[np.float64]:
        """Seconds for a trial, a job and an epoch, and a checkpoint's bytes."""
        if job.is_reference:  # a baseline's one fit is taken for one epoch of the default
            return np.asarray(self._default)
        powers = (self._features(job.config) - self._centre) @ self._powers
        return np.asarray(np.exp(self._level + powers))

    def seconds(self, job: Job) -> float:
        trial_s, job_s, epoch_s, _ = self.of(job)
        return float(trial_s * (not job.start) + job_s + job.cost * epoch_s)

    def _features(self, config: Config) -> NDArray[np.float64]:
        features = [math.log(self._cost(config))] if self._cost else []
        for name, parameter in self._space.items():
            value, choices = config.get(name), listed_values(parameter)
            if any(isinstance(each, str) for each in choices):
                features += [value == each for each in choices]
            else:  # rates and shares cost nothing, unless they are switched off
                features.append(math.log(value) if type(value) is int and value else not value)
        return np.array(features, dtype=float)
