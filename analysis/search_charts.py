"""Charts of what a study tried, and when."""

import heapq
from collections.abc import Sequence

import numpy as np
import pandas as pd
from ConfigSpace.hyperparameters import NumericalHyperparameter
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from hpo.analysis.drawing import (
    ACCENT,
    BEST,
    FAILED,
    FAINT,
    MUTED,
    SHADES,
    label_scores,
    new_axes,
    padded,
    thin,
    ticks,
)
from hpo.analysis.formatting import format_count, format_score, is_fraction, shorten_name
from hpo.analysis.results import outlier_fences
from hpo.analysis.subset_check import SubsetCheck, peak
from hpo.analysis.tables import StudyTables
from hpo.spaces.encoding import encode

MAX_POINTS = 800
MAX_CURVES = 120
MAX_CURVE_POINTS = 100
MAX_LANES = 48
LEADERS = 5
_OFF = -0.12  # where an inactive parameter's line passes, under its axis


def progress_chart(tables: StudyTables, scored: pd.DataFrame) -> Axes:
    """Each scored search job over time, and the best score so far."""
    label, unit_s = _clock(scored["finished_s"].max())
    times, scores = scored["finished_s"] / unit_s, scored["score"]
    if not times.any():  # an imported table may have no times
        label, times = "results, in order", pd.Series(range(1, len(scores) + 1))
    leading = scores.cummax() if tables.direction == "maximize" else scores.cummin()
    axes = _score_axes(tables, scored, label)
    shown = thin(len(scored), MAX_POINTS)
    is_random = (scored["origin"] == "random").to_numpy()[shown]
    for chosen, colour, name in [(is_random, FAINT, "random"), (~is_random, ACCENT, "others")]:
        points = times.iloc[shown[chosen]], scores.iloc[shown[chosen]]
        axes.plot(*points, "o", ms=3.2, mew=0, c=colour, alpha=0.75, label=name, zorder=3)
    axes.step(times, leading, where="post", color=BEST, linewidth=1.6, label="best so far")
    axes.set_xlim(left=0)
    return axes


def learning_chart(tables: StudyTables, curves: pd.DataFrame, ranked: Sequence[int]) -> Axes:
    """The search curves of the leading trials, and of an even spread of the others."""
    layers = _layers(tables, ranked)
    curves = curves[curves["trial"].isin([trial for layer in layers for trial in layer[0]])]
    axes = _score_axes(tables, curves, tables.budget_unit)
    curves = curves.sort_values("budget")
    points = curves[["budget", "score"]].to_numpy(dtype=float)
    lines = {
        trial: points[rows[thin(len(rows), MAX_CURVE_POINTS)]]
        for trial, rows in curves.groupby("trial").indices.items()
    }
    for trials, colour, width, name in layers:
        if drawn := [lines[trial] for trial in trials if trial in lines]:
            axes.add_collection(LineCollection(drawn, colors=colour, linewidths=width, label=name))
            ends = np.array([line[-1] for line in drawn])
            axes.plot(*ends.T, "o", ms=2 + width, mew=0, c=colour, zorder=2)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(7, integer=True))
    return axes


