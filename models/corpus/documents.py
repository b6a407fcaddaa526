"""A source's records as documents."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from hpo.errors import InputError, naming
from hpo.models.corpus.columns import candidate_keys, check_columns, choose_columns, column_key
from hpo.models.corpus.files import MAX_RECORD_CHARACTERS, find_files
from hpo.models.corpus.labels import LabelScheme, choose_scheme, refuse_merging
from hpo.models.corpus.source import Source
from hpo.models.corpus.tables import READERS, Record, has_header, read_records

SAMPLE_RECORDS = 200  # looked at before columns and the kind of label are chosen


@dataclass(frozen=True, slots=True)
class Document:
    id: str
    sections: tuple[str, ...]  # those that are not empty
    labels: tuple[str, ...]  # main first
    date: str | None  # as written: only the whole column can tell what 01/02/2024 means
    place: str = field(default="", compare=False)  # file and line

    @property
    def text(self) -> str:
        return "\n".join(self.sections)


class _Row(NamedTuple):
    """A record's values by role, as text."""

    place: str
    text: list[str]
    label: list[list[str]]  # a list a column
    id: str
    date: str


class Documents:
    """Streams a source's documents, anew for each iteration.

    A given `scheme` is used as it is. With `labelled=False`, labels are not read and every record
    yields a document. `merge_codes` lets patent codes be cut to subclasses with no level set.
    """

    def __init__(
        self,
        source: Source,
        *,
        scheme: LabelScheme | None = None,
        labelled: bool = True,
        merge_codes: bool = False,
    ) -> None:
        self.source = source
        self.files = find_files(source.paths, READERS)
        self.skipped: dict[str, int] = {}
        self.columns: dict[str, list[str]] = {}  # role to the names used, in any file
        self._given_scheme = scheme
        self._labelled = labelled
        self._may_merge = merge_codes or scheme is not None or source.level is not None

    @cached_property
    def scheme(self) -> LabelScheme:
        if self._given_scheme is not None:
            return self._given_scheme
        rows = self._rows() if self._labelled else ()
        labels = (row.label[0] for row in rows if row.label and any(row.label[0]))
        return choose_scheme(self.source, list(chain(*islice(labels, SAMPLE_RECORDS))))

    def __iter__(self) -> Iterator[Document]:
        scheme = self.scheme
        skipped: Counter[str] = Counter()
        self.skipped = {}
        for number, row in enumerate(self._rows(), 1):
            sections = tuple(filter(None, row.text))
            try:
                labels = self._labels(row, scheme) if self._labelled and sections else ()
            except InputError as error:
                raise InputError(f"{row.place}: {error}") from error
            if self._labelled and not labels:
                skipped["no label" if sections else "no text"] += 1
                self.skipped.update(skipped)
            else:
                yield Document(row.id or str(number), sections, labels, row.date or None, row.place)

    def _labels(self, row: _Row, scheme: LabelScheme) -> tuple[str, ...]:
        if len(row.label) > 1:
            if any(len(values) > 1 for values in row.label):
                raise InputError("a level's column holds a list. Give each level one value.")
            return scheme.parse([scheme.join_levels(["".join(values) for values in row.label])])
        values = list(chain(*row.label))
        if scheme.kind == "patent" and not self._may_merge:
            refuse_merging(values)
        return scheme.parse(values)

    def _rows(self) -> Iterator[_Row]:
        for path in self.files:
            yield from self._rows_of(path)

    def _rows_of(self, path: Path) -> Iterator[_Row]:
        records = read_records(path, candidate_keys(self.source))
        sample = list(islice(records, SAMPLE_RECORDS))
        seen = dict.fromkeys(name for record in sample for name in record.names)
        # Data to predict often lacks the training data's id and date columns.
        roles = ("text", "label", "id", "date") if self._labelled else ("text",)
        if sample and (has_header(path) or len(sample) < SAMPLE_RECORDS):
            self._check(path, seen, roles)
        names: tuple[str, ...] | None = None
        for record in chain(sample, records):
            if record.names != names:  # JSON rows each have keys of their own
                names = record.names
                seen.update(dict.fromkeys(names))
                positions = self._locate(record, seen)
            yield _pick(record, positions)
        if sample:
            self._check(path, seen, roles)

    def _check(self, path: Path, seen: dict[str, None], roles: tuple[str, ...]) -> None:
        with naming(path):
            check_columns(self.source, seen, roles)

    def _locate(self, record: Record, seen: dict[str, None]) -> dict[str, list[int | None]]:
        """For each role, where its columns are in this record."""
        keys = [column_key(name) for name in record.names]
        chosen = vars(choose_columns(self.source, set(map(column_key, seen))))
        positions: dict[str, list[int | None]] = {}
        for role, wanted in chosen.items():
            used = self.columns.setdefault(role, [])
            positions[role] = []
            for key in wanted if self._labelled or role != "label" else ():
                names = [name for name in record.names if column_key(name) == key]
                if len(names) > 1:
                    raise InputError(
                        f"{record.place}: the columns {names} have the same name. Rename one."
                    )
                used += [name for name in names if name not in used]
                positions[role].append(keys.index(key) if names else None)
        return positions


def _pick(record: Record, positions: dict[str, list[int | None]]) -> _Row:
    def cells(role: str) -> list[list[str]]:
        return [[] if at is None else _as_texts(record, at) for at in positions[role]]

    text = ["\n".join(parts) for parts in cells("text")]
    if sum(map(len, text)) > MAX_RECORD_CHARACTERS:
        raise InputError(
            f"{record.place}: the text is longer than {MAX_RECORD_CHARACTERS:,} characters. "
            "Shorten or remove it."
        )
    identifier, date = (" ".join(chain(*cells(role))) for role in ("id", "date"))
    return _Row(record.place, text, cells("label"), identifier, date)


def _as_texts(record: Record, position: int) -> list[str]:
    """A value, or each item of a list, as text. Missing and blank ones are left out."""
    value = record.values[position]
    texts = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict | list | tuple | bytes):
            raise InputError(
                f"{record.place}: {record.names[position]!r} holds nested or binary data. "
                "Give it a text, a number or a plain list of them, or name another column."
            )
        if text := (item if isinstance(item, str) else _spell(item)).strip():
            texts.append(text)
    return texts


def _spell(item: Any) -> str:
    if item is None or (isinstance(item, float) and math.isnan(item)):
        return ""
    if isinstance(item, float) and item.is_integer():  # pandas' integers, once one is missing
        return str(int(item))
    return str(item).lower() if isinstance(item, bool) else str(item)
