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
    from hpo.analysis.importance import Importance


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


def describe_importance(importance: "Importance") -> str:
    shares = {
        name: "{:>4}  ({:.0%} to {:.0%})".format(format_share(share), *importance.intervals[name])
        for name, share in importance.main.items()
    }
    return "\n".join([importance.verdict, *aligned(shares if importance.reliable else {})])
