"""The charts' style, axes and file formats."""

import io
import re
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from ConfigSpace.hyperparameters import Hyperparameter, NumericalHyperparameter
from matplotlib import style, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from hpo.analysis.formatting import format_value, is_fraction, shorten
from hpo.spaces.stored import listed_values

MUTED, FAINT, RULE, ACCENT, BEST = "#5d6878", "#aab3c0", "#e4e8ee", "#2a62b8", "#c2571a"
FAILED = "#c0263d"
SHADES = LinearSegmentedColormap.from_list("shades", ["#f1f5fb", "#9dbbe6", ACCENT, "#142f5c"])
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

_STYLE_LOCK = threading.Lock()  # matplotlib takes a style only through its shared settings


@dataclass(frozen=True)
class Chart:
    title: str
    draw: Callable[[], Axes]

    def inline(self) -> str:
        """SVG text for a page, which gives the title and the key."""
        svg = self._saved("svg", alone=False).decode()
        # Group ids would repeat from chart to chart.
        return re.sub(r'(?<=<g) id="[^"]*"', "", svg[svg.index("<svg") :])

    def file(self, kind: str) -> bytes:
        return self._saved(kind, alone=True)

    def _saved(self, kind: str, *, alone: bool) -> bytes:
        saved = io.BytesIO()
        with _STYLE_LOCK, style.context(["default", STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw it
            axes = self.draw()
            assert isinstance(axes.figure, Figure)
            if alone:
                for each in axes.figure.axes:
                    each.yaxis.label.set_visible(True)
                axes.set_title(self.title, loc="left", fontweight="bold", pad=18)
                if axes.get_legend_handles_labels()[1]:
                    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
            axes.figure.savefig(
                saved,
                format=kind,
                dpi=200,
                transparent=not alone,
                bbox_inches="tight" if alone else None,
                metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]),
            )
        return saved.getvalue()


def new_axes(size: tuple[float, float], **margins: float) -> Axes:
    figure = Figure(figsize=size)
    figure.subplots_adjust(**{"right": 0.95, "top": 0.96} | margins)
    return figure.subplots()


def label_scores(axis: Axis, metric: str, count: int = 5) -> None:
    if not axis.get_label_text():  # a page names the metric beside the chart
        axis.set_label_text(metric, visible=False)
    axis.set_major_locator(ticker.MaxNLocator(count, steps=[1, 2, 5, 10]))
    if is_fraction(metric):
        axis.set_major_formatter(lambda value, _: f"{round(100 * value, 6) + 0.0:g}%")
    else:
        axis.set_major_formatter(lambda value, _: _short(value))


def ticks(parameter: Hyperparameter[Any, Any], most_choices: int = 12) -> dict[float, str]:
    """Labels by their place in the parameter's encoding."""
    if not isinstance(parameter, NumericalHyperparameter):
        values = listed_values(parameter)
        places = thin(len(values), most_choices).tolist()
        return {place: shorten(format_value(values[place]), 14) for place in places}
    lower, upper = float(parameter.lower), float(parameter.upper)
    locator: ticker.Locator = ticker.MaxNLocator(
        4, steps=[1, 2, 5, 10], integer=np.isfinite(parameter.size)
    )
    if parameter.log and upper / lower >= 8:
        steps = (1,) if upper / lower >= 100 else (1, 3) if upper / lower >= 30 else (1, 2, 5)
        locator = ticker.LogLocator(subs=steps, numticks=6)
    slack = 1e-9 * (upper - lower)
    inside = [v for v in locator.tick_values(lower, upper) if lower - slack <= v <= upper + slack]
    marks = np.clip(inside if len(inside) > 1 else [lower, upper], lower, upper)
    return dict(zip(parameter.to_vector(marks).tolist(), map(_short, marks), strict=True))


def label_parameter(axes: Axes, labels: dict[float, str], *, turned_bottom: float) -> None:
    """Along the bottom, turned if they would run into each other."""
    axes.set_xticks([*labels], [*labels.values()])
    if max(map(len, labels.values())) * len(labels) > 30:
        turned: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks([*labels], [*labels.values()], size=8, **turned)
        axes.figure.subplots_adjust(bottom=turned_bottom)


def _short(value: float) -> str:
    if 5e3 <= abs(value) < 1e7:  # in full, these would run off the chart
        return f"{value / 1e3:g}k" if abs(value) < 1e6 else f"{value / 1e6:g}M"
    if 1e-15 < abs(value) < 9.9e-4:
        return np.format_float_scientific(value, 2, trim="-", exp_digits=1).replace(".e", "e")
    return f"{round(value, 15) + 0.0:g}"


def padded(low: float, high: float) -> tuple[float, float]:
    margin = 0.06 * (high - low) or 0.5
    return low - margin, high + margin


def thin(count: int, limit: int) -> np.typing.NDArray[np.intp]:
    """Up to `limit` evenly spaced indices, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(np.intp)
