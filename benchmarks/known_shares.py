"""Functions whose shares of variance are known without any surrogate."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from ConfigSpace import (
    Categorical,
    ConfigurationSpace,
    EqualsCondition,
    Float,
    Integer,
    OrdinalHyperparameter,
)

Shares = dict[tuple[str, ...], float]


@dataclass(frozen=True)
class Problem:
    name: str
    space: ConfigurationSpace
    loss: Callable[[dict], float]
    shares: Shares  # those that the error is summed over; any other main share is 0
    noise: float = 0.0


def on_cube(name, dimensions, function, variances, total=None, noise=0.0) -> Problem:
    names = [f"x{axis}" for axis in range(dimensions)]
    total = total or sum(variances.values())
    return Problem(
        name,
        ConfigurationSpace(dict.fromkeys(names, (0.0, 1.0))),
        lambda config: function(np.array([config[name] for name in names])),
        {tuple(names[axis] for axis in axes): part / total for axes, part in variances.items()},
        noise,
    )


def ishigami() -> Problem:
    def function(point):
        x = (2 * point - 1) * np.pi
        return np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2

    parts = {(0,): (1 + np.pi**4 / 50) ** 2 / 2, (1,): 49 / 8, (2,): 0, (0, 2): np.pi**8 / 2812.5}
    return on_cube("Ishigami", 7, function, parts)


def sobol_g() -> Problem:
    damping = np.array([0, 1, 4.5, 9, 99, 99, 99, 99])

    def function(point):
        return np.prod((np.abs(4 * point - 2) + damping) / (1 + damping))

    variances = 1 / (3 * (1 + damping) ** 2)
    parts = {(axis,): variance for axis, variance in enumerate(variances)}
    parts[0, 1] = variances[0] * variances[1]
    return on_cube("Sobol's g", 8, function, parts, np.prod(1 + variances) - 1)


def noisy_cliff() -> Problem:
    parts = {(0,): 0.7 * 0.3, (1,): 1 / 12, (2,): 0.25 / 12}
    return on_cube("Cliff", 8, lambda x: (x[0] > 0.7) + x[1] + 0.5 * x[2], parts, noise=0.15)


def pure_noise() -> Problem:
    return on_cube("Pure noise", 8, lambda x: 0.0, {}, noise=1.0)


def mixed() -> Problem:
    """Its shares come from a full grid."""
    space = ConfigurationSpace({"solver": ["adam", "sgd"], "momentum": (0.0, 1.0)})
    space.add(Float("rate", (1e-4, 1), log=True), Integer("depth", (1, 4)))
    space.add(OrdinalHyperparameter("size", [16, 32, 64]), Categorical("unused", ["a", "b", "c"]))
    space.add(EqualsCondition(space["momentum"], space["solver"], "sgd"))

    def loss(config):
        solver = 1 + 3 * (0.7 - config["momentum"]) if config["solver"] == "sgd" else 0.5
        rate = np.log10(config["rate"]) + 2 + 0.3 * (config["depth"] - 2)
        return 0.6 * rate**2 + solver + 16 / config["size"]

    midpoints = (np.arange(60) + 0.5) / 60
    values = {"solver": ["adam", "sgd"], "momentum": midpoints, "rate": 10 ** (-4 * midpoints)}
    values |= {"depth": [1, 2, 3, 4], "size": [16, 32, 64]}
    table = np.array([loss(dict(zip(values, c, strict=True))) for c in product(*values.values())])
    table = table.reshape([len(levels) for levels in values.values()])

    def closed(*kept):
        others = tuple(axis for axis, name in enumerate(values) if name not in kept)
        return table.mean(axis=others).var() / table.var()

    shares = {(name,): closed(name) for name in values}
    for a, b in [("solver", "momentum"), ("rate", "depth")]:
        shares[a, b] = closed(a, b) - closed(a) - closed(b)
    return Problem("Mixed and conditional", space, loss, shares, noise=0.1)
