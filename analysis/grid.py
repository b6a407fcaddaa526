"""A space cut into weighted levels, so that every integral over it is a finite sum."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from ConfigSpace import (
    CategoricalHyperparameter,
    ConfigurationSpace,
    OrdinalHyperparameter,
    UniformFloatHyperparameter,
)
from ConfigSpace.hyperparameters import Hyperparameter, NumericalHyperparameter
from numpy.typing import NDArray
from scipy.stats import qmc

from hpo.spaces.encoding import Rows, deactivate

Floats = NDArray[np.float64]
Levels = NDArray[np.intp]

INACTIVE = -1  # as an index, the extra last row of a table with a row for each level
RANGE_LEVELS = 64
WEIGHT_SAMPLES = 200_000


@dataclass(frozen=True)
class Axis:
    entries: Floats  # each level's number in the row encoding, ascending
    weights: Floats  # each level's probability
    ordered: bool

    def __len__(self) -> int:
        return len(self.entries)

    def nearest(self, entries: Floats) -> Levels:
        levels = np.searchsorted((self.entries[1:] + self.entries[:-1]) / 2, entries)
        return np.where(np.isnan(entries), INACTIVE, levels)

    def quantiles(self, fractions: Floats) -> Levels:
        return np.searchsorted(np.cumsum(self.weights)[:-1], fractions)


def even_axis(entries: Floats, *, ordered: bool = True) -> Axis:
    return Axis(entries, np.full(len(entries), 1 / len(entries)), ordered)


def parameter_axis(parameter: Hyperparameter[Any, Any]) -> Axis:
    if isinstance(parameter, CategoricalHyperparameter):
        return Axis(np.arange(parameter.size, dtype=float), parameter.probabilities, False)
    if isinstance(parameter, OrdinalHyperparameter):
        return even_axis(np.arange(parameter.size, dtype=float))
    if not isinstance(parameter, NumericalHyperparameter):
        return even_axis(np.array([parameter.to_vector(parameter.default_value)], dtype=float))
    centres = (np.arange(RANGE_LEVELS) + 0.5) / RANGE_LEVELS
    if isinstance(parameter, UniformFloatHyperparameter):
        return even_axis(centres)
    entries = np.unique(parameter.to_vector(parameter.to_value(centres)))  # integers merge
    # Counting draws follows the sampler exactly, whatever its prior and however it rounds.
    draws = parameter.sample_vector(WEIGHT_SAMPLES, seed=np.random.RandomState(0))
    counts = np.bincount(even_axis(entries).nearest(draws), minlength=len(entries))
    return Axis(entries, counts / WEIGHT_SAMPLES, True)


@dataclass(frozen=True)
class Grid:
    space: ConfigurationSpace
    axes: list[Axis]

    @classmethod
    def over(cls, space: ConfigurationSpace, held: Mapping[str, float]) -> "Grid":
        """A parameter that is `held` has that entry as its one level."""
        axes = [
            even_axis(np.array([held[name]])) if name in held else parameter_axis(parameter)
            for name, parameter in space.items()
        ]
        return cls(space, axes)

    def spread(self, count: int) -> Levels:
        """Rows that cover the space evenly, before its conditions."""
        fractions = qmc.Sobol(len(self.axes), seed=0).random(count)
        return np.stack([axis.quantiles(fractions[:, c]) for c, axis in enumerate(self.axes)], 1)

    def values(self, column: int) -> list[Any]:
        """Each level's value, as JSON can hold it."""
        parameter = self.space[self.space.at[column]]
        entries = self.axes[column].entries
        if isinstance(parameter, NumericalHyperparameter):
            return list(parameter.to_value(entries).tolist())
        return [_plain(parameter.to_value(entry)) for entry in entries]

    def locate(self, rows: Rows) -> Levels:
        return np.stack([axis.nearest(rows[:, c]) for c, axis in enumerate(self.axes)], axis=1)

    def apply_conditions(self, levels: Levels) -> Levels:
        rows = np.stack([axis.entries[levels[:, c]] for c, axis in enumerate(self.axes)], axis=1)
        return np.where(np.isnan(deactivate(self.space, rows)), INACTIVE, levels)

    def ancestors(self, columns: Iterable[int]) -> set[int]:
        """The columns that decide whether any of these is active."""
        parents = {
            self.space.index_of[parent.name]
            for column in columns
            for parent in self.space.parents_of[self.space.at[column]]
        }
        return parents | self.ancestors(parents) if parents else parents


def _plain(value: object) -> object:
    """The value as JSON can hold it."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    return value if value is None or isinstance(value, str | int) else str(value)
