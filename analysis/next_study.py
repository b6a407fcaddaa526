"""The space, and the study file, that the results suggest for the next study."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tomlkit
from ConfigSpace.hyperparameters import (
    Hyperparameter,
    IntegerHyperparameter,
    NumericalHyperparameter,
)

from hpo.analysis import summary
from hpo.analysis.findings import Importance
from hpo.analysis.tables import StudyTables
from hpo.spaces.stored import listed_values, plain

LEADERS = 3  # whose values a narrowed range keeps, whatever the surrogate predicts
MAX_FIXED_SHARE = 0.05
_MAX_REST = 0.2  # of the variance, in interactions that a parameter's own shares do not show
_MARGIN = 0.1  # of a range, on its own scale, beside the good values
_MAX_LOG_STEP = 10


@dataclass(frozen=True)
class Suggestion:
    change: Literal["fixed", "narrowed", "widened", "kept"]
    values: list[Any]  # the ends of a range, or a list of choices


def suggest_space(tables: StudyTables, importance: Importance) -> dict[str, Suggestion]:
    best, edges = tables.best_config, summary.best_edges(tables)
    leaders = [
        best,
        *map(tables.configs.__getitem__, summary.ranked_trials(tables)["trial"][:LEADERS]),
    ]
    misleads = any(
        step.low == importance.budget and step.agreement.verdict == "poor"
        for step in summary.rung_steps(tables)
    )
    if misleads:  # what is good or idle at that budget need not be at the end
        importance = replace(importance, good_values={}, among_good=None)
    suggestions = {}
    for name, parameter in tables.space.items():
        is_range = isinstance(parameter, NumericalHyperparameter)
        searched = plain(
            listed_values(parameter) or [vars(parameter)[end] for end in ("lower", "upper")]
        )
        suggestion = Suggestion("kept", searched)
        if name in best and parameter.size > 1 and _is_idle(name, tables, importance):
            suggestions[name] = Suggestion("fixed", [best[name]] * (1 + is_range))
            continue
        if name in importance.good_values:
            wanted = importance.good_values[name] + [each[name] for each in leaders if name in each]
            values = [each for each in searched if each in wanted or str(each) in wanted]
            if is_range:
                values = _with_margin(parameter, min(wanted), max(wanted), searched)
            suggestion = suggestion if values == searched else Suggestion("narrowed", values)
        if name in edges and isinstance(parameter, NumericalHyperparameter):
            end = ["low", "high"].index(edges[name])
            if (further := _further(tables, parameter, end)) != searched[end]:
                values = [*suggestion.values]
                values[end] = further
                suggestion = Suggestion("widened", values)
        suggestions[name] = suggestion
    return suggestions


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
    paired = sum(share for pair, share in importance.pairs.items() if name in pair)
    most = max(importance.intervals[name][1], good.intervals[name][1])
    return most + paired <= MAX_FIXED_SHARE


def _further(tables: StudyTables, parameter: NumericalHyperparameter[Any, Any], end: int) -> float:
    """Half the range again beyond an end, as far as the parameter can go."""
    ends: list[float] = np.array([parameter.lower, parameter.upper]).tolist()
    edge, other = ends[end], ends[1 - end]
    further = edge + (edge - other) / 2
    if parameter.log:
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
    if further >= below:
        further = (
            edge
            if is_whole or edge >= below
            else max(edge, _rounded((edge + below) / 2, math.floor))
        )
    if parameter.name in tables.ceilings and end:
        further = max(edge, min(further, tables.ceilings[parameter.name].value))
    return round(further) if is_whole else float(further)


def _rounded(value: float, method: Any) -> float:
    """To two digits."""
    if not value:
        return value
    unit = 10.0 ** (math.floor(math.log10(abs(value))) - 1)
    return type(value)(float(f"{method(round(value / unit, 9)) * unit:.2g}"))


def next_study_file(
    tables: StudyTables, suggestions: Mapping[str, Suggestion], search: Mapping[str, Any]
) -> str:
    """`search` replaces entries of that table. `[workers]` is left out: it can hold secrets."""
    assert tables.study_file is not None
    file, parameters = tables.study_file, tomlkit.table()
    for name, suggestion in suggestions.items():
        parameter, change, values = tables.space[name], suggestion.change, suggestion.values
        setting = tomlkit.inline_table()
        if isinstance(parameter, NumericalHyperparameter):
            setting.update(low=values[0], high=values[1], log=parameter.log)
        else:
            setting.update(choices=values)
        entry = tomlkit.item(values[0]) if len(set(values)) == 1 else setting
        parameters[name] = entry if change == "kept" else entry.comment(change)
    parameters.update(tables.fixed)
    settings = {**file["search"], **search, "warm_start": str(tables.folder)}
    if settings["optimizer"] == "bohb":  # which has no warm start
        del settings["warm_start"]
    heading = ""
    if Path(settings["space"]).is_absolute():
        del settings["space"]
        heading = (
            "# These ranges replace the space's file, without its priors, conditions and\n"
            "# forbidden clauses.\n"
        )
    document = {
        "data": file["data"],
        "model": {"name": file["model"]["name"]},
        "parameters": parameters,
        "search": settings,
    }
    return heading + tomlkit.dumps(document)
