"""Reads a table with a row for each result and a column for each parameter."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ConfigSpace import ConfigurationSpace

from hpo.errors import InputError, suggest
from hpo.importing.history import History, ImportedTrial, Outcome, checked_budget, result_of
from hpo.models.corpus.columns import column_key
from hpo.models.corpus.formats.rows import spell
from hpo.models.corpus.tables import WORKBOOKS, Record, read_records
from hpo.spaces.encoding import Config
from hpo.spaces.stored import listed_values

SUFFIXES = (".csv", ".tsv", ".parquet", *WORKBOOKS)

_SCORES = {"score": None, "loss": "minimize", "accuracy": "maximize"}
_ROLES = ("trial", "budget", "status", "seconds", "origin", "error", "purpose", "draw", "worker")
_BLANKS = ("", "na", "n/a", "#n/a", "null")
_DECIMAL_COMMA = re.compile(r"[-+]?[\d.]*\d,\d+([eE][-+]?\d+)?")


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    score: str | None = None
    budget: str | None = None
    direction: str | None = None
    encoding: str | None = None


def read_table(path: Path, space: ConfigurationSpace | None, options: TableOptions) -> History:
    named = filter(None, [options.score, options.budget])
    wanted = set(map(column_key, [*_SCORES, *_ROLES, *named]))
    records = [
        record._replace(values=list(map(spell, record.values)))
        for record in read_records(path, wanted, options.encoding)
    ]
    if not records:
        raise InputError(f"{path} has no rows. Give a header, and a row for each result.")
    names = records[0].names
    roles = _roles(path, names, options)
    direction = options.direction or _SCORES.get(column_key(roles["score"]))
    if direction is None:
        raise InputError(
            f"{path} does not tell whether a higher {roles['score']} is better. "
            "Pass --direction maximize or --direction minimize."
        )
    others = [name for name in names if name and name not in roles.values()]
    parameters = {name: name.removeprefix("config.") for name in others}
    history = History({}, [], {"optimizer": "unknown", "direction": direction})
    if space is not None and (unused := [name for name in others if parameters[name] not in space]):
        history.remarks.append(f"Columns that the space lacks were left out: {', '.join(unused)}.")
        parameters = {name: each for name, each in parameters.items() if name not in unused}
    if "budget" not in roles:
        history.remarks.append("There is no budget column, so every result counts as budget 1.")
    for record in records:
        _add_row(history, _Row(record, roles), parameters, space)
    return history


def _roles(path: Path, names: tuple[str, ...], options: TableOptions) -> dict[str, str]:
    """The column that holds each fact that is not a parameter."""
    for name in filter(None, names):
        if names.count(name) > 1:
            raise InputError(f"{path} has two columns named {name!r}. Rename or remove one.")
    columns = {column_key(name): name for name in names}
    roles = {role: columns[role] for role in _ROLES if role in columns}
    for role, asked in (("score", options.score), ("budget", options.budget)):
        if asked is not None:
            if (column := columns.get(column_key(asked))) is None:
                raise InputError(f"{path} has no column {asked!r}. {suggest(asked, names)}")
            roles = {key: each for key, each in roles.items() if each != column} | {role: column}
    if "score" not in roles:
        if len(found := [columns[key] for key in _SCORES if key in columns]) != 1:
            raise InputError(
                f"{path} does not have just one column named {', '.join(_SCORES)}. "
                f"Name the one to use with --score: {', '.join(names)}."
            )
        roles["score"] = found[0]
    return roles


class _Row:
    def __init__(self, record: Record, roles: Mapping[str, str]) -> None:
        self.place = record.place
        self._roles = roles
        # An export puts an apostrophe before text that a spreadsheet would take for a formula.
        cells = (re.sub(r"^'(?=[-=+@])", "", cell.strip()) for cell in record.values)
        self.cells = dict(zip(record.names, cells, strict=True))

    def text(self, role: str) -> str:
        cell = self.cells[self._roles[role]] if role in self._roles else ""
        return "" if cell.lower() in _BLANKS else cell

    def number(self, role: str, default: float | None = None) -> float:
        """`default` stands in for an empty cell, and no other."""
        if not (text := self.text(role)) and default is not None:
            return default
        with suppress(ValueError):
            if math.isfinite(number := float(text)) or role == "score":
                return number
        raise InputError(
            f"{self.place}: {self._roles[role]} is {text!r}. Write a plain number, as in 1234.5."
        )

    def has(self, role: str) -> bool:
        return role in self._roles


def _add_row(
    history: History, row: _Row, parameters: Mapping[str, str], space: ConfigurationSpace | None
) -> None:
    config: Config = {}
    for column, name in parameters.items():
        text = row.cells[column]
        choices = [] if space is None else listed_values(space[name])
        if spelt := [each for each in choices if text in _spellings(each)]:
            config[name] = spelt[0]
        elif text.lower() not in (*_BLANKS, "nan"):
            config[name] = _value(text, f"{row.place}: {column}")
    trial = int(row.number("trial")) if row.has("trial") else len(history.entries)
    origin = row.text("origin") if row.text("origin") in ("random", "model") else None
    first = history.entries.setdefault(trial, ImportedTrial(row.place, config, origin))
    if first.config != config:
        raise InputError(
            f"{row.place}: trial {trial} has another config in {first.place}. Give each config a "
            "number of its own, or pass --space if some columns are not parameters."
        )
    status, score = row.text("status").lower(), row.number("score", math.nan)
    failed = status == "failed" or (status != "diverged" and not row.text("score"))
    seconds = row.number("seconds", 0)
    history.outcomes.append(
        Outcome(
            trial=trial,
            budget=checked_budget(row.number("budget"), row.place) if row.has("budget") else 1,
            result=result_of(None if failed else score, seconds, row.text("error")),
            # A table has no clock, so its jobs are taken to have run one after another.
            finished_s=seconds + (history.outcomes[-1].finished_s if history.outcomes else 0),
            purpose="finalist" if row.text("purpose") == "finalist" else "search",
            draw=int(row.number("draw", 0)),
        )
    )


def _spellings(choice: Any) -> list[str]:
    """A space's file has a list where the study had a tuple."""
    return [str(choice), *([str(tuple(choice))] if isinstance(choice, list) else [])]


def _value(text: str, place: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _DECIMAL_COMMA.fullmatch(text):
        raise InputError(
            f"{place} is {text!r}. Write a plain number, as in 1234.5, or list it as a choice "
            "in a --space."
        )
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return int(number) if number.is_integer() else number
    return text
