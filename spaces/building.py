"""A model's parameters and a study file's overrides, as one ConfigSpace object."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from ConfigSpace import (
    Categorical,
    ConfigurationSpace,
    Float,
    GreaterThanCondition,
    InCondition,
    Integer,
    OrdinalHyperparameter,
)
from ConfigSpace.hyperparameters import Hyperparameter

from hpo.errors import InputError, suggest
from hpo.spaces.encoding import Config
from hpo.spaces.parameters import Choices, Parameter, Parameters, Range, Value
from hpo.spaces.stored import listed_values

Setting = Range | Choices | Value


@dataclass(frozen=True)
class ModelSpace:
    searched: ConfigurationSpace
    fixed: Config
    defaults: Config  # they stand in for inactive parameters

    def complete(self, config: Config) -> Config:
        return self.defaults | self.fixed | config

    def extremes(self, name: str) -> list[Any]:
        """A parameter's listed values, or the ends of its range."""
        if name in self.searched:
            return _extremes(self.searched[name])
        return [self.complete({})[name]]


def build_space(
    parameters: Parameters, overrides: Mapping[str, Any], base: ConfigurationSpace | None = None
) -> ModelSpace:
    """Searches `base` if there is one, and otherwise the parameters' own ranges."""
    space = base if base is not None else ConfigurationSpace()
    for name in [*space, *overrides]:
        _check_name(name, parameters)
    for name, searched in space.items():
        if name in overrides:
            raise InputError(f"parameters.{name} is also in the space's file. Set it in one place.")
        for value in _extremes(searched):
            parameters[name].checked(f"{name} in the space's file", value)
    fixed: Config = {}
    for name, parameter in parameters.items():  # a parameter comes after the one it needs
        if name in space:
            continue
        setting: Setting = (
            parameter.search if base is None and parameter.search else parameter.default
        )
        if name in overrides:
            setting = _read_override(f"parameters.{name}", overrides[name], parameter)
        if parameter.needs in fixed and not fixed[parameter.needs]:
            continue
        if isinstance(setting, Range | Choices):
            space.add(_hyperparameter(name, setting, parameter))
            if parameter.needs and parameter.needs in space:
                _activate_above_zero(space, space[name], space[parameter.needs])
        else:
            fixed[name] = setting
    return ModelSpace(space, fixed, {name: each.default for name, each in parameters.items()})


def fixed_config(parameters: Parameters, values: Mapping[str, Any]) -> Config:
    """A whole config from the given values and the defaults."""
    space = build_space(parameters, values, ConfigurationSpace())
    for name in space.searched:
        raise InputError(
            f"parameters.{name} has several values, and training needs one. "
            "Fix it, or export a study's best config with `hpo export`."
        )
    return space.complete({})


def read_space(path: Path) -> ConfigurationSpace:
    try:
        if path.suffix.lower() == ".json":
            return ConfigurationSpace.from_json(path)
        return ConfigurationSpace.from_yaml(path)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, yaml.YAMLError) as error:
        raise InputError(
            f'search.space is neither "paper", "extended" nor a readable ConfigSpace file: {path} '
            f"({error}). Write one with ConfigurationSpace.to_json or to_yaml."
        ) from error


def _check_name(name: str, parameters: Parameters) -> None:
    if name not in parameters:
        raise InputError(f"This model has no parameter {name!r}. {suggest(name, parameters)}")


def _extremes(searched: Hyperparameter[Any, Any]) -> list[Any]:
    return listed_values(searched) or [searched.lower, searched.upper]  # type: ignore[attr-defined]


def _read_override(place: str, override: Any, parameter: Parameter) -> Setting:
    if isinstance(override, list):
        raise InputError(f"{place} is a list. To search it, write {{ choices = {override} }}.")
    if not isinstance(override, Mapping):
        return parameter.checked(place, override)
    for key in override:
        if key not in (keys := ("low", "high", "log", "choices")):
            raise InputError(f"{place} has an unknown key {key!r}. {suggest(key, keys)}")
    if "choices" in override:
        if len(override) > 1 or not (isinstance(override["choices"], list) and override["choices"]):
            raise InputError(f"{place}: give either a list of choices, or low and high.")
        values = tuple(
            dict.fromkeys(parameter.checked(place, each) for each in override["choices"])
        )
        return Choices(values) if len(values) > 1 else values[0]
    return _read_range(place, override, parameter)


def _read_range(place: str, override: Mapping[str, Any], parameter: Parameter) -> Setting:
    if isinstance(parameter.default, bool | str):
        raise InputError(f"{place} is not a number, so it has no range. Give its choices.")
    if parameter.allowed:
        raise InputError(f"{place} has only a few legal values, and no range. Give its choices.")
    inherited = vars(parameter.search) if isinstance(parameter.search, Range) else {}
    given = {"log": parameter.log} | inherited | dict(override)
    if not {"low", "high"} <= given.keys() or not isinstance(given["log"], bool):
        raise InputError(f"{place}: a range needs low and high, and may have log = true or false.")
    low, high = (float(parameter.checked(f"{place}.{end}", given[end])) for end in ("low", "high"))
    if low > high:
        raise InputError(f"{place}: low ({low:g}) is above high ({high:g}). Make low the smaller.")
    if given["log"] and low <= 0:
        raise InputError(
            f"{place}: a log scale cannot reach {low:g}. Raise low, or set log = false."
        )
    return Range(low, high, given["log"]) if low < high else parameter.checked(place, low)


def _hyperparameter(
    name: str, setting: Range | Choices, parameter: Parameter
) -> Hyperparameter[Any, Any]:
    default: Any = parameter.default
    if isinstance(setting, Range):
        nearest = min(max(default, setting.low), setting.high)
        if isinstance(default, int):
            ends = (int(setting.low), int(setting.high))
            return Integer(name, ends, log=setting.log, default=int(nearest))
        return Float(name, (setting.low, setting.high), log=setting.log, default=nearest)
    if isinstance(default, bool | str):
        usual = default if default in setting.values else setting.values[0]
        return Categorical(name, setting.values, default=usual)
    values: list[Any] = sorted(setting.values)
    return OrdinalHyperparameter(name, values, min(values, key=lambda each: abs(each - default)))


def _activate_above_zero(
    space: ConfigurationSpace, child: Hyperparameter[Any, Any], parent: Hyperparameter[Any, Any]
) -> None:
    if all(_extremes(parent)):
        return
    if values := listed_values(parent):
        space.add(InCondition(child, parent, [value for value in values if value]))
    else:
        space.add(GreaterThanCondition(child, parent, 0))
