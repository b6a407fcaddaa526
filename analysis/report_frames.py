"""A report's tables in full, for saving as files."""

from dataclasses import asdict

import pandas as pd

from hpo.analysis import summary
from hpo.analysis.report import Report
from hpo.analysis.tables import StudyTables


def report_frames(report: Report) -> dict[str, pd.DataFrame]:
    """Every report has the same names. A table that does not apply is empty."""
    tables, importance = report.tables, report.importance
    ranked = report.live if importance.reliable else []
    effects = [
        (name, *point)
        for name in ranked
        for point in zip(*asdict(importance.effects[name]).values(), strict=True)
    ]
    pairs = [(*pair, share) for pair, share in importance.pairs.items() if ranked]
    rungs = [
        {"low": step.low, "high": step.high, **asdict(step.agreement)}
        for step in summary.rung_steps(tables)
    ]
    return {
        "trials": _trials(tables),
        "importance": _shares(report),
        "pairs": pd.DataFrame(pairs, columns=["first", "second", "share"]),
        "effects": pd.DataFrame(effects, columns=["parameter", "value", "mean", "low", "high"]),
        "curves": tables.curves,
        "jobs": tables.jobs,
        "rungs": pd.DataFrame(rungs),
        "comparisons": pd.DataFrame(map(asdict, tables.comparisons.values())),
        "failures": pd.DataFrame(map(asdict, tables.failures)),
        "check": pd.DataFrame(tables.check.to_dict()["trials"] if tables.check else []),
    }


def _trials(tables: StudyTables) -> pd.DataFrame:
    trials = summary.listed_trials(tables)[["trial", "status", "score", "budget", "origin"]]
    rows = [tables.configs[trial] for trial in trials["trial"]]
    configs = pd.DataFrame(rows, trials.index, list(tables.space))
    configs = configs.rename(columns={name: f"config.{name}" for name in trials})
    return pd.concat([trials, configs], axis=1)


def _shares(report: Report) -> pd.DataFrame:
    checks = [("whole space", check) for check in report.importance.checks]
    if good := report.importance.among_good:
        checks.append(("good configs", good))
    rows = [
        (name, check.budget, scope, check.main[name], *check.intervals[name])
        for scope, check in checks
        if check.passes and check.main
        for name in report.live
    ]
    return pd.DataFrame(rows, columns=["parameter", "budget", "scope", "share", "low", "high"])
