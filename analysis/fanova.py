"""Splits the variance of functions over a space between parameters and their pairs.

Parameters are drawn independently and the conditions applied afterwards, so a parameter that is
only sometimes active shares its effect with the parent that switches it on.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from hpo.analysis.grid import INACTIVE, Floats, Grid, Levels
from hpo.analysis.surrogate import Functions

PROBES = 1024  # points at which the variance that no listed effect explains is measured
MAX_SCENARIOS = 256


@dataclass(frozen=True)
class Decomposition:
    """The last axis of every array runs over the functions."""

    mean: Floats
    effects: list[Floats]  # for each column, its marginal less the mean: (levels, functions)
    main: Floats  # shares: (columns, functions)
    pairs: dict[tuple[int, int], Floats]
    groups: Floats  # shares: (groups, functions)
    variance: Floats


def decompose(
    grid: Grid,
    functions: Functions,
    groups: Sequence[Sequence[int]] = (),
    *,
    with_pairs: bool = False,
) -> Decomposition:
    columns = range(len(grid.axes))
    weights = [axis.weights for axis in grid.axes]
    mean = functions.weights.sum(axis=0)
    effects = [marginal_of(grid, functions, (column,)) - mean for column in columns]
    main = np.array([weights[column] @ effects[column] ** 2 for column in columns])

    probes = grid.spread(PROBES)
    rest = functions.at(grid.apply_conditions(probes)) - mean
    for column in columns:
        rest -= effects[column][probes[:, column]]

    pairs = {}
    for a, b in combinations(columns, 2) if with_pairs else ():
        joint = marginal_of(grid, functions, (a, b)) - mean - effects[a][:, None] - effects[b]
        pairs[a, b] = np.einsum("a,b,abf->f", weights[a], weights[b], joint**2)
        rest -= joint[probes[:, a], probes[:, b]]

    together = np.zeros((len(groups), len(mean)))
    for index, group in enumerate(groups):
        joint = _group_marginal(grid, functions, group, probes) - mean
        joint -= sum(effects[column][probes[:, column]] for column in group)
        together[index] = main[list(group)].sum(axis=0) + (joint**2).mean(axis=0)

    # Summing the parts, not probing the whole, keeps the shares' total at or under 1.
    total = main.sum(axis=0) + sum(pairs.values()) + (rest**2).mean(axis=0)
    total = np.maximum(total, 1e-12)  # what is left of a flat function is rounding error
    pairs = {pair: variance / total for pair, variance in pairs.items()}
    return Decomposition(mean, effects, main / total, pairs, (together / total).clip(max=1), total)


def _group_marginal(
    grid: Grid, functions: Functions, group: Sequence[int], probes: Levels
) -> Floats:
    """The average over every column outside the group, at each probe: (probes, functions)."""
    averaged = sorted(grid.ancestors(group) - set(group))
    levels, terms = probes.copy(), np.zeros((len(probes), len(functions.weights)))
    for scenario, chance in zip(*_scenarios(grid, averaged), strict=True):
        levels[:, averaged] = scenario[averaged]
        terms += chance * functions.terms(grid.apply_conditions(levels), [*group, *averaged])
    return terms @ functions.weights


def marginal_of(grid: Grid, functions: Functions, kept: tuple[int, ...]) -> Floats:
    """The average over every column but one or two: (levels, [levels,] functions).

    Each other column's factor averages to 1, unless it decides whether a kept one is active.
    """
    ancestors = grid.ancestors(kept)
    averaged = sorted(ancestors - set(kept))
    scenarios, chances = _scenarios(grid, averaged)
    sizes = [len(grid.axes[column]) for column in kept]
    marginal = np.zeros((*sizes, functions.weights.shape[1]))
    for region in _regions(kept, sizes, ancestors):
        scenarios[:, kept] = [span.start for span in region]
        levels = grid.apply_conditions(scenarios) if ancestors else scenarios
        terms = functions.terms(levels, averaged) * chances[:, None]  # (scenarios, terms)
        active = levels[:, kept] != INACTIVE
        for pattern in np.unique(active, axis=0):
            weights = terms[(active == pattern).all(axis=1)].sum(axis=0) * functions.weights.T
            first, *second = (
                functions.factors[column][span if is_active else slice(INACTIVE, None)]
                for column, span, is_active in zip(kept, region, pattern, strict=True)
            )
            if second:
                marginal[region] += np.moveaxis((first * weights[:, None]) @ second[0].T, 0, -1)
            else:
                marginal[region] += first @ weights.T
    return marginal


def _regions(
    kept: tuple[int, ...], sizes: list[int], ancestors: set[int]
) -> Iterator[tuple[slice, ...]]:
    """Blocks of the kept columns' levels, within which none switches another on or off."""
    steps = [1 if column in ancestors else size for column, size in zip(kept, sizes, strict=True)]
    for block in np.ndindex(*(size // step for size, step in zip(sizes, steps, strict=True))):
        yield tuple(slice(start, start + step) for start, step in zip(block, steps, strict=True))


def _scenarios(grid: Grid, columns: list[int]) -> tuple[Levels, Floats]:
    """Rows that cover these columns' combinations, and the chance of each."""
    sizes = [len(grid.axes[column]) for column in columns]
    count = math.prod(sizes)
    if count > MAX_SCENARIOS:
        return grid.spread(MAX_SCENARIOS), np.full(MAX_SCENARIOS, 1 / MAX_SCENARIOS)
    levels = np.zeros((count, len(grid.axes)), dtype=np.intp)
    levels[:, columns] = list(np.ndindex(*sizes))
    chances = np.ones(count)
    for column in columns:
        chances *= grid.axes[column].weights[levels[:, column]]
    return levels, chances
