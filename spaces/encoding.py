"""Configs as rows of numbers, for the optimiser's and fANOVA's models.

A row has a column for each parameter, in the space's order, in ConfigSpace's own encoding:
ranges run from 0 to 1 (log scales as logs), choices are indices, and inactive is NaN.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ConfigSpace import CategoricalHyperparameter, ConfigurationSpace
from ConfigSpace.hyperparameters import FloatHyperparameter, Hyperparameter, IntegerHyperparameter
from numpy.typing import NDArray

from hpo.errors import InputError

Config = dict[str, Any]
Rows = NDArray[np.float64]


def encode(space: ConfigurationSpace, configs: Sequence[Mapping[str, Any]]) -> Rows:
    """A parameter that a config leaves out is inactive."""
    rows = np.full((len(configs), len(space)), np.nan)
    for column, (name, parameter) in enumerate(space.items()):
        active = [index for index, config in enumerate(configs) if name in config]
        values = [configs[index][name] for index in active]
        if hasattr(parameter, "lower") and values:
            rows[active, column] = parameter.to_vector(np.array(values, dtype=float))
        else:
            rows[active, column] = [entry_of(parameter, value) for value in values]
    return rows


def entry_of(parameter: Hyperparameter[Any, Any], value: Any) -> float:
    if isinstance(parameter, CategoricalHyperparameter):
        # ConfigSpace's own look-up fails where a number stands beside a tuple.
        return parameter.choices.index(value.item() if isinstance(value, np.generic) else value)
    return float(parameter.to_vector(value))


def decode(space: ConfigurationSpace, row: Rows) -> Config:
    """The active parameters, as Python's own numbers and strings."""
    return decode_all(space, row[None])[0]


def decode_all(space: ConfigurationSpace, rows: Rows) -> list[Config]:
    configs: list[Config] = [{} for _ in rows]
    for (name, parameter), column in zip(space.items(), rows.T, strict=True):
        active = np.flatnonzero(~np.isnan(column))
        for index, value in zip(active, _values(parameter, column[active]), strict=True):
            configs[index][name] = value.item() if isinstance(value, np.generic) else value
    return configs


def _values(parameter: Hyperparameter[Any, Any], entries: Rows) -> list[Any]:
    if not hasattr(parameter, "lower"):
        return [parameter.to_value(entry) for entry in entries]
    values: list[Any] = parameter.to_value(entries).tolist()
    if isinstance(parameter, FloatHyperparameter):  # 0.45, and not 0.44999999999999996
        return [min(max(float(f"{v:.12g}"), parameter.lower), parameter.upper) for v in values]
    return values


def sample(space: ConfigurationSpace, count: int, rng: np.random.Generator) -> Rows:
    """Up to `count` allowed rows, and at least one, drawn from the space's own distributions."""
    for _ in range(1000):
        if len(rows := allowed(space, sample_unconstrained(space, count, rng))):
            return rows
    raise InputError("The space forbids nearly every config. Loosen its forbidden clauses.")


def sample_unconstrained(space: ConfigurationSpace, count: int, rng: np.random.Generator) -> Rows:
    """Rows with a value for every parameter, whatever the conditions say."""
    state = np.random.RandomState(rng.bit_generator)
    columns = [parameter.sample_vector(count, seed=state) for parameter in space.values()]
    return np.stack(columns, axis=1).astype(float)


def deactivate(space: ConfigurationSpace, rows: Rows) -> Rows:
    """Blanks each entry whose condition its row does not meet."""
    columns = rows.T.copy()
    for name in space:  # parents come before their children
        for condition in space.parent_conditions_of[name]:
            columns[space.index_of[name], ~condition.satisfied_by_vector_array(columns)] = np.nan
    return columns.T


def allowed(space: ConfigurationSpace, rows: Rows) -> Rows:
    """Applies the conditions, and drops the forbidden rows."""
    rows = deactivate(space, rows)
    for clause in space.forbidden_clauses:
        rows = rows[~clause.is_forbidden_vector_array(rows.T)]
    return rows


def snap(space: ConfigurationSpace, rows: Rows) -> Rows:
    """Moves the entries of integer ranges to the nearest whole value."""
    rows = rows.copy()
    for column, parameter in enumerate(space.values()):
        if isinstance(parameter, IntegerHyperparameter):
            rows[:, column] = parameter.to_vector(parameter.to_value(rows[:, column]))
    return rows


def key(row: Rows) -> bytes:
    """Equal for the rows of one config."""
    return row.astype(np.float32).tobytes()
