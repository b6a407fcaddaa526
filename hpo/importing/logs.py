"""Reads HpBandSter's logs."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from hpo.errors import InputError, check_format_version
from hpo.hpbandster_logs import CONFIGS, FORMAT_VERSION, MODEL_PICK, NOTE_NAMES, NOTES, RESULTS
from hpo.importing.history import History, ImportedTrial, Outcome, checked_budget, result_of
from hpo.models.corpus.decoding import read_lines
from hpo.search.winner import SIGNS


def read_logs(folder: Path) -> History:
    for name in (CONFIGS, RESULTS):
        if not (folder / name).is_file():
            raise InputError(
                f"{folder} has no {name}. Give the folder that HpBandSter's json_result_logger "
                "wrote, or a CSV file. A pickled result is never loaded, since it can run code."
            )
    entries = _read_configs(folder / CONFIGS)
    trials = {name: number for number, name in enumerate(entries)}
    exported = _read_notes(folder / NOTES)
    outcomes = list(_read_results(folder / RESULTS, trials, exported))
    began = min((each.finished_s - each.result.seconds for each in outcomes), default=0)
    return History(
        dict(enumerate(entries.values())),
        [replace(each, finished_s=each.finished_s - began) for each in outcomes],
        exported or {"optimizer": "HpBandSter", "direction": "minimize"},
    )


def _read_configs(path: Path) -> dict[str, ImportedTrial]:
    entries: dict[str, ImportedTrial] = {}
    for place, line in _json_lines(path):
        match line:
            case [list(name), dict(config), *rest] if len(rest) < 2:  # early logs have no info
                picked = rest[0].get(MODEL_PICK) if rest and isinstance(rest[0], dict) else None
                origin = None if picked is None else "model" if picked else "random"
                first = entries.setdefault(str(name), ImportedTrial(place, config, origin))
            case _:
                raise InputError(f"{place}: not [id, config, info]. Correct or remove the line.")
        if first.config != config:
            raise InputError(
                f"{place}: the id {name} has another config in {first.place}. "
                "Give each run's logs a folder of their own."
            )
    return entries


def _read_results(
    path: Path, trials: dict[str, int], exported: dict[str, Any]
) -> Iterator[Outcome]:
    sign = SIGNS[exported.get("direction", "minimize")]
    for place, line in _json_lines(path):
        try:
            name, budget, times, result, exception = line
            loss = None if result is None else result["loss"]
            score = None if loss is None else sign * float(loss)
            start = float(result["info"]["start"]) if exported and result else 0
            budget, started, finished = map(float, (budget, times["started"], times["finished"]))
        except (TypeError, ValueError, KeyError) as error:
            raise InputError(
                f"{place}: not [id, budget, times, result, exception] with numbers for the "
                f"budget, times and loss ({error!r}). Correct or remove the line."
            ) from error
        if str(name) not in trials:
            raise InputError(
                f"{place}: the id {name} is not in {CONFIGS}. Add its config, or remove the line."
            )
        yield Outcome(
            trial=trials[str(name)],
            budget=checked_budget(budget, place),
            result=result_of(score, max(0, finished - started), str(exception or ""), start),
            finished_s=finished,
        )


def _read_notes(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    match [notes for _, notes in _json_lines(path)]:
        case [{"format_version": int(version)} as notes]:
            check_format_version(path, version, FORMAT_VERSION)
            if notes.get("direction") in list(SIGNS):
                return {name: notes[name] for name in NOTE_NAMES if name in notes}
    raise InputError(f"{path} is not what `hpo export` wrote. Export again, or remove the file.")


def _json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(read_lines(path), 1):
        if text := line.lstrip("\ufeff").strip():
            place = f"{path}, line {number}"
            try:
                yield place, json.loads(text)  # which reads a bare NaN too
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"{place}: not valid JSON ({getattr(error, 'msg', error)}). Correct or remove "
                    "the line: a run that was killed may have left half of one."
                ) from error
