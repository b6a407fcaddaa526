"""The charts, each as SVG text to put inside a page."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec

import numpy as np
import pandas as pd
from ConfigSpace.hyperparameters import Hyperparameter, NumericalHyperparameter
from matplotlib import style, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from hpo.analysis.formatting import format_count, format_value, is_fraction, shorten
from hpo.analysis.importance import Effect
from hpo.analysis.results import outlier_fences
from hpo.analysis.tables import StudyTables

MUTED, FAINT, RULE, ACCENT, BEST = "#5d6878", "#aab3c0", "#e4e8ee", "#2a62b8", "#c2571a"
MAX_POINTS = 800
MAX_CURVES = 120
MAX_CURVE_POINTS = 100
MAX_LABELS = 12
STYLE: dict[str, Any] = {
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "hpo",  # the same study gives the same page
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": FAINT,
    "axes.labelcolor": MUTED,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": RULE,
    "xtick.color": FAINT,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
}

Arguments = ParamSpec("Arguments")
_STYLE_LOCK = threading.Lock()  # matplotlib takes a style only through its shared settings


def _as_svg(draw: Callable[Arguments, Axes]) -> Callable[Arguments, str]:
    @wraps(draw)
    def render(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str:
        text = io.StringIO()
        with _STYLE_LOCK, style.context(["default", STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw it
            figure = draw(*args, **kwargs).figure
            assert isinstance(figure, Figure)
            metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            figure.savefig(text, format="svg", transparent=True, metadata=metadata)
        svg = text.getvalue()
        # Group ids would repeat from chart to chart.
        return re.sub(r'(?<=<g) id="[^"]*"', "", svg[svg.index("<svg") :])

    return render


@_as_svg
def progress_chart(tables: StudyTables, scored: pd.DataFrame) -> Axes:
    """Each scored search job over time, and the best score so far."""
    end_s = scored["finished_s"].max()
    unit, unit_s = (
        ("hours", 3600) if end_s > 7200 else ("minutes", 60) if end_s > 120 else ("seconds", 1)
    )
    times, scores = scored["finished_s"] / unit_s, scored["score"]
    leading = scores.cummax() if tables.direction == "maximize" else scores.cummin()
    axes = _wide_axes(tables, scored, f"{unit} into the study")
    shown = _thin(len(scored), MAX_POINTS)
    is_random = (scored["origin"] == "random").to_numpy()[shown]
    for chosen, colour in [(shown[is_random], FAINT), (shown[~is_random], ACCENT)]:
        axes.plot(times.iloc[chosen], scores.iloc[chosen], "o", ms=3.2, mew=0, c=colour, alpha=0.75)
    axes.step(times, leading, where="post", color=BEST, linewidth=1.6)
    axes.set_xlim(left=0)
    return axes


@_as_svg
def learning_chart(tables: StudyTables, curves: pd.DataFrame, ranked: Sequence[int]) -> Axes:
    """The search curves of the leading trials, and of an even spread of the others."""
    leaders = list(ranked[:5])
    spread = [ranked[index] for index in _thin(len(ranked), MAX_CURVES)]
    curves = curves[curves["trial"].isin([*leaders, *spread, tables.best_trial])]
    axes = _wide_axes(tables, curves, tables.budget_unit)
    lines = {}
    for trial, curve in curves.sort_values("budget").groupby("trial"):
        points = curve[["budget", "score"]].to_numpy(dtype=float)
        lines[trial] = points[_thin(len(points), MAX_CURVE_POINTS)]
    layers = [(spread, FAINT, 0.7), (leaders, ACCENT, 1.1), ([tables.best_trial], BEST, 2.0)]
    for trials, colour, width in layers:
        if drawn := [lines[trial] for trial in trials if trial in lines]:
            axes.add_collection(LineCollection(drawn, colors=colour, linewidths=width))
            ends = np.array([line[-1] for line in drawn])
            axes.plot(*ends.T, "o", ms=2 + width, mew=0, c=colour, zorder=2)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(7, integer=True))
    return axes


@_as_svg
def effect_chart(
    parameter: Hyperparameter[Any, Any],
    effect: Effect,
    best: dict[str, Any],
    metric: str,
    limits: tuple[float, float],
) -> Axes:
    """One parameter's effect, with a line at the best config's value."""
    axes = _axes(metric, size=(3.1, 1.9), left=0.19, bottom=0.16)
    axes.set_ylim(limits)
    if isinstance(parameter, NumericalHyperparameter):
        axes.fill_between(effect.values, effect.low, effect.high, color=ACCENT, alpha=0.2, lw=0)
        axes.plot(effect.values, effect.mean, color=ACCENT, linewidth=1.7)
        _label_range(axes, parameter)
        marked = best.get(parameter.name)
    else:
        places = np.arange(len(effect.values))
        axes.vlines(places, effect.low, effect.high, color=ACCENT, alpha=0.25, linewidth=6)
        axes.plot(places, effect.mean, "o", color=ACCENT, markersize=5)
        _label_choices(axes, effect.values)
        marked = parameter.to_vector(best[parameter.name]) if parameter.name in best else None
    if marked is not None:
        axes.axvline(marked, color=BEST, linewidth=1, linestyle=(0, (3, 2)), clip_on=False)
    return axes


def _label_range(axes: Axes, parameter: NumericalHyperparameter[Any, Any]) -> None:
    lower, upper = float(parameter.lower), float(parameter.upper)
    if parameter.log:
        axes.set_xscale("log")
        axes.minorticks_off()
    if parameter.log and upper / lower >= 8:
        steps = (1,) if upper / lower >= 100 else (1, 3) if upper / lower >= 30 else (1, 2, 5)
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=steps, numticks=6))
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(4, integer=np.isfinite(parameter.size)))
    _label_numbers(axes.xaxis)
    axes.set_xlim(lower, upper)


def _label_choices(axes: Axes, values: Sequence[object]) -> None:
    places = _thin(len(values), MAX_LABELS)
    labels = [shorten(format_value(values[place]), 16) for place in places]
    if max(map(len, labels)) * len(labels) > 32:
        axes.set_xticks(places, labels, rotation=45, ha="right", rotation_mode="anchor", size=8)
        axes.figure.subplots_adjust(bottom=0.45)
    else:
        axes.set_xticks(places, labels)
    axes.set_xlim(-0.6, len(values) - 0.4)


def _label_numbers(axis: Axis) -> None:
    def label(value: float, _: float) -> str:
        if 1e4 <= abs(value) < 1e7:  # in full, these would run off the chart
            return f"{value / 1e3:g}k" if abs(value) < 1e6 else f"{value / 1e6:g}M"
        return f"{round(value, 15) + 0.0:g}"

    axis.set_major_formatter(label)


def _wide_axes(tables: StudyTables, rows: pd.DataFrame, label: str) -> Axes:
    """Axes for these rows' scores. Only bad outliers are cut off: the best is always in view."""
    axes = _axes(tables.metric, size=(4.7, 3.1), left=0.125, bottom=0.15)
    axes.set_xlabel(label)
    scores = rows["score"]
    # One score a trial, or the leaders' many would make every other look extreme.
    low, high = outlier_fences(rows.drop_duplicates("trial")["score"].to_numpy())
    inside = scores[scores >= low if tables.direction == "maximize" else scores <= high]
    if len(inside) < len(scores) and not is_fraction(tables.metric):
        axes.set_ylim(padded(inside.min(), inside.max()))
        extremes = format_count(len(scores) - len(inside), "extreme score")
        axes.set_xlabel(f"{label} ({extremes} off the chart)")
    return axes


def padded(low: float, high: float) -> tuple[float, float]:
    margin = 0.06 * (high - low) or 0.5
    return low - margin, high + margin


def _axes(metric: str, *, size: tuple[float, float], left: float, bottom: float) -> Axes:
    figure = Figure(figsize=size)
    figure.subplots_adjust(left=left, right=0.95, bottom=bottom, top=0.96)
    axes = figure.subplots()
    axes.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    if is_fraction(metric):
        axes.yaxis.set_major_formatter(lambda value, _: f"{round(100 * value, 6) + 0.0:g}%")
    else:
        _label_numbers(axes.yaxis)
    return axes


def _thin(count: int, limit: int) -> np.typing.NDArray[np.intp]:
    """Up to `limit` evenly spaced indices, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(np.intp)
