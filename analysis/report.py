"""A study's report, as one self-contained page."""

from collections import ChainMap
from collections.abc import Mapping
from functools import cached_property

from hpo.analysis import search_charts, summary
from hpo.analysis.advice import advise
from hpo.analysis.drawing import Chart
from hpo.analysis.findings import MIN_FIT, Importance
from hpo.analysis.importance import MIN_PAIR_SHARE
from hpo.analysis.next_study import next_study_file
from hpo.analysis.pages import render_page
from hpo.analysis.report_charts import MAX_AXES, report_charts
from hpo.analysis.suggestions import suggest_space
from hpo.analysis.tables import StudyTables

MAX_CELLS = 6000  # in the page's table of trials
TOP_PAIRS = 5


class Report:
    def __init__(
        self,
        tables: StudyTables,
        importance: Importance,
        cross_check: Mapping[str, float] | None = None,
    ) -> None:
        self.tables, self.importance, self.cross_check = tables, importance, cross_check or {}
        self.varying = [name for name in importance.main if tables.space[name].size > 1]
        self.live = [name for name in self.varying if name not in importance.inert]
        self.suggestions = suggest_space(tables, importance)
        self.advice = advise(tables, importance, self.suggestions)

    @cached_property
    def next_study(self) -> str | None:
        if not self.tables.study_file or self.tables.best_trial is None:
            return None
        search = ChainMap(*(dict(each.search) for each in self.advice))
        return next_study_file(self.tables, self.suggestions, search)

    def page(self, version: str | None = None) -> str:
        """With a `version`, the page keeps asking its server for a newer one."""
        tables, importance = self.tables, self.importance
        trials = summary.listed_trials(tables)
        drawn = {frozenset(pair) for pair in importance.surfaces}
        pairs = [
            (pair, share)
            for pair, share in importance.pairs.items()
            if share >= MIN_PAIR_SHARE and frozenset(pair) not in drawn
        ]
        return render_page(
            "report.html",
            report=self,
            study=tables,
            importance=importance,
            version=version,
            min_fit=MIN_FIT,
            max_axes=MAX_AXES,
            other_pairs=pairs[:TOP_PAIRS],
            edges=summary.best_edges(tables),
            describe=summary.describe_values,
            cost=summary.cost(tables),
            steps=summary.rung_steps(tables),
            trials=list(trials.head(MAX_CELLS // (5 + len(self.varying))).itertuples()),
            thinned=trials["score"].count() > search_charts.MAX_CURVES,
            charts=self.charts,
            changes_study=any(each.search for each in self.advice)
            or any(each.change != "kept" for each in self.suggestions.values()),
        )

    @cached_property
    def charts(self) -> dict[str, Chart]:
        return report_charts(self.tables, self.importance, self.live)
