"""Studies and data, in a few plain lines."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hpo.analysis.formatting import (
    format_budget,
    format_count,
    format_duration,
    format_score,
    format_share,
    format_value,
)
from hpo.study import Study

if TYPE_CHECKING:
    from hpo.analysis.findings import Importance
    from hpo.analysis.report import Report
    from hpo.forecasting import Forecast


def describe_status(study: Study) -> str:
    status = study.status()
    left_s = status["time_left_s"]
    spent = format_budget(status["epochs"], study.notes.get("budget_unit", "epochs"))
    lines = [
        f"{study.folder}: {status['state']} after {format_duration(status['elapsed_s'])}"
        + (f", about {format_duration(left_s)} left" if left_s else ""),
        f"{format_count(status['trials'], 'trial')} ({status['failed']} failed), {spent}",
    ]
    if status["best"]:
        lines += ["", describe_best(study)]
    if comparisons := status["comparisons"]:
        lines += ["", *(each["sentence"] for each in comparisons.values())]
    if workers := status["workers"]:
        lines += ["", "Workers"]
        width = max(len(worker["name"]) for worker in workers)
        for worker in workers:
            doing = worker["job"] or worker["state"]
            doing += f", at {worker['reached']:g}" if worker["reached"] else ""
            share = f"{worker['busy_share']:4.0%} busy"
            lines.append(f"  {worker['name']:{width}}  {worker['device']:8}  {share}  {doing}")
    if status["failures"]:
        lines += ["", "Failures"]
        for failure in status["failures"]:
            retried = f" ({failure['retried']} retried)" if failure["retried"] else ""
            lines += [
                f"  {failure['count']} x {failure['cause']}{retried}",
                f"    {failure['log']}",
            ]
    return "\n".join(lines)


def describe_forecast(forecast: "Forecast") -> str:
    least, usual, most = (
        format_duration(3600 * hours) for hours in sorted([forecast.hours, *forecast.hours_range])
    )
    spread = f" ({least} to {most}, by which configs do well)" if least != most else ""
    gpu = f", and {forecast.gpu_memory_gb:.1f} GB on its GPU" if forecast.gpu_memory_gb else ""
    facts = {
        "time": f"about {usual}{spread}",
        "work": f"{format_count(forecast.epochs, 'epoch')} in about "
        + format_count(forecast.trials, "trial"),
        "an epoch": " to ".join(map(format_duration, forecast.epoch_seconds_range)),
        "memory": f"up to {forecast.memory_gb:.1f} GB for each worker{gpu}",
        "disk": f"up to {forecast.disk_gb:.1f} GB on each machine",
    }
    failures = [f"A config failed: {cause}" for cause in forecast.failures]
    heading = f"Forecast for {format_count(forecast.workers, 'worker')}"
    return "\n".join([heading, *aligned(facts), *failures])


def describe_best(study: Study) -> str:
    best, metric = study.best, study.notes["metric"]
    heading = (
        f"Best: trial {best.trial}, {metric} {format_score(best.score, metric)} ({best.basis})"
    )
    values = {name: format_value(each) for name, each in best.config.items()}
    return "\n".join([heading, *aligned(values)])


def aligned(values: Mapping[str, Any]) -> list[str]:
    width = max(map(len, values), default=0)
    return [f"  {name:{width}}  {value}" for name, value in values.items()]


def describe_importance(
    importance: "Importance", cross_check: Mapping[str, float] | None = None
) -> str:
    shares = {}
    for name, share in importance.main.items():
        if name in importance.inert:
            shares[name] = f"could not matter. {importance.inert[name]}"
        elif importance.reliable:
            low, high = importance.intervals[name]
            shares[name] = f"{format_share(share):>4}  ({low:.0%} to {high:.0%})"
            if cross_check and name in cross_check:
                shares[name] += f"  fanova: {format_share(cross_check[name])}"
    return "\n".join([importance.verdict, *aligned(shares)])


def describe_report(report: "Report") -> str:
    check = report.tables.check
    parts = [
        [describe_importance(report.importance, report.cross_check)],
        [each.sentence for each in report.tables.comparisons.values()],
        check.sentences if check else [],
        [f"{each.action}. {each.reason}" for each in report.advice],
    ]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)
