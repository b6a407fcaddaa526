"""PatentsView's tables, joined by patent. They are joined on disk: one has 50 million rows."""

import re
import sqlite3
import weakref
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from hpo.errors import HpoError, InputError
from hpo.models.corpus.columns import column_key
from hpo.models.corpus.formats.rows import Row, Table, spell


class Part(NamedTuple):
    column: str  # of the joined table
    form: str  # its value, from the columns of one of PatentsView's
    order: str | None = None  # where a patent has several rows


PARTS = (
    Part("patent_title", "{patent_title}"),
    Part("patent_title", "{application_title}"),
    Part("patent_date", "{patent_date}"),
    Part("patent_date", "{published_date}"),
    Part("patent_abstract", "{patent_abstract}"),
    Part("patent_abstract", "{application_abstract}"),
    Part("summary_text", "{summary_text}"),
    Part("description_text", "{description_text}"),
    Part("claims", "{claim_text}", "claim_sequence"),
    Part("cpc", "{cpc_group}", "cpc_sequence"),
    Part("ipc", "{section}{ipc_class:0>2}{subclass} {main_group}/{subgroup:0>2}", "ipc_sequence"),
)
KEYS = ("pgpub_id", "patent_id")
_NEEDS = {part: [*re.findall(r"{(\w+)", part.form), *filter(None, [part.order])] for part in PARTS}
COLUMN_KEYS = frozenset(column_key(name) for names in (KEYS, *_NEEDS.values()) for name in names)


def is_named_as_table(file: str) -> bool:
    return re.match(r"p?g_[a-z]", PurePath(file).name) is not None


class Join:
    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)  # a file that deletes itself
        weakref.finalize(self, self._database.close)
        self._database.execute("CREATE TABLE parts (patent, name, position, value)")
        self._columns: dict[str, None] = {}
        self._files: dict[str, None] = {}

    def add(self, table: Table) -> bool:
        """False for a table that has no part of a document, such as that of the inventors."""
        present = {column_key(name): name for name in table.header or ()}
        key = next(filter(None, (present.get(column_key(name)) for name in KEYS)), None)
        parts = [part for part in PARTS if all(column_key(n) in present for n in _NEEDS[part])]
        if key is None or not parts:
            return False
        self._files[table.file] = None
        for part in parts:
            self._columns[part.column] = None
            spelled = {name: present[column_key(name)] for name in _NEEDS[part]}
            try:
                self._database.executemany(
                    "INSERT INTO parts VALUES (?, ?, ?, ?)", _values(table, key, part, spelled)
                )
            except sqlite3.OperationalError as error:
                raise HpoError(
                    f"{table.file} cannot be joined ({error}). Set TMPDIR to a larger disk."
                ) from error
        return True

    def tables(self) -> Iterator[Table]:
        header = ("patent_id", *self._columns)
        return Table(" + ".join(self._files), "PatentsView", "patent", header).filled(self._rows())

    def _rows(self) -> Iterator[tuple[str, Row]]:
        execute = self._database.execute
        execute("CREATE INDEX IF NOT EXISTS by_patent ON parts (patent)")
        query = "SELECT name, value FROM parts WHERE patent = ? ORDER BY position, rowid"
        for (patent,) in execute("SELECT patent FROM parts GROUP BY patent ORDER BY min(rowid)"):
            values: dict[str, dict[str, None]] = {name: {} for name in self._columns}
            for name, value in execute(query, (patent,)):
                values[name][value] = None
            joined = {name: "\n".join(each) for name, each in values.items()}
            yield patent, {"patent_id": patent, **joined}


def _values(
    table: Table, key: str, part: Part, spelled: dict[str, str]
) -> Iterator[tuple[str, str, float, str]]:
    for index, row in enumerate(table.rows):
        cells = {name: spell(row[column]).strip() for name, column in spelled.items()}
        try:
            position = float(cells[part.order]) if part.order else 0
        except ValueError:
            raise InputError(
                f"{table.place(index)}: {part.order} must be a number. Correct or remove the row."
            ) from None
        patent = spell(row[key]).strip().removesuffix(".0")  # as pandas writes a number
        yield patent, part.column, position, part.form.format_map(cells)
