"""Evaluates a file of any model's predictions, matched to the documents by id."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from hpo.errors import InputError, naming
from hpo.files import spreadsheet_text
from hpo.models.corpus.codes import code_path
from hpo.models.corpus.columns import column_key
from hpo.models.corpus.documents import Documents
from hpo.models.corpus.files import find_files
from hpo.models.corpus.formats.rows import spell
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.source import PATENT_LEVELS, Source
from hpo.models.corpus.tables import READERS, Record, read_records
from hpo.models.evaluation import Evaluation

log = logging.getLogger("hpo")

_FORM = 'Write each as {"id": "7", "labels": ["best", "second"]}, as `hpo predict --json` does.'
_IDS_NAMED = 5
_WHOLE_NUMBER = re.compile(r"^0*([1-9]\d*|0)(?:\.0+)?$")
_COLUMNS = {"id", "labels", "label", *(f"label{rank}" for rank in range(1, 1000))}


class _Row(NamedTuple):
    place: str
    labels: list[str]  # as written


def evaluate_predictions(path: Path, source: Source) -> Evaluation:
    rows = _read_rows(path)
    documents = Documents(source, merge_codes=True)
    if documents.scheme.kind == "patent":
        level = _choose_level(path, rows, source)
        documents = Documents(source, scheme=LabelScheme("patent", level))
    rows = _match_ids(path, rows, documents)
    guesses = {}
    for identifier, row in rows.items():
        with naming(row.place):
            guesses[identifier] = documents.scheme.parse(row.labels)
    if (most := max(map(len, guesses.values()))) < 3:
        log.warning(f"{path} gives at most {most} of the 3 labels that three_guesses looks at.")
    return Evaluation(documents, ((document, guesses[document.id]) for document in documents))


def _read_rows(path: Path) -> dict[str, _Row]:
    rows: dict[str, _Row] = {}
    for file in find_files([str(path)], READERS):
        for record in read_records(file, _COLUMNS):
            if all(value in (None, "") for value in record.values):
                continue
            identifier, labels = _read_row(record)
            if identifier in rows:
                raise InputError(
                    f"{record.place}: the id {identifier!r} is repeated from "
                    f"{rows[identifier].place}. Keep one prediction for each document."
                )
            rows[identifier] = _Row(record.place, labels)
    if not rows:
        raise InputError(f"{path} holds no prediction. {_FORM}")
    return rows


def _read_row(record: Record) -> tuple[str, list[str]]:
    cells = dict(zip(map(column_key, record.names), record.values, strict=True))
    ranked = list(takewhile(cells.__contains__, (f"label{rank}" for rank in count(1))))
    columns = ranked or [key for key in ("labels", "label") if key in cells][:1]
    identifiers = _as_texts(cells.get("id"), record.place)
    if len(identifiers) != 1 or not columns:
        raise InputError(f"{record.place}: a prediction needs one id, and labels. {_FORM}")
    labels = [label for key in columns for label in _as_texts(cells[key], record.place)]
    if ranked:  # the CSV of `hpo predict`, where the label -1 is written '-1
        return _unguard(identifiers[0]), list(map(_unguard, labels))
    return identifiers[0], labels


def _unguard(cell: str) -> str:
    return cell[1:] if spreadsheet_text(cell[1:]) == cell else cell


def _as_texts(value: Any, place: str) -> list[str]:
    items = [item for item in (value if isinstance(value, list) else [value]) if item is not None]
    if not all(isinstance(item, str | int | float) for item in items):
        raise InputError(f"{place}: {value!r:.60} is no id or list of labels. {_FORM}")
    return [text for item in items if (text := spell(item).strip())]


def _choose_level(path: Path, rows: Mapping[str, _Row], source: Source) -> str:
    """The level asked for, or else the finest that both the predictions and the data reach."""
    scheme = LabelScheme("patent", source.level or PATENT_LEVELS[-1])
    depth = 1
    for row in rows.values():
        with naming(row.place):
            depth = max([depth, *(len(code_path(code)) for code in scheme.parse(row.labels))])
    predicted = PATENT_LEVELS[depth - 1]
    if source.level not in (None, predicted):
        raise InputError(
            f"The codes in {path} stop at the {predicted}, so none can be the right "
            f"{source.level}. Use --level {predicted}."
        )
    if source.level is None:
        documents = Documents(source, scheme=replace(scheme, level=predicted))
        depth = max((len(code_path(each.labels[0])) for each in documents), default=depth)
        log.info(f"Comparing codes at the {PATENT_LEVELS[depth - 1]}; --level chooses another.")
    return PATENT_LEVELS[depth - 1]


def _match_ids(path: Path, rows: Mapping[str, _Row], documents: Documents) -> dict[str, _Row]:
    """The rows, by their ids as the data spells them."""
    data = ", ".join(documents.source.paths)
    ids = Counter(document.id for document in documents)
    if repeated := [identifier for identifier, uses in ids.items() if uses > 1]:
        raise InputError(
            f"{data} repeats {_list_ids(repeated)}, so predictions cannot be matched to it. "
            "Give each document an id of its own, or name another column with --id."
        )
    known = set(ids)
    if documents.skipped:  # `hpo predict` answers those rows too
        known.update(document.id for document in Documents(documents.source, labelled=False))
    ours, theirs = _by_number(known), _by_number(rows)
    if len(ours) == len(known) and len(theirs) == len(rows):  # else 7 and 007 are two documents
        rows = {ours.get(number, written): rows[written] for number, written in theirs.items()}
    remedy = "Predict on the same data, or name its id column with --id."
    if missing := [identifier for identifier in ids if identifier not in rows]:
        raise InputError(f"{path} has no prediction for {_list_ids(missing)} of {data}. {remedy}")
    if extra := [identifier for identifier in rows if identifier not in known]:
        raise InputError(f"{rows[extra[0]].place}: {data} lacks {_list_ids(extra)}. {remedy}")
    return dict(rows)


def _by_number(ids: Collection[str]) -> dict[str, str]:
    """Spreadsheets and pandas save the id 0123 as 123 or 123.0."""
    return {_WHOLE_NUMBER.sub(r"\1", identifier): identifier for identifier in ids}


def _list_ids(ids: Collection[str]) -> str:
    named = ", ".join(f"{identifier!r:.60}" for identifier in list(ids)[:_IDS_NAMED])
    more = f" and {len(ids) - _IDS_NAMED:,} more" if len(ids) > _IDS_NAMED else ""
    return f"the id{'s' if len(ids) > 1 else ''} {named}{more}"
