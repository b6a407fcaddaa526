"""Synthetic tasks: a mixed and conditional space, and first epochs that mislead."""

import math
import zlib

import numpy as np
from ConfigSpace import (
    Categorical,
    ConfigurationSpace,
    EqualsCondition,
    Float,
    InCondition,
    Integer,
)

from benchmarks.optimizers.simulation import Config, Curve, Task

EPOCHS = np.arange(1, 28)


def _noisy(config: Config, errors: np.ndarray, seconds: float = 1) -> Curve:
    """A config always draws the same noise: some for its whole run, and some for each epoch."""
    rng = np.random.default_rng(zlib.crc32(repr(sorted(map(str, config.values()))).encode()))
    noise = rng.normal(0, 0.002) + rng.normal(0, 0.002, len(EPOCHS))
    return Curve(errors + noise, np.full(len(EPOCHS), seconds))


def mixed() -> Task:
    """Each solver has its own best rate and its own parameters. Too high a rate diverges."""
    space = ConfigurationSpace()
    space.add(
        Categorical("solver", ["sgd", "adam", "rmsprop"]),
        Categorical("activation", ["relu", "tanh", "gelu", "sigmoid"]),
        Categorical("normalise", [False, True]),
        Float("rate", (1e-5, 1), log=True),
        Float("momentum", (0, 0.99)),
        Float("epsilon", (1e-10, 1e-2), log=True),
        Integer("layers", (1, 6)),
        Integer("units", (16, 1024), log=True),
        Float("dropout", (0, 0.8)),
    )
    space.add(
        EqualsCondition(space["momentum"], space["solver"], "sgd"),
        InCondition(space["epsilon"], space["solver"], ["adam", "rmsprop"]),
        EqualsCondition(space["dropout"], space["normalise"], False),
    )

    def curve(config: Config) -> Curve:
        best_rate, floor = {"sgd": (-1.3, 0), "adam": (-3, 0.012), "rmsprop": (-3.4, 0.02)}[
            config["solver"]
        ]
        excess = math.log10(config["rate"]) - best_rate
        if excess > 2:
            return Curve(np.full(len(EPOCHS), np.inf), np.ones(len(EPOCHS)))
        faults = (
            floor
            + {"relu": 0.006, "tanh": 0.025, "gelu": 0, "sigmoid": 0.08}[config["activation"]]
            + 0.03 * excess**2
            + 0.08 * (config.get("momentum", 0.85) - 0.85) ** 2
            + 0.001 * (math.log10(config.get("epsilon", 1e-7)) + 7) ** 2
            + 0.003 * (config["layers"] - 3 - config["normalise"]) ** 2
            + 0.003 * (math.log2(config["units"]) - 8) ** 2
            + (0.01 if config["normalise"] else 0.25 * (config["dropout"] - 0.3) ** 2)
        )
        final, pace = 0.1 + 0.8 * math.tanh(faults / 0.8), 0.7 * 10 ** (0.3 * min(excess, 0.5))
        errors = final + (0.9 - final) * (1 + pace * EPOCHS) ** -1.5
        return _noisy(config, errors, config["layers"] * config["units"] ** 0.5 / 30)

    return Task(space, len(EPOCHS), curve)


def misleading() -> Task:
    """High rates and weak regularisation lead at first, and are overtaken around epoch 5."""
    names = ["rate", "regularisation", "width", "warm_up", "batch", "idle"]
    early, late = np.array([[0.9, 0.1, 0.3, 0.1, 0.5], [0.3, 0.7, 0.7, 0.6, 0.4]])
    weights = np.array([0.5, 0.3, 0.15, 0.1, 0.1])

    def curve(config: Config) -> Curve:
        point = np.array([config[name] for name in names[:-1]])
        first, last = (weights @ (point - best) ** 2 for best in (early, late))
        grown = 1 / (1 + (5 / EPOCHS) ** 3)
        return _noisy(config, (1 - grown) * (0.55 + first) + grown * (0.1 + last))

    return Task(ConfigurationSpace(dict.fromkeys(names, (0.0, 1.0))), len(EPOCHS), curve)
