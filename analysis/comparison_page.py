"""A comparison of models as one self-contained HTML page."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpo.analysis import model_table
from hpo.analysis.drawing import ACCENT, BEST, FAINT, MUTED, Chart, label_scores
from hpo.analysis.formatting import format_value, shorten
from hpo.analysis.metric_names import MEANINGS
from hpo.analysis.model_table import Figures
from hpo.analysis.pages import render_page

_WIDTH, _ROW, _MARGINS = 10.0, 0.28, 0.75  # inches
_LONGEST_NAME = 44


def render_comparison(name: str, figures: Figures) -> str:
    rows = model_table.scored_rows(figures)
    scores = partial(_scores_chart, rows, model_table.shown_metrics(figures))
    costs = partial(_costs_chart, rows, figures["metric"], figures["against"])
    return render_page(
        "comparison.html",
        name=name,
        figures=figures,
        rows=rows,
        title=MEANINGS[figures["metric"]][0],
        setting=model_table.describe_setting(figures),
        table=model_table.main_table(figures),
        levels=model_table.level_table(figures),
        notes=model_table.table_notes(figures),
        scores_chart=Chart("Scores", scores),
        costs_chart=Chart("Gains and costs", costs),
    )


def _scores_chart(rows: Sequence[Figures], metrics: Sequence[str]) -> Axes:
    panels = _panels(rows, [MEANINGS[name][0] for name in metrics])
    for axes, name in zip(panels, metrics, strict=True):
        for place, row in enumerate(rows):
            _mark(axes, place, row[name], row["intervals"][name])
        label_scores(axes.xaxis, name, count=4)
    return panels[0]


def _costs_chart(rows: Sequence[Figures], metric: str, against: str | None) -> Axes:
    lead = f"Points above {shorten(against or 'the reference', 28)}"
    differences, times, speeds = _panels(rows, [lead, "Seconds of training", "Documents a second"])
    differences.axvline(0, color=MUTED, linewidth=1)
    differences.xaxis.set_major_formatter(lambda value, _: f"{round(100 * value, 6):z.3g}")
    for place, row in enumerate(rows):
        if paired := row["differences"].get(metric):
            _mark(differences, place, paired["difference"], paired["interval"])
        if row["training_seconds"]:
            _mark(times, place, row["training_seconds"])
        _mark(speeds, place, row["documents_per_second"])
    for axes in (times, speeds):
        if axes.lines:
            values = np.log10(axes.dataLim.intervalx)
            axes.set_xscale("log")
            axes.set_xlim(10 ** np.floor(values.min() - 0.1), 10 ** np.ceil(values.max() + 0.1))
            axes.minorticks_off()
        axes.xaxis.set_major_formatter(lambda value, _: format_value(float(value)))
    return differences


def _panels(rows: Sequence[Figures], titles: Sequence[str]) -> list[Axes]:
    """Side by side, with a line for each model."""
    figure = Figure(figsize=(_WIDTH, _MARGINS + _ROW * len(rows)), layout="constrained")
    figure.set_layout_engine("constrained", wspace=0.06)
    panels: list[Axes] = list(figure.subplots(1, len(titles), sharey=True))
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title, size=9.5, loc="left")
        axes.xaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
    names = [shorten(model_table.row_title(row), _LONGEST_NAME) for row in rows]
    panels[0].set_yticks(range(len(rows)), names)
    panels[0].set_ylim(len(rows) - 0.4, -0.6)
    return panels


def _mark(axes: Axes, place: int, value: float, interval: Sequence[float] | None = None) -> None:
    if interval:
        axes.hlines(place, interval[0], interval[1], color=FAINT, linewidth=2.5)
    axes.plot([value], [place], "o", markersize=5, color=ACCENT if place else BEST)
