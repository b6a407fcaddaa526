"""Spaces and configs as JSON, and back."""

import json
from typing import Any

import numpy as np
from ConfigSpace import (
    CategoricalHyperparameter,
    ConfigurationSpace,
    Constant,
    OrdinalHyperparameter,
)
from ConfigSpace.hyperparameters import Hyperparameter

from hpo.errors import InputError
from hpo.spaces.encoding import Config


def listed_values(parameter: Hyperparameter[Any, Any]) -> list[Any]:
    """Every value of a parameter that lists them, and none of a range."""
    if isinstance(parameter, CategoricalHyperparameter):
        return list(parameter.choices)
    if isinstance(parameter, OrdinalHyperparameter):
        return list(parameter.sequence)
    return [parameter.value] if isinstance(parameter, Constant) else []


def plain(value: Any) -> Any:
    """The value as it comes back from JSON."""
    return json.loads(json.dumps(value, default=_from_numpy))


def space_to_plain(space: ConfigurationSpace) -> dict[str, Any]:
    stored: dict[str, Any] = plain(space.to_serialized_dict())
    return stored


def space_from_plain(stored: dict[str, Any]) -> ConfigurationSpace:
    return ConfigurationSpace.from_serialized_dict(plain(stored))  # it consumes what it is given


def config_from_plain(space: ConfigurationSpace, stored: Config) -> Config:
    """Restores the choices that JSON alters, such as tuples."""
    return {
        name: next(each for each in listed_values(space[name]) if plain(each) == value)
        if isinstance(value, list | dict)
        else value
        for name, value in stored.items()
    }


def _from_numpy(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise InputError(
        f"The space holds {value!r}, which cannot be stored. "
        "Give it a name, and look the name up in the objective."
    )
