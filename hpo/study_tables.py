"""A study as the plain tables that users and the analysis read."""

import math
from collections import defaultdict
from typing import TYPE_CHECKING

import pandas as pd

from hpo.analysis.comparisons import Entrant
from hpo.analysis.tables import Ceiling, StudyTables
from hpo.search.limits import charge
from hpo.search.winner import Best

if TYPE_CHECKING:
    from hpo.study import Study

_JOB_COLUMNS = [
    "job", "trial", "origin", "purpose", "draw", "start", "budget", "status", "score", "error",
    "worker", "seconds", "finished_s",
]  # fmt: skip


def jobs_frame(study: "Study") -> pd.DataFrame:
    rows = []
    for number, attempt in enumerate(study.ended):
        job, result = attempt.job, attempt.result
        rows.append(
            vars(job)
            | vars(result)
            | {
                "job": number,
                "start": job.budget - charge(job, result),
                "score": math.nan if result.score is None else result.score,
                "worker": attempt.worker,
                "finished_s": attempt.finished_s,
            }
        )
    return pd.DataFrame(rows, columns=_JOB_COLUMNS)


def results_frame(study: "Study", *, every_purpose: bool = False) -> pd.DataFrame:
    jobs = jobs_frame(study)
    configs = pd.DataFrame([each.job.config for each in study.ended], columns=list(study.space))
    first = ["trial", "budget", "score", "status", "seconds"]
    last = ["origin", "error", *(["purpose", "draw", "worker"] if every_purpose else [])]
    configs = configs.rename(columns={name: f"config.{name}" for name in first + last})
    frame = pd.concat([jobs[first], configs, jobs[last]], axis=1)
    purposes = ["search", "finalist"] if every_purpose else ["search"]
    return frame[jobs["purpose"].isin(purposes)].reset_index(drop=True)


def curves_frame(study: "Study") -> pd.DataFrame:
    """A run that reported no curve, as in imported logs, has a point for each of its jobs."""
    runs = defaultdict(list)
    for attempt in sorted(study.ended, key=lambda each: each.job.budget):
        runs[attempt.job.trial, attempt.job.purpose, attempt.job.draw].append(attempt)
    rows = []
    for run, attempts in runs.items():
        points = {each.job.budget: each.result.score for each in attempts}
        longest = max((each.result.curve for each in reversed(attempts)), key=len)
        points |= {point.budget: point.score for point in longest}
        rows += [
            (*run, budget, score) for budget, score in sorted(points.items()) if score is not None
        ]
    return pd.DataFrame(rows, columns=["trial", "purpose", "draw", "budget", "score"])


def study_tables(study: "Study", best: Best | None, entrants: dict[str, Entrant]) -> StudyTables:
    space, status, facts = study.space, study.status(), study.notes.get("parameters", {})
    notes = study.notes
    return StudyTables(
        folder=study.folder.resolve(),
        state=study.state,
        optimizer=notes["optimizer"],
        metric=notes["metric"],
        direction=notes["direction"],
        budget_unit=notes["budget_unit"],
        space=space,
        fixed=notes.get("fixed", {}),
        configs={job.trial: job.config for job in study.jobs},
        jobs=jobs_frame(study),
        curves=curves_frame(study),
        best_trial=best.trial if best else None,
        best_score=best.score if best else None,
        best_budget=best.budget if best else None,
        best_draws=best.draws if best else (),
        elapsed_s=notes.get("elapsed_s", 0.0),
        facts=notes.get("facts", {}),
        failures=study.failures,
        entrants=entrants,
        comparisons=study.comparisons,
        workers=status["workers"],
        time_left_s=status["time_left_s"],
        study_file=notes.get("study_file"),
        groups=facts.get("groups", {}),
        ceilings={name: Ceiling(*each) for name, each in facts.get("ceilings", {}).items()},
        legal=facts.get("legal", {}),
        subset_fraction=study.subset_fraction,
        check=study.check,
    )
