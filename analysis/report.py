"""A study as one self-contained HTML page."""

from hpo.analysis import charts, summary
from hpo.analysis.importance import MIN_FIT, Importance
from hpo.analysis.pages import render_page
from hpo.analysis.tables import StudyTables

TOP_TRIALS = 15
TOP_PAIRS = 5
MIN_PAIR_SHARE = 0.01


def render_report(tables: StudyTables, importance: Importance) -> str:
    scored = summary.search_scores(tables.jobs)
    curves = summary.search_scores(tables.curves)
    ranked = summary.ranked_trials(tables)
    varying = [name for name in importance.main if tables.space[name].size > 1]
    pairs = [item for item in importance.pairs.items() if item[1] >= MIN_PAIR_SHARE]
    has_curves = curves["trial"].duplicated().any()
    return render_page(
        "report.html",
        study=tables,
        importance=importance,
        min_fit=MIN_FIT,
        varying=varying,
        pairs=pairs[:TOP_PAIRS],
        settings=summary.best_settings(tables),
        cost=summary.cost(tables),
        finalists=summary.finalists(tables),
        failures=summary.failures(tables),
        top_trials=list(ranked.head(TOP_TRIALS).itertuples()),
        progress=charts.progress_chart(tables, scored) if len(scored) else None,
        thinned=len(scored) > charts.MAX_POINTS or len(ranked) > charts.MAX_CURVES,
        learning=charts.learning_chart(tables, curves, list(ranked["trial"]))
        if has_curves
        else None,
        effects=_effect_charts(tables, importance, varying) if importance.reliable else {},
    )


def _effect_charts(tables: StudyTables, importance: Importance, names: list[str]) -> dict[str, str]:
    effects = importance.effects
    best = {} if tables.best_trial is None else tables.configs[tables.best_trial]
    # One scale for all, so that a parameter that does little looks flat.
    limits = charts.padded(
        min(min(effects[name].low + effects[name].mean) for name in names),
        max(max(effects[name].high + effects[name].mean) for name in names),
    )
    return {
        name: charts.effect_chart(tables.space[name], effects[name], best, tables.metric, limits)
        for name in names
    }
