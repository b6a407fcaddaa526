"""How a model declares its parameters: their defaults, legal values and search ranges."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hpo.errors import InputError

_MOST_WHOLE = 1e9

Value = bool | int | float | str


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class Choices:
    values: tuple[Value, ...]


@dataclass(frozen=True)
class Parameter:
    default: Value  # its type is the parameter's
    search: Range | Choices | None = None  # None: fixed, unless a study file says otherwise
    least: float = 1  # a number's legal values are least <= value < below
    below: float = math.inf
    needs: str | None = None  # a parameter without which, at 0, this one has no effect
    log: bool = False  # whether a range that a study file gives it is on a log scale
    allowed: tuple[Value, ...] = ()  # if only these values are legal

    def checked(self, name: str, value: object) -> Value:
        """The value in this parameter's type, if it is legal."""
        kind = type(self.default)
        if self.allowed and value not in self.allowed:
            listed = ", ".join(map(str, self.allowed))
            raise InputError(f"{name} cannot be {value!r}. Choose from: {listed}.")
        if kind in (int, float) and isinstance(value, int | float) and not isinstance(value, bool):
            below = min(self.below, _MOST_WHOLE) if kind is int else self.below
            if not self.least <= value < below:
                upper = f"below {below:g}" if below < math.inf else "finite"
                raise InputError(
                    f"{name} cannot be {value}. Make it at least {self.least:g} and {upper}."
                )
            if kind(value) == value:
                return kind(value)
        elif isinstance(value, bool | str) and type(value) is kind:
            return value
        wanted = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
        raise InputError(f"{name} cannot be {value!r}. It takes {wanted[kind]}.")


Parameters = Mapping[str, Parameter]


@dataclass(frozen=True)
class Entry:
    """All that a study knows of a model."""

    parameters: Parameters
    metric: str = "accuracy"  # its paper's
    epochs: int | None = None  # for a config written by hand; None for a model without epochs
    extended: Parameters | None = None  # what `space = "extended"` puts in their place
    cost: Callable[[Mapping[str, Any]], float] | None = None  # of an epoch, on any scale


def in_effect(config: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out `embedding_size` where a vectors file sets its own."""
    has_file = Path(str(config.get("embeddings"))).is_absolute()
    return {name: config[name] for name in config if name != "embedding_size" or not has_file}


def rate(default: float, search: Range | Choices | None = None) -> Parameter:
    """A probability below 1, such as dropout's."""
    return Parameter(default, search, least=0, below=1)


def positive(default: float, search: Range | None = None) -> Parameter:
    return Parameter(default, search, least=1e-12, log=True)
