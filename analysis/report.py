"""A study's views: one self-contained page, and the same charts and tables as files."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property, partial

import pandas as pd

from hpo.analysis import importance_charts, search_charts, summary
from hpo.analysis.advice import advise
from hpo.analysis.drawing import Chart, padded
from hpo.analysis.findings import MIN_FIT, Importance
from hpo.analysis.importance import MIN_PAIR_SHARE
from hpo.analysis.next_study import next_study_file, suggest_space
from hpo.analysis.pages import render_page
from hpo.analysis.tables import StudyTables

MAX_CELLS = 6000  # in the page's table of trials
MAX_EFFECTS = 12
MAX_AXES = 8
TOP_PAIRS = 5


class Report:
    def __init__(
        self,
        tables: StudyTables,
        importance: Importance,
        cross_check: Mapping[str, float] | None = None,
    ) -> None:
        self.tables, self.importance, self.cross_check = tables, importance, cross_check or {}
        self.ranked = summary.ranked_trials(tables)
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
            other_pairs=pairs[:TOP_PAIRS],
            edges=summary.best_edges(tables),
            describe=summary.describe_values,
            cost=summary.cost(tables),
            steps=summary.rung_steps(tables),
            trials=list(self._trials().head(MAX_CELLS // (5 + len(self.varying))).itertuples()),
            thinned=len(self.ranked) > search_charts.MAX_CURVES,
            charts=self.charts,
        )

    @cached_property
    def charts(self) -> dict[str, Chart]:
        """By a name that is safe in a path."""
        return self._search_charts() | (
            self._importance_charts() if self.importance.reliable else {}
        )

    def frames(self) -> dict[str, pd.DataFrame]:
        tables, importance = self.tables, self.importance
        trials = self._trials()[["trial", "status", "score", "budget", "origin"]]
        configs = pd.DataFrame(
            [tables.configs[t] for t in trials["trial"]], trials.index, [*tables.space]
        )
        configs = configs.rename(columns={name: f"config.{name}" for name in trials})
        shares = [
            (name, check.budget, scope, check.main[name], *check.intervals[name])
            for scope, checks in [
                ("whole space", importance.checks),
                ("good configs", [importance.among_good]),
            ]
            for check in checks
            if check and check.passes and check.main
            for name in self.live
        ]
        effects = [
            (name, *point)
            for name in self.live * importance.reliable
            for point in zip(*asdict(importance.effects[name]).values(), strict=True)
        ]
        pairs = [(*pair, share) for pair, share in importance.pairs.items() if importance.reliable]
        rows = {
            "rungs": [
                {"low": s.low, "high": s.high, **asdict(s.agreement)}
                for s in summary.rung_steps(tables)
            ],
            "comparisons": [*map(asdict, tables.comparisons.values())],
            "failures": [*map(asdict, tables.failures)],
            "check": tables.check.to_dict()["trials"] if tables.check else [],
        }
        frames = {
            "trials": pd.concat([trials, configs], axis=1),
            "importance": pd.DataFrame(
                shares, columns=["parameter", "budget", "scope", "share", "low", "high"]
            ),
            "pairs": pd.DataFrame(pairs, columns=["first", "second", "share"]),
            "effects": pd.DataFrame(effects, columns=["parameter", "value", "mean", "low", "high"]),
            "curves": tables.curves,
            "jobs": tables.jobs,
            **{name: pd.DataFrame(each) for name, each in rows.items()},
        }
        return {name: frame for name, frame in frames.items() if len(frame)}

    def _trials(self) -> pd.DataFrame:
        """The ranked trials, and then the last job of each that has no score."""
        search = self.tables.jobs[self.tables.jobs["purpose"] == "search"]
        last = search.drop_duplicates("trial", keep="last")
        trials = pd.concat([self.ranked, last]).drop_duplicates("trial")
        return trials.assign(status=trials["trial"].map(last.set_index("trial")["status"]))

    def _search_charts(self) -> dict[str, Chart]:
        tables, check, charts = self.tables, self.tables.check, {}
        scored, curves = map(summary.search_scores, (tables.jobs, tables.curves))
        if len(scored):
            draw = partial(search_charts.progress_chart, tables, scored)
            charts["progress"] = Chart("Progress over time", draw)
        if len(scored) and curves["trial"].duplicated().any():
            draw = partial(search_charts.learning_chart, tables, curves, [*self.ranked["trial"]])
            charts["learning-curves"] = Chart("Learning curves", draw)
        if len(self.ranked) > 1 and self.live:
            draw = partial(search_charts.parallel_chart, tables, self.ranked, self.live[:MAX_AXES])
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

    def _importance_charts(self) -> dict[str, Chart]:
        tables, importance = self.tables, self.importance
        draw = partial(importance_charts.shares_chart, importance, self.live)
        charts = {"importance": Chart(f"Share of the variance in {tables.metric}", draw)}
        effects = {name: importance.effects[name] for name in self.live[:MAX_EFFECTS]}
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
