"""A space for configs that came without one."""

import json
import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from statistics import median
from typing import Any

from ConfigSpace import Categorical, ConfigurationSpace, Constant, Float, InCondition, Integer
from ConfigSpace.hyperparameters import Hyperparameter

from hpo.errors import InputError
from hpo.importing.history import ImportedTrial
from hpo.spaces.stored import listed_values

_LEAST_DRAWN = 5
_LEAST_LOG_RATIO = 10
_LEAST_LOG_END = 1e-12  # ConfigSpace rounds a much smaller end to 0
_MOST_PARENT_VALUES = 12  # a parameter with more could explain any gaps by chance


def infer_space(entries: Sequence[ImportedTrial]) -> ConfigurationSpace:
    """It spans the values seen. A parameter with gaps is conditional on one that explains them."""
    columns: dict[str, list[Any]] = {}
    for entry in entries:
        for name, value in entry.config.items():
            columns.setdefault(name, []).append(value)
    if not columns:
        raise InputError(f"{entries[0].place}: there is no parameter. Add at least one.")
    space = ConfigurationSpace()
    drawn = [entry.config for entry in entries if entry.origin == "random"]
    for name, values in columns.items():
        space.add(_parameter(name, values, [each[name] for each in drawn if name in each]))
    for name, values in columns.items():
        if len(values) < len(entries):
            wider = [each for each in columns if len(columns[each]) > len(values)]
            space.add(_condition(space, name, wider, entries))
    return space


def describe_inferred(space: ConfigurationSpace) -> str:
    """Names each kind, so that a stray column, or a typo in a column of numbers, shows."""
    kinds = (
        f"{name} (one of {len(listed_values(each))})" if listed_values(each) else f"{name} (range)"
        for name, each in space.items()
    )
    return (
        f"The space was inferred from the configs: {', '.join(kinds)}. Its ranges, scales and "
        "conditions are guesses, and importance depends on them. Pass the real one with --space."
    )


def _parameter(name: str, values: list[Any], drawn: list[Any]) -> Hyperparameter[Any, Any]:
    """The values `drawn` at random show the scale best: an optimiser's crowd around its best."""
    distinct = _distinct(values)
    if len(distinct) == 1:
        return Constant(name, distinct[0])
    if not all(type(each) in (int, float) and math.isfinite(each) for each in values):
        return Categorical(name, distinct)
    low, high = min(values), max(values)
    middle = median(drawn if len(drawn) >= _LEAST_DRAWN else values)
    # Values that were drawn on a log scale centre on the geometric mean of their ends.
    is_wide = _LEAST_LOG_END <= low <= high / _LEAST_LOG_RATIO
    log = is_wide and middle < (math.sqrt(low * high) + (low + high) / 2) / 2
    if all(isinstance(each, int) for each in values):
        return Integer(name, (low, high), log=log)
    # ConfigSpace rounds the ends, which could shut out the very values that they came from.
    return Float(name, (_rounded(low, ROUND_FLOOR), _rounded(high, ROUND_CEILING)), log=log)


def _rounded(number: float, way: str) -> float:
    return float(Context(prec=3, rounding=way).create_decimal(repr(number)))


def _condition(
    space: ConfigurationSpace, child: str, parents: list[str], entries: Sequence[ImportedTrial]
) -> InCondition:
    present = [entry.config for entry in entries if child in entry.config]
    absent = [entry for entry in entries if child not in entry.config]
    for parent in sorted(parents, key=lambda name: space[name].size):
        if space[parent].size > _MOST_PARENT_VALUES:
            continue
        if all(parent in config for config in present):
            values = _distinct([config[parent] for config in present])
            if not any(parent in each.config and each.config[parent] in values for each in absent):
                return InCondition(space[child], space[parent], values)
    raise InputError(
        f"{absent[0].place}: {child!r} has no value, and no other parameter tells when it has "
        "one. Fill it in, or pass the space with --space."
    )


def _distinct(values: list[Any]) -> list[Any]:
    """Lists are values too, and cannot be hashed."""
    return list({json.dumps(each): each for each in values}.values())
