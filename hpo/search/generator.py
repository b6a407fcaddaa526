"""hpbandster's config generator, made seeded, quiet and at home in any space."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
from ConfigSpace import CategoricalHyperparameter, ConfigurationSpace, OrdinalHyperparameter

from hpo.errors import missing_extra
from hpo.spaces import encoding
from hpo.spaces.encoding import Config
from hpo.workers.job import Job


class Generator:
    def __init__(self, space: ConfigurationSpace) -> None:
        try:
            from hpbandster.optimizers.config_generators.bohb import BOHB
        except ImportError as error:
            raise missing_extra('The optimizer "bohb"', "hpbandster", error) from error
        self._space = copy.deepcopy(space)  # seeding it must not touch the caller's
        # It logs a traceback for each forbidden proposal, which it then replaces.
        silent = logging.Logger("hpbandster", logging.CRITICAL)
        with self._seeded(0):
            self._bohb = BOHB(_outline(space), logger=silent)
        self._bohb.configspace = self._space

    def propose(self, budget: float, seed: int) -> tuple[Config, str]:
        """A config and its origin."""
        with self._seeded(seed):
            sample, facts = self._bohb.get_config(budget)
        config = encoding.decode(self._space, encoding.encode(self._space, [sample])[0])
        return config, "model" if facts["model_based_pick"] else "random"

    def learn(self, job: Job, loss: float) -> None:
        order = {"config": job.config, "budget": job.budget}
        ended = SimpleNamespace(kwargs=order, result={"loss": loss}, exception=None)
        with self._seeded(job.seed):  # it fills in inactive parameters at random
            self._bohb.new_result(ended)

    @contextmanager
    def _seeded(self, seed: int) -> Iterator[None]:
        """It draws from NumPy's global state, which the caller gets back as it was."""
        before = np.random.get_state()
        np.random.seed(seed)
        self._space.seed(seed + 1)
        try:
            # It calls deprecated methods, and divides by zero when good points share a choice.
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                yield
        finally:
            np.random.set_state(before)


def _outline(space: ConfigurationSpace) -> ConfigurationSpace:
    """The kind of each column, with ordinals as plain choices: the generator refuses them."""
    return ConfigurationSpace(
        {
            f"{column:06}": list(range(int(parameter.size)))
            if isinstance(parameter, CategoricalHyperparameter | OrdinalHyperparameter)
            else (0.0, 1.0)
            for column, parameter in enumerate(space.values())
        }
    )