def parallel_chart(tables: StudyTables, ranked: pd.DataFrame, names: Sequence[str]) -> Axes:
    """A line for each trial, through its values to its score."""
    axes = new_axes((10, 3.5), left=0.01, right=0.99, top=0.88, bottom=0.03)
    axes.set_axis_off()
    space, layers = tables.space, _layers(tables, list(ranked["trial"]))
    shown = ranked[ranked["trial"].isin([trial for layer in layers for trial in layer[0]])]
    rows = encode(space, [tables.configs[trial] for trial in shown["trial"]])
    columns, labels = [], []
    for name in names:
        parameter, column = space[name], rows[:, space.index_of[name]]
        scale = 1 if isinstance(parameter, NumericalHyperparameter) else parameter.size - 1
        marks = {place / scale: text for place, text in ticks(parameter, 8).items()}
        labels.append(marks | ({_OFF: "off"} if np.isnan(column).any() else {}))
        columns.append(np.nan_to_num(column / scale, nan=_OFF))
    scores = shown["score"].clip(*_ordinary(tables, shown)).to_numpy()
    best, worst = sorted([scores.min(), scores.max()])[:: tables.sign]
    columns.append((scores - worst) / (best - worst or 1))
    labels.append(
        {at: format_score(worst + at * (best - worst), tables.metric) for at in (0, 0.5, 1)}
    )
    places = np.arange(len(columns))
    lines = {
        trial: np.column_stack([places, heights])
        for trial, heights in zip(shown["trial"], np.transpose(columns), strict=True)
    }
    for trials, colour, width, name in layers:
        drawn = [lines[trial] for trial in trials if trial in lines]
        opacity = 0.4 if colour == FAINT else 0.9
        axes.add_collection(
            LineCollection(drawn, colors=colour, lw=width, alpha=opacity, label=name)
        )
    axes.vlines(places, 0, 1, color=MUTED, linewidth=0.8)
    for place, (title, marks) in enumerate(zip([*names, tables.metric], labels, strict=True)):
        axes.text(place, 1.07, shorten_name(title, 145 // len(labels)), ha="center", size=8.5)
        for height, text in marks.items():
            box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
            axes.text(place + 0.04, height, text, va="center", size=7.5, color=MUTED, bbox=box)
    axes.set(xlim=(-0.5, len(names) + 0.5), ylim=(min(-0.03, np.min(columns) - 0.03), 1.03))
    return axes


def timeline_chart(tables: StudyTables) -> Axes:
    """What each worker ran. Darker search jobs are on higher rungs."""
    jobs = tables.jobs
    label, unit_s = _clock(jobs["finished_s"].max())
    ends = jobs["finished_s"].to_numpy() / unit_s
    starts = (ends - jobs["seconds"].to_numpy() / unit_s).clip(min=0)
    lanes, workers = pd.factorize(jobs["worker"], sort=True)
    if list(workers) == ["imported"]:
        lanes, workers = _packed(starts, ends), []
    count = min(lanes.max() + 1, MAX_LANES)
    height = 0.65 + min(0.26 * count, 4)
    axes = new_axes(
        (10, height),
        left=0.02 + 0.0068 * min(max(map(len, workers), default=0), 20),
        right=0.98,
        bottom=0.5 / height,
    )
    rungs = jobs["budget"].where(jobs["purpose"] == "search").rank(method="dense").fillna(0)
    colours = SHADES(0.25 + 0.55 * ((rungs - 1) / max(rungs.max() - 1, 1)).to_numpy())
    colours = pd.Series([*map(tuple, colours)], jobs.index).mask(jobs["purpose"] != "search", BEST)
    colours = colours.mask(jobs["status"] != "ok", FAILED)
    corners = np.stack(
        [[starts, starts, ends, ends], lanes + np.array([[-1], [1], [1], [-1]]) * 0.38]
    )
    shown, is_dense = lanes < count, len(jobs) > MAX_POINTS
    bars = PolyCollection(
        corners.T[shown],
        facecolors=[*colours[shown]],
        edgecolors="white",
        linewidths=0 if is_dense else 0.3,
        rasterized=is_dense,
    )
    axes.add_collection(bars)
    named = thin(min(len(workers), count), 16)
    axes.set_yticks(named, [shorten_name(workers[lane], 20) for lane in named], size=8)
    axes.set(xlim=(0, ends.max()), ylim=(count - 0.4, -0.6), xlabel=label)
    axes.grid(visible=False)
    return axes


def subset_chart(check: SubsetCheck) -> Axes:
    """Each checked trial's score on the full data, against its score on the subset."""
    axes = _half_axes(check.metric, f"{check.metric} on the subset")
    label_scores(axes.xaxis, check.metric)
    for trial, each in check.trials.items():
        point = each.subset_score, each.full_score
        axes.plot(*point, "o", ms=6, c=BEST if trial == check.winner else ACCENT)
        axes.annotate(str(trial), point, (5, 3), textcoords="offset points", size=8, color=MUTED)
    axes.margins(0.12)
    return axes


def epochs_chart(check: SubsetCheck) -> Axes:
    """The winner's curves, each with its peak."""
    axes, winner = _half_axes(check.metric, "epochs"), check.trials[check.winner]
    for curve, colour, name in (winner.subset, FAINT, "subset"), (winner.full, BEST, "full data"):
        axes.plot([*curve], [*curve.values()], color=colour, linewidth=1.8, label=name)
        axes.plot(peak(curve), curve[peak(curve)], "o", ms=6, c=colour)
    axes.axvline(check.subset_epochs, color=MUTED, linewidth=1, linestyle=(0, (3, 2)))
    axes.xaxis.set_major_locator(ticker.MaxNLocator(7, integer=True))
    return axes


def _layers(tables: StudyTables, ranked: Sequence[int]) -> list[tuple[list[int], str, float, str]]:
    """Trials with their colour, width and name, from the back to the front."""
    return [
        ([ranked[index] for index in thin(len(ranked), MAX_CURVES)], FAINT, 0.7, "the rest"),
        (list(ranked[:LEADERS]), ACCENT, 1.1, "other leaders"),
        ([] if tables.best_trial is None else [tables.best_trial], BEST, 2.0, "best trial"),
    ]


def _packed(starts: Sequence[float], ends: Sequence[float]) -> np.typing.NDArray[np.intp]:
    """A lane for each job, where logs do not say which worker ran it."""
    lanes = np.zeros(len(starts), dtype=np.intp)
    free_at: list[tuple[float, int]] = []
    for job in np.argsort(starts, kind="stable"):
        is_free = free_at and free_at[0][0] <= starts[job] + 1e-9
        lanes[job] = heapq.heappop(free_at)[1] if is_free else len(free_at)
        heapq.heappush(free_at, (ends[job], lanes[job]))
    return lanes


def _clock(end_s: float) -> tuple[str, int]:
    unit, unit_s = (
        ("hours", 3600) if end_s > 7200 else ("minutes", 60) if end_s > 120 else ("seconds", 1)
    )
    return f"{unit} into the study", unit_s


def _half_axes(metric: str, label: str) -> Axes:
    axes = new_axes((4.7, 3.1), left=0.125, bottom=0.15)
    axes.set_xlabel(label)
    label_scores(axes.yaxis, metric)
    return axes


def _ordinary(tables: StudyTables, rows: pd.DataFrame) -> tuple[float, float]:
    """The span of these rows' scores without the bad outliers: the best is always within it."""
    scores = rows["score"]
    if not is_fraction(tables.metric):
        # One score a trial, or the leaders' many would make every other look extreme.
        low, high = outlier_fences(rows.drop_duplicates("trial")["score"].to_numpy())
        scores = scores[scores >= low if tables.direction == "maximize" else scores <= high]
    return scores.min(), scores.max()


def _score_axes(tables: StudyTables, rows: pd.DataFrame, label: str) -> Axes:
    axes, span = _half_axes(tables.metric, label), _ordinary(tables, rows)
    if outside := (~rows["score"].between(*span)).sum():
        axes.set_ylim(padded(*span))
        axes.set_xlabel(f"{label} ({format_count(outside, 'extreme score')} off the chart)")
    return axes
