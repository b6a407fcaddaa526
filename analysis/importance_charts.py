"""Charts of what the parameters do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ConfigSpace.hyperparameters import Hyperparameter, NumericalHyperparameter
from matplotlib import ticker
from matplotlib.axes import Axes

from hpo.analysis.drawing import (
    ACCENT,
    BEST,
    MUTED,
    SHADES,
    label_parameter,
    label_scores,
    new_axes,
    ticks,
)
from hpo.analysis.findings import Effect, Importance
from hpo.analysis.formatting import shorten, shorten_name
from hpo.analysis.grid import Floats
from hpo.analysis.tables import StudyTables
from hpo.spaces.encoding import entry_of


def shares_chart(importance: Importance, names: Sequence[str]) -> Axes:
    axes = new_axes((5, 0.7 + 0.3 * len(names)))
    places = range(len(names))
    axes.barh(places, [importance.main[name] for name in names], color=ACCENT, alpha=0.55)
    low, high = np.transpose([importance.intervals[name] for name in names])
    axes.hlines(places, low, high, color="black", label="90% interval")
    axes.axvline(importance.noise_floor, color=MUTED, linestyle=":", label="noise floor")
    axes.set_yticks(places, names)
    axes.xaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
    axes.invert_yaxis()
    axes.grid(visible=False)
    return axes


def effect_chart(
    tables: StudyTables, name: str, effect: Effect, limits: tuple[float, float]
) -> Axes:
    """One parameter's effect, with a line at the best config's value."""
    axes, parameter = new_axes((2.65, 1.8), left=0.19, bottom=0.16, right=0.94), tables.space[name]
    label_scores(axes.yaxis, tables.metric)
    places = _places(parameter, effect)
    if isinstance(parameter, NumericalHyperparameter):
        axes.fill_between(places, effect.low, effect.high, color=ACCENT, alpha=0.2, lw=0)
        axes.plot(places, effect.mean, color=ACCENT, linewidth=1.7)
        span = min(0, places[0]), max(1, places[-1])
    else:
        axes.vlines(places, effect.low, effect.high, color=ACCENT, alpha=0.25, linewidth=6)
        axes.plot(places, effect.mean, "o", color=ACCENT, markersize=5)
        span = -0.6, len(places) - 0.4
    label_parameter(axes, ticks(parameter), turned_bottom=0.42)
    axes.set(xlim=span, ylim=limits)
    if name in tables.best_config:
        best = entry_of(parameter, tables.best_config[name])
        axes.axvline(best, color=BEST, linewidth=1, linestyle=(0, (3, 2)), clip_on=False)
    return axes


def pair_chart(tables: StudyTables, importance: Importance, pair: tuple[str, str]) -> Axes:
    """The predicted score over two parameters, darker where it is better."""
    axes = new_axes((3.5, 2.9), left=0.22, bottom=0.19, right=0.86)
    first, second = (tables.space[name] for name in pair)
    across, up = (_places(tables.space[name], importance.effects[name]) for name in pair)
    shades = SHADES if tables.direction == "maximize" else SHADES.reversed()
    scores = np.transpose(importance.surfaces[pair])
    every = np.concatenate([np.ravel(each) for each in importance.surfaces.values()])
    mesh = axes.pcolormesh(
        across, up, scores, cmap=shades, vmin=every.min(), vmax=every.max(), rasterized=True
    )
    label_parameter(axes, ticks(first, 8), turned_bottom=0.33)
    axes.set_yticks([*(marks := ticks(second, 8))], [shorten(t, 7) for t in marks.values()])
    axes.set(xlabel=shorten_name(pair[0], 36), ylabel=shorten_name(pair[1], 30))
    axes.tick_params(labelsize=8)
    axes.grid(visible=False)
    if tables.best_config.keys() >= set(pair):
        best = (entry_of(tables.space[name], tables.best_config[name]) for name in pair)
        axes.plot(*best, "o", ms=7, c=BEST, mec="white", mew=1.3, clip_on=False)
    scale = axes.figure.colorbar(mesh, ax=axes, fraction=0.04, pad=0.03)
    scale.ax.spines["outline"].set_visible(False)
    scale.ax.tick_params(labelsize=7.5, length=0)
    label_scores(scale.ax.yaxis, tables.metric, 4)
    return axes


def _places(parameter: Hyperparameter[Any, Any], effect: Effect) -> Floats:
    if isinstance(parameter, NumericalHyperparameter):
        return np.asarray(parameter.to_vector(np.array(effect.values)), dtype=float)
    return np.arange(len(effect.values), dtype=float)
