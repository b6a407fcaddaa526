"""A config from another study, as one of this space."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from ConfigSpace import ConfigurationSpace
from ConfigSpace.hyperparameters import Hyperparameter

from hpo.spaces import encoding
from hpo.spaces.encoding import Rows
from hpo.spaces.stored import listed_values, plain


def nearest_row(space: ConfigurationSpace, config: Mapping[str, Any]) -> Rows | None:
    """What it lacks takes the space's default. None if the space forbids the result."""
    values = {name: _nearest(each, config.get(name)) for name, each in space.items()}
    rows = encoding.allowed(space, encoding.snap(space, encoding.encode(space, [values])))
    return np.asarray(rows[0]) if len(rows) else None


def _nearest(parameter: Hyperparameter[Any, Any], value: Any) -> Any:
    choices = listed_values(parameter)
    for each in choices:
        if plain(each) == plain(value):
            return each
    if isinstance(value, Real) and np.isfinite(number := float(value)):
        if not choices:
            return np.clip(number, parameter.lower, parameter.upper)  # type: ignore[attr-defined]
        if all(isinstance(each, Real) for each in choices):
            return min(choices, key=lambda each: abs(each - number))
    return parameter.default_value
