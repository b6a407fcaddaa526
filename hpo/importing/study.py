"""Turns logs or a table into a study's folder, and accounts for every result."""

import shutil
import tempfile
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ConfigSpace import ConfigurationSpace

from hpo.analysis.formatting import format_count
from hpo.analysis.results import checked_rows
from hpo.errors import InputError
from hpo.files import replacing
from hpo.importing.history import History
from hpo.importing.inference import describe_inferred, infer_space
from hpo.importing.logs import read_logs
from hpo.importing.space_files import find_space_file, read_space_file
from hpo.importing.table import SUFFIXES, TableOptions, read_table
from hpo.models.corpus.files import format_suffix
from hpo.search.limits import Limits
from hpo.spaces.stored import space_to_plain
from hpo.store import DATABASE, LOGS, StoredAttempt, check_folder, writing_store
from hpo.workers.job import Job


@dataclass(frozen=True, kw_only=True)
class Account:
    """`results` is the sum of the four counts that follow it."""

    results: int
    ok: int
    failed: int
    diverged: int
    repeats: int
    trials: int
    random_trials: int
    configs_without_result: int
    budgets: list[float]
    space_inferred: bool
    remarks: list[str]

    def sentences(self) -> list[str]:
        budgets = [f"{budget:g}" for budget in self.budgets]
        shown = ", ".join(budgets) if len(budgets) <= 10 else f"{budgets[0]} to {budgets[-1]}"
        return [
            f"{format_count(self.results, 'result')}: {self.ok:,} with a score, {self.failed:,} "
            f"failed, {self.diverged:,} NaN or infinite, and {self.repeats:,} replaced by a "
            "repeat at the same budget.",
            f"{format_count(self.trials, 'trial')}, {self.random_trials:,} of them random, and "
            f"{format_count(self.configs_without_result, 'config')} left out for having no result.",
            f"Budgets: {shown}.",
            *self.remarks,
        ]


def import_study(
    source: Path, folder: Path, space_file: Path | None, options: TableOptions
) -> Account:
    check_folder(folder)
    if (folder / DATABASE).exists():
        raise InputError(f"{folder} holds a study already. Give a new or empty folder.")
    history, space = _read(source, space_file, options)
    if not history.outcomes:
        raise InputError(f"{source} holds no result. Import it once a job has ended.")
    inferred = space is None
    if space is None:
        space = infer_space(list(history.entries.values()))
        history.remarks.append(describe_inferred(space))
    attempts = _attempts(history, space)
    account = _account(history, attempts, inferred)
    notes = {
        "metric": "loss" if history.notes["direction"] == "minimize" else "score",
        "budget_unit": "budget",
        **history.notes,
        "imported_from": source.resolve().name,
        "state": "finished",
        "space": space_to_plain(space),
        "limits": asdict(Limits()),
        "elapsed_s": attempts[-1].finished_s,
        "facts": {"Imported from": source.resolve().name, "Read": " ".join(account.sentences())},
    }
    _save(folder, notes, attempts)
    return account


def _read(
    source: Path, space_file: Path | None, options: TableOptions
) -> tuple[History, ConfigurationSpace | None]:
    if source.is_dir():
        if options != TableOptions():
            raise InputError(
                "--score, --budget, --direction and --encoding are for tables. Leave them out."
            )
        space_file = space_file or find_space_file(source)
    elif not source.exists():
        raise InputError(f"{source} does not exist. Check the path.")
    elif format_suffix(source) not in SUFFIXES:
        raise InputError(
            f"{source} is not a .csv, .tsv, .parquet or Excel file. Give one, or the folder of "
            "HpBandSter's logs."
        )
    space = read_space_file(space_file) if space_file else None
    return read_logs(source) if source.is_dir() else read_table(source, space, options), space


def _attempts(history: History, space: ConfigurationSpace) -> list[StoredAttempt]:
    """In the order of ending. Of repeats the last is kept, as HpBandSter's own loader does."""
    entries = history.entries
    rows = checked_rows(
        space, {f"{each.place}: the config": each.config for each in entries.values()}
    )
    configs = {
        trial: {
            name: entry.config[name]
            for name, is_active in zip(space, ~np.isnan(row), strict=True)
            if is_active and name in entry.config
        }
        for (trial, entry), row in zip(entries.items(), rows, strict=True)
    }
    attempts = {}
    for outcome in history.outcomes:
        job = Job(
            trial=outcome.trial,
            config=configs[outcome.trial],
            origin=entries[outcome.trial].origin or "imported",
            purpose=outcome.purpose,
            draw=outcome.draw,
            start=outcome.result.start or 0,
            budget=outcome.budget,
            seed=0,
        )
        attempts[job.name] = StoredAttempt(
            job, "imported", outcome.result, True, outcome.finished_s
        )
    return sorted(attempts.values(), key=lambda attempt: attempt.finished_s)


def _account(history: History, attempts: list[StoredAttempt], inferred: bool) -> Account:
    statuses = Counter(attempt.result.status for attempt in attempts)
    origins = Counter(history.entries[trial].origin for trial in {a.job.trial for a in attempts})
    remarks = list(history.remarks)
    if origins[None]:
        remarks.append(
            f"{format_count(origins[None], 'trial')} of unknown origin. Where such trials crowd "
            "together, the importance check counts them as fewer."
        )
    return Account(
        results=len(history.outcomes),
        ok=statuses["ok"],
        failed=statuses["failed"],
        diverged=statuses["diverged"],
        repeats=len(history.outcomes) - len(attempts),
        trials=origins.total(),
        random_trials=origins["random"],
        configs_without_result=len(history.entries) - origins.total(),
        budgets=sorted({attempt.job.budget for attempt in attempts}),
        space_inferred=inferred,
        remarks=remarks,
    )


def _save(folder: Path, notes: dict[str, Any], attempts: list[StoredAttempt]) -> None:
    # Built elsewhere, so that an import that is cut short leaves no half of a study.
    with tempfile.TemporaryDirectory(prefix="hpo-import-") as scratch:
        with writing_store(Path(scratch), notes) as store, store.transaction():
            # Trials are ranked by their last job, and finalists follow the search.
            jobs = (attempt.job for attempt in attempts)
            for job in sorted(jobs, key=lambda job: (job.purpose != "search", job.budget)):
                store.add_job(job)
            for attempt in attempts:
                store.add_attempt(attempt)
        with replacing(folder / DATABASE) as draft:
            shutil.copyfile(Path(scratch) / DATABASE, draft)
    for attempt in attempts:
        if attempt.result.error:
            with replacing(folder / LOGS / f"{attempt.job.name}.log") as draft:
                text = attempt.result.log or attempt.result.error
                draft.write_text(text, encoding="utf-8", errors="backslashreplace")
