"""Writing a study's search as the logs that HpBandSter's own loader reads."""

import json
import logging
import math
from pathlib import Path
from typing import Any

from hpo.errors import InputError
from hpo.files import is_taken, replacing
from hpo.hpbandster_logs import (
    CONFIGS,
    FORMAT_VERSION,
    MODEL_PICK,
    NOTE_NAMES,
    NOTES,
    RESULTS,
    SPACE,
)
from hpo.search.limits import charge
from hpo.store import StoredAttempt
from hpo.study import Study
from hpo.workers.adapter import config_id

_IS_MODEL_PICK = {"model": True, "random": False}  # an imported trial's is unknown

log = logging.getLogger("hpo")


def export_logs(study: Study, folder: Path) -> list[Path]:
    if is_taken(folder) and not (folder / NOTES).is_file():
        raise InputError(f"{folder} exists, and is no earlier export. Give a new or empty folder.")
    if not (ended := [attempt for attempt in study.ended if attempt.job.purpose == "search"]):
        raise InputError(f"{study.folder} has no finished search job yet. See `hpo status`.")
    jobs = {attempt.job.trial: attempt.job for attempt in ended}
    notes = {name: study.notes[name] for name in NOTE_NAMES if name in study.notes}
    files: dict[str, list[Any]] = {
        NOTES: [{"format_version": FORMAT_VERSION} | notes],
        CONFIGS: [
            [config_id(trial), job.config, {MODEL_PICK: _IS_MODEL_PICK.get(job.origin)}]
            for trial, job in sorted(jobs.items())
        ],
        RESULTS: [_result_line(study, attempt) for attempt in ended],
        SPACE: [study.notes["space"]],
    }
    for name, lines in files.items():
        with replacing(folder / name) as draft:
            draft.write_text("".join(f"{json.dumps(line)}\n" for line in lines), encoding="utf-8")
    if reruns := sum(attempt.job.purpose == "finalist" for attempt in study.ended):
        log.warning(
            f"The format has no place for the finalists' {reruns} reruns. HpBandSter's incumbent "
            f"is the search's leader, which need not be the study's best, trial {study.best.trial}."
        )
    return [folder / name for name in files]


def _result_line(study: Study, attempt: StoredAttempt) -> list[Any]:
    job, result = attempt.job, attempt.result
    started = attempt.finished_s - result.seconds
    times = {"submitted": started, "started": started, "finished": attempt.finished_s}
    head = [config_id(job.trial), float(job.budget), times]
    if result.status == "failed":
        return [*head, None, result.error]
    # HpBandSter takes the least loss, and a NaN can win that comparison.
    loss = math.inf if result.score is None else study.sign * result.score
    info = {"score": result.score, "start": job.budget - charge(job, result)}
    return [*head, {"loss": loss, "info": info}, None]
