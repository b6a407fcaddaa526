"""Which charts a study's report has."""

import re
from collections.abc import Sequence
from functools import partial

from hpo.analysis import importance_charts, search_charts, summary
from hpo.analysis.drawing import Chart, padded
from hpo.analysis.findings import Importance
from hpo.analysis.tables import StudyTables

MAX_EFFECTS = 12
MAX_AXES = 8
CHART_NAME = re.compile(
    r"progress|learning-curves|parallel-coordinates|timeline|check-(scores|epochs)"
    r"|importance|(effect|pair)-\d\d?"
)


def report_charts(
    tables: StudyTables, importance: Importance, live: Sequence[str]
) -> dict[str, Chart]:
    """Each by a `CHART_NAME`. `live` are the parameters that could matter."""
    charts = _of_search(tables, live)
    return charts | _of_importance(tables, importance, live) if importance.reliable else charts


def _of_search(tables: StudyTables, live: Sequence[str]) -> dict[str, Chart]:
    check, ranked, charts = tables.check, summary.ranked_trials(tables), {}
    scored, curves = map(summary.search_scores, (tables.jobs, tables.curves))
    if len(scored):
        draw = partial(search_charts.progress_chart, tables, scored)
        charts["progress"] = Chart("Progress over time", draw)
    if len(scored) and curves["trial"].duplicated().any():
        draw = partial(search_charts.learning_chart, tables, curves, [*ranked["trial"]])
        charts["learning-curves"] = Chart("Learning curves", draw)
    if len(ranked) > 1 and live:
        draw = partial(search_charts.parallel_chart, tables, ranked, live[:MAX_AXES])
        charts["parallel-coordinates"] = Chart("Parallel coordinates", draw)
    if tables.jobs["seconds"].any() and tables.jobs["finished_s"].any():
        charts["timeline"] = Chart(
            "Workers' timeline", partial(search_charts.timeline_chart, tables)
        )
    if check and check.trials:
        draw = partial(search_charts.subset_chart, check)
        charts["check-scores"] = Chart("Full data against subset", draw)
    if check and check.winner in check.trials:
        draw = partial(search_charts.epochs_chart, check)
        charts["check-epochs"] = Chart("The best config's epochs", draw)
    return charts


def _of_importance(
    tables: StudyTables, importance: Importance, live: Sequence[str]
) -> dict[str, Chart]:
    draw = partial(importance_charts.shares_chart, importance, live)
    charts = {"importance": Chart(f"Share of the variance in {tables.metric}", draw)}
    effects = {name: importance.effects[name] for name in live[:MAX_EFFECTS]}
    # One scale for all, so that a parameter that does little looks flat.
    limits = padded(
        min(min(each.low + each.mean) for each in effects.values()),
        max(max(each.high + each.mean) for each in effects.values()),
    )
    for place, (name, effect) in enumerate(effects.items(), 1):
        draw = partial(importance_charts.effect_chart, tables, name, effect, limits)
        charts[f"effect-{place}"] = Chart(name, draw)
    for place, pair in enumerate(importance.surfaces, 1):
        draw = partial(importance_charts.pair_chart, tables, importance, pair)
        charts[f"pair-{place}"] = Chart(" × ".join(pair), draw)
    return charts
