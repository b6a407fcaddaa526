"""A source's rows as documents."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import Any

from hpo.errors import InputError
from hpo.models.corpus.codes import code_depth, split_codes
from hpo.models.corpus.formats.rows import Table
from hpo.models.corpus.labels import LabelScheme, choose_scheme, refuse_merging, unpack_lists
from hpo.models.corpus.picking import Picked, Picker
from hpo.models.corpus.source import Source

SAMPLE_RECORDS = 200  # looked at before the kind of label is chosen
# Among millions of records some codes are garbled, and users cannot correct an office's files.
_BULK_FORMATS = ("USPTO XML", "WIPO-alpha XML", "USPTO-2M", "HUPD", "PatentsView")
_GARBLED = "a main label that is no patent code"

Labels = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Document:
    id: str
    sections: tuple[str, ...]  # those that are not empty
    labels: Labels  # main first
    date: str | None  # as written: only the whole column can tell what 01/02/2024 means
    place: str = field(default="", compare=False)  # file and line

    @property
    def text(self) -> str:
        return "\n".join(self.sections)


@dataclass(frozen=True)
class Batch:
    """Consecutive documents, by column."""

    table: Table
    rows: Sequence[int]  # where in the table each is
    sections: list[tuple[str, ...]]
    labels: list[Labels]
    dates: list[str]
    ids: Callable[[], list[str]]  # by row of the table, and empty where there is none
    rows_before: int  # in all files

    def place(self, index: int) -> str:
        return self.table.place(self.rows[index])

    def __iter__(self) -> Iterator[Document]:
        ids = self.ids()
        columns = zip(self.rows, self.sections, self.labels, self.dates, strict=True)
        for row, sections, labels, date in columns:
            identifier = ids[row] or str(self.rows_before + row + 1)
            yield Document(identifier, sections, labels, date or None, self.table.place(row))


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
        self._picker = Picker(source, labelled=labelled)
        self.files = self._picker.files
        self.columns = self._picker.columns  # role to the names used, in any file
        self.unused_files = self._picker.tables.unused
        self.formats: dict[str, None] = {}
        self.skipped: dict[str, int] = {}
        self.first_skipped: dict[str, str] = {}  # the place, by reason
        self._given_scheme = scheme
        self._labelled = labelled
        self._may_merge = merge_codes or scheme is not None or source.level is not None

    @cached_property
    def scheme(self) -> LabelScheme:
        if self._given_scheme is not None:
            return self._given_scheme
        rows = (values for each in self._picker for values in each.labels[0])
        sample = islice(filter(None, rows), SAMPLE_RECORDS) if self._labelled else ()
        return choose_scheme(self.source, list(chain(*sample)))

    def __iter__(self) -> Iterator[Document]:
        return chain.from_iterable(self.batches())

    def batches(self) -> Iterator[Batch]:
        readers = {
            is_bulk: _LabelReader(self.scheme, is_bulk=is_bulk, may_merge=self._may_merge)
            for is_bulk in (False, True)
        }
        self.skipped, self.first_skipped = {}, {}
        rows_before = 0
        for picked in self._picker:
            table, sections, dates = picked.table, picked.sections, picked.dates
            is_unusual = table.encoding and not table.encoding.startswith("utf-8")
            self.formats[picked.format + (f" in {table.encoding}" if is_unusual else "")] = None
            rows: Sequence[int] = range(len(sections))
            reader = readers[picked.format in _BULK_FORMATS]
            labels: list[Labels] = reader.read(picked) if self._labelled else [()] * len(rows)
            if self._labelled and not all(labels):
                rows = [row for row in rows if labels[row] or self._skip(picked, row)]
                sections, dates = [sections[row] for row in rows], [dates[row] for row in rows]
                labels = [labels[row] for row in rows]
            if rows:
                yield Batch(table, rows, sections, labels, dates, picked.ids, rows_before)
            rows_before += len(table.rows)
        if self.unused_files and not rows_before:
            raise InputError(
                f"{next(iter(self.unused_files))} holds no labelled documents. Give a table whose "
                "header names a text and a label column (data.text, data.label), or lines that "
                "have a __label__. For a folder of text files for each class, set data.label = "
                '"folder".'
            )

    def describe_skipped(self) -> str:
        return ", ".join(f"{rows:,} with {reason}" for reason, rows in self.skipped.items())

    def _skip(self, picked: Picked, row: int) -> bool:
        is_garbled = picked.format in _BULK_FORMATS and picked.labels[0][row]
        reason = "no text" if not picked.sections[row] else _GARBLED if is_garbled else "no label"
        self.skipped[reason] = self.skipped.get(reason, 0) + 1
        self.first_skipped.setdefault(reason, picked.table.place(row))
        return False


class _LabelReader:
    def __init__(self, scheme: LabelScheme, *, is_bulk: bool, may_merge: bool) -> None:
        self._scheme, self._may_merge = scheme, may_merge
        self._may_be_garbled = is_bulk and scheme.kind == "patent"
        # Values recur, and so do most lists of them.
        self._value_labels = lru_cache(maxsize=1 << 18)(self._parse_value)
        self._list_labels = lru_cache(maxsize=1 << 17)(self._parse_list)

    def read(self, picked: Picked) -> list[Labels]:
        """Each row's labels: none for a row that cannot be used."""
        rows: list[Any] = picked.labels[0]
        parse: Callable[[Any], Labels] = self._list_labels
        if len(picked.labels) > 1:
            rows, parse = list(zip(*picked.labels, strict=True)), self._join_levels
        if not all(picked.sections):
            rows = [row if text else () for row, text in zip(rows, picked.sections, strict=True)]
        labels: list[Labels] = []
        try:
            labels.extend(map(parse, rows))  # after an error, it holds the rows before
        except InputError as error:
            raise InputError(f"{picked.table.place(len(labels))}: {error}") from error
        return labels

    def _parse_list(self, values: Labels) -> Labels:
        found = list(map(self._value_labels, values))
        if self._may_be_garbled and not all(found[:1]):
            return ()
        return tuple(dict.fromkeys(chain.from_iterable(found)))

    def _parse_value(self, value: str) -> Labels:
        values = [value]
        if self._may_be_garbled:
            codes = [code for item in unpack_lists(values) for code in split_codes(item)]
            values = list(filter(code_depth, codes)) if codes and code_depth(codes[0]) else []
        if self._scheme.kind == "patent" and not self._may_merge:
            refuse_merging(values)
        return self._scheme.parse(values)

    def _join_levels(self, levels: Sequence[Labels]) -> Labels:
        if any(len(values) > 1 for values in levels):
            raise InputError("a level's column holds a list. Give each level one value.")
        return self._scheme.parse([self._scheme.join_levels(list(map("".join, levels)))])
