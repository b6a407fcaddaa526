"""The space that the results suggest for the next study."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from ConfigSpace.hyperparameters import (
    Hyperparameter,
    IntegerHyperparameter,
    NumericalHyperparameter,
)

from hpo.analysis import summary
from hpo.analysis.findings import Importance
from hpo.analysis.tables import StudyTables
from hpo.spaces.encoding import Config
from hpo.spaces.stored import plain

LEADERS = 3  # whose values a narrowed range keeps, whatever the surrogate predicts
MAX_FIXED_SHARE = 0.05
_LEAST_SHARE = 0.01  # less may be real, and still not worth a wider search
_MAX_REST = 0.2  # of the variance, in interactions that a parameter's own shares do not show
_MARGIN = 0.1  # of a range, on its own scale, beside the good values
_MAX_LOG_STEP = 10
_OUTER = 0.25  # of a range: the part that counts as its low or its high side


@dataclass(frozen=True)
class Suggestion:
    change: Literal["fixed", "narrowed", "widened", "kept"]
    values: list[Any]  # the ends of a range, or a list of choices


def suggest_space(tables: StudyTables, importance: Importance) -> dict[str, Suggestion]:
    best, edges = tables.best_config, summary.best_edges(tables)
    furthest = summary.ranked_trials(tables)["trial"][:LEADERS]
    leaders = [best, *(tables.configs[trial] for trial in furthest)]
    if any(
        step.low == importance.budget and step.agreement.verdict == "poor"
        for step in summary.rung_steps(tables)
    ):  # what is good or idle at that budget need not be at the end
        importance = replace(importance, reliable=False, good_values={}, among_good=None)
    suggestions = {}
    for name, parameter in tables.space.items():
        is_range = isinstance(parameter, NumericalHyperparameter)
        if name in best and parameter.size > 1 and _is_idle(name, tables, importance):
            suggestions[name] = Suggestion("fixed", [best[name]] * (2 if is_range else 1))
            continue
        suggestions[name] = _narrowed(parameter, importance, leaders)
        if is_range and name in edges:
            end = ["low", "high"].index(edges[name])
            further, values = _further(tables, parameter, end), [*suggestions[name].values]
            is_open = further != summary.searched_values(parameter)[end]
            if is_open and _improves_towards(end, name, tables, importance, leaders):
                values[end] = further
                suggestions[name] = Suggestion("widened", values)
    return suggestions


def _narrowed(
    parameter: Hyperparameter[Any, Any], importance: Importance, leaders: Sequence[Config]
) -> Suggestion:
    """To the values of the good configs and of the leaders."""
    name = parameter.name
    values = searched = plain(summary.searched_values(parameter))
    if name in importance.good_values:
        wanted = importance.good_values[name] + [each[name] for each in leaders if name in each]
        if isinstance(parameter, NumericalHyperparameter):
            values = _with_margin(parameter, min(wanted), max(wanted), searched)
        else:
            values = [each for each in searched if each in wanted or str(each) in wanted]
    return Suggestion("kept" if values == searched else "narrowed", values)


def _improves_towards(
    end: int, name: str, tables: StudyTables, importance: Importance, leaders: Sequence[Config]
) -> bool:
    """The winner has some value of an idle parameter too, and optimisers like to try edges.

    So the parameter must matter, and be best on that side: by its own effect, or where that does
    not tell, in all the leaders.
    """

    def is_on_that_side(value: float) -> bool:
        return abs(summary.place_in_range(tables.space[name], value) - end) <= _OUTER

    if importance.reliable:
        chance, good = max(importance.noise_floor, _LEAST_SHARE), importance.among_good
        paired = _paired_share(name, importance)
        if importance.main[name] > max(chance, paired):
            effect = importance.effects[name]
            return is_on_that_side(effect.values[np.argmin(tables.sign * np.array(effect.mean))])
        matters_among_good = good and good.passes and good.intervals[name][0] > _LEAST_SHARE
        if paired <= chance and not matters_among_good:
            return False
    has_others = len(tables.configs) > LEADERS
    return has_others and all(name in each and is_on_that_side(each[name]) for each in leaders)


def _paired_share(name: str, importance: Importance) -> float:
    return sum(share for pair, share in importance.pairs.items() if name in pair)


def _with_margin(
    parameter: Hyperparameter[Any, Any], low: float, high: float, searched: list[float]
) -> list[float]:
    places = parameter.to_vector(np.array([low, high])) + np.array([-_MARGIN, _MARGIN])
    low, high = parameter.to_value(places.clip(0, 1)).tolist()
    return [
        max(_rounded(low, math.floor), searched[0]),
        min(_rounded(high, math.ceil), searched[1]),
    ]


def _is_idle(name: str, tables: StudyTables, importance: Importance) -> bool:
    """Whether it surely does little: alone, in pairs, and among the good configs too."""
    if name in importance.inert:
        return name in tables.ceilings
    good = importance.among_good
    if not (good and good.passes and good.budget == importance.budget):
        return False
    # Dropout and the like do nothing yet on the lowest rung.
    is_early = importance.budget == importance.checks[0].budget != importance.checks[-1].budget
    if is_early or importance.rest > _MAX_REST:
        return False
    most = max(importance.intervals[name][1], good.intervals[name][1])
    return most + _paired_share(name, importance) <= MAX_FIXED_SHARE


def _further(tables: StudyTables, parameter: Hyperparameter[Any, Any], end: int) -> float:
    """Half the range again beyond an end, as far as the parameter can go."""
    ends: list[float] = summary.searched_values(parameter)
    edge, other = ends[end], ends[1 - end]
    further = edge + (edge - other) / 2
    if isinstance(parameter, NumericalHyperparameter) and parameter.log:
        further = edge * min(max(math.sqrt(edge / other), 1 / _MAX_LOG_STEP), _MAX_LOG_STEP)
    is_whole = isinstance(parameter, IntegerHyperparameter)
    if is_whole and edge > 0:  # a size stays a size
        further = max(further, edge / 3)
    # Without a model to ask: what was positive stays so, and a fraction stays one.
    guessed = (
        min(ends[0], is_whole) if ends[0] >= 0 else -math.inf,
        1 if 0 < ends[1] <= 1 else math.inf,
    )
    least, below = tables.legal.get(parameter.name, guessed)
    further = max(_rounded(further, round), least)
    if further >= below:  # which it must stay under
        halfway = _rounded((edge + below) / 2, math.floor)
        further = edge if is_whole or edge >= below else max(edge, halfway)
    if parameter.name in tables.ceilings and end:
        further = max(edge, min(further, tables.ceilings[parameter.name].value))
    return round(further) if is_whole else float(further)


def _rounded(value: float, method: Callable[[float], int]) -> float:
    """To two digits."""
    if not value:
        return value
    unit = 10.0 ** (math.floor(math.log10(abs(value))) - 1)
    return type(value)(float(f"{method(round(value / unit, 9)) * unit:.2g}"))
