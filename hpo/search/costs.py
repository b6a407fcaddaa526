"""What configs cost by their shape. Measured times would make a study unrepeatable."""

import math
from collections.abc import Callable, Sequence
from numbers import Real

import numpy as np
from ConfigSpace import ConfigurationSpace

from hpo.errors import InputError
from hpo.search.gaussian_process import Floats
from hpo.spaces import encoding
from hpo.spaces.encoding import Config, Rows

Cost = Callable[[Config], float]

_OPENING_PER_PARAMETER = 3


class Costs:
    """Without a `cost` function, all configs cost the same."""

    def __init__(self, space: ConfigurationSpace, cost: Cost | None, seed: int) -> None:
        if cost is not None and not callable(cost):
            raise InputError(f"cost is {cost!r:.60}. Pass a function that takes a config.")
        self._space, self._cost = space, cost
        # The first random trials, cheapest first. Once all have run they are a fair sample.
        self.opening: Sequence[Rows] = []
        self._usual = 1.0
        if cost:
            rng = np.random.default_rng(seed)
            rows = encoding.sample(space, _OPENING_PER_PARAMETER * len(space), rng)
            costs = self.of(rows)
            self.opening = list(rows[np.argsort(costs, kind="stable")])
            self._usual = float(np.median(costs))

    def of(self, rows: Rows) -> Floats:
        if self._cost is None:
            return np.ones(len(rows))
        configs = encoding.decode_all(self._space, rows)
        costs = [self._cost(config) for config in configs]
        for config, cost in zip(configs, costs, strict=True):
            if not (isinstance(cost, Real) and 0 < float(cost) < math.inf):
                raise InputError(f"cost gave {cost!r:.60} for {config}. Return a positive number.")
        return np.array(costs, dtype=float)

    def is_modest(self, row: Rows) -> bool:
        return bool(self.of(row[None])[0] <= self._usual)
