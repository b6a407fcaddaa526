"""The results that importance is estimated from: checked, encoded and cleared of outliers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from ConfigSpace import ConfigurationSpace
from ConfigSpace.hyperparameters import Hyperparameter, IntegerHyperparameter
from numpy.typing import NDArray

from hpo.analysis.formatting import is_fraction
from hpo.analysis.grid import Floats, Levels
from hpo.analysis.tables import StudyTables
from hpo.errors import InputError, suggest
from hpo.spaces.encoding import Rows, deactivate, encode

OUTLIER_SPREADS = 5
FEW_OUTLIERS = 0.05
MIN_TYPICAL = 8


@dataclass(frozen=True, kw_only=True)
class Results:
    """An entry for each usable result."""

    rows: Rows
    scores: Floats
    trials: Levels
    budgets: Floats | None
    is_random: NDArray[np.bool_]  # known to be
    left_out: int
    diverged: int = 0
    clipped: int


def listed_results(
    space: ConfigurationSpace, configs: Iterable[Mapping[str, Any]], losses: Iterable[float]
) -> Results:
    if not isinstance(space, ConfigurationSpace):
        raise InputError(f"The space must be a ConfigurationSpace, not a {type(space).__name__}.")
    try:
        scores = np.array(list(losses), dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The losses must be a list of numbers: {error}.") from error
    rows = checked_rows(space, {f"Config {index}": each for index, each in enumerate(configs)})
    if scores.shape != (len(rows),):
        raise InputError(
            f"There are {len(rows)} configs, and the losses have shape {scores.shape}. "
            "Give one loss for each config."
        )
    usable = np.isfinite(scores)
    rows, scores = rows[usable], scores[usable]
    clipped = _clip_outliers(scores, scores)
    return Results(
        rows=rows,
        scores=clipped,
        # Repeats of a config are held out together, or each would give away the others.
        trials=np.unique(np.nan_to_num(rows, nan=-1), axis=0, return_inverse=True)[1].ravel(),
        budgets=None,
        is_random=np.zeros(len(scores), dtype=bool),
        left_out=int((~usable).sum()),
        clipped=int((clipped != scores).sum()),
    )


def study_results(tables: StudyTables) -> Results:
    search = tables.search_jobs
    scores = search["score"].astype(float).where(np.isfinite)
    # Diverging is the config's doing, and leaving it out would hide the parameter to blame.
    worst = scores.min() if tables.direction == "maximize" else scores.max()
    jobs = search.assign(score=scores.mask(search["status"] == "diverged", worst))
    jobs = jobs.dropna(subset="score")
    raw = jobs["score"].to_numpy(dtype=float)
    is_random = (jobs["origin"] == "random").to_numpy(dtype=bool)
    # The optimiser's own picks crowd near the best, and would make ordinary scores look extreme.
    typical = raw[is_random] if is_random.sum() >= MIN_TYPICAL else raw
    clipped = raw if is_fraction(tables.metric) else _clip_outliers(raw, typical)
    return Results(
        rows=encode(tables.space, [tables.configs[trial] for trial in jobs["trial"]]),
        scores=clipped,
        trials=jobs["trial"].to_numpy(dtype=np.intp),
        budgets=jobs["budget"].to_numpy(dtype=float),
        is_random=is_random,
        left_out=len(search) - len(jobs),
        diverged=int((jobs["status"] == "diverged").sum()),
        clipped=int((clipped != raw).sum()),
    )


def outlier_fences(scores: Floats) -> tuple[float, float]:
    """Bounds wide enough for any skewed score, and unmoved if up to a quarter are huge."""
    if len(scores):
        lowest, low, high, highest = np.quantile(scores, [0.05, 0.25, 0.75, 0.95]).tolist()
        if low < high:
            return low - OUTLIER_SPREADS * (highest - low), high + OUTLIER_SPREADS * (high - lowest)
    return -np.inf, np.inf


def _clip_outliers(scores: Floats, typical: Floats) -> Floats:
    """A few outliers take the nearest ordinary score: even at a fence they would drown the rest.

    Many are a region of the space, whose cause should show, so they stop at the fence.
    """
    low, high = outlier_fences(typical)
    ordinary = scores[(low <= scores) & (scores <= high)]
    if 0 < len(scores) - len(ordinary) <= max(2, FEW_OUTLIERS * len(scores)):
        low, high = ordinary.min(), ordinary.max()
    return scores.clip(low, high)


def checked_rows(space: ConfigurationSpace, configs: Mapping[str, Mapping[str, Any]]) -> Rows:
    """`configs` are keyed by what a complaint should call them."""
    given = [_checked_config(space, config, title) for title, config in configs.items()]
    rows = encode(space, given)
    should_be_active = ~np.isnan(deactivate(space, np.nan_to_num(rows)))
    for index, column in np.argwhere(should_be_active & np.isnan(rows)):
        if space[space.at[column]].size > 1:
            raise InputError(
                f"{list(configs)[index]} has no value for {space.at[column]!r}. "
                "Only a parameter whose condition is not met may be left out."
            )
    return np.where(should_be_active, np.nan_to_num(rows), np.nan)


def _checked_config(space: ConfigurationSpace, config: object, title: str) -> dict[str, Any]:
    if not isinstance(config, Mapping):
        raise InputError(f"{title} is {config!r}. Give a mapping of names to values.")
    given = {}
    for name, value in config.items():
        if name not in space:
            raise InputError(
                f"{title} sets {name!r}, which is not in the space. " + suggest(str(name), space)
            )
        if _allows(space[name], value):
            given[name] = value
        elif not (value is None or value != value):  # tables write inactive as None or NaN
            raise InputError(
                f"{title} has {name} = {value!r}, outside the space ({space[name]}). "
                "Widen the space or leave that result out."
            )
    return given


def _allows(parameter: Hyperparameter[Any, Any], value: Any) -> bool:
    if not (hasattr(parameter, "lower") and hasattr(parameter, "upper")):
        return bool(parameter.legal_value(value))
    if not isinstance(value, Real):
        return False
    number, lower, upper = float(value), parameter.lower, parameter.upper
    if isinstance(parameter, IntegerHyperparameter) and not number.is_integer():
        return False
    return bool(lower - 1e-9 * abs(lower) <= number <= upper + 1e-9 * abs(upper))
