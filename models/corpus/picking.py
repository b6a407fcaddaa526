"""A source's rows, reduced to text, labels, id and date. Whole columns at once, for speed."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, NamedTuple

from hpo.errors import InputError, naming
from hpo.models.corpus.columns import Columns, check_columns, choose_columns
from hpo.models.corpus.decoding import too_long
from hpo.models.corpus.files import MAX_RECORD_CHARACTERS, find_files
from hpo.models.corpus.formats.plain import FOLDER, PLAIN
from hpo.models.corpus.formats.rows import Table, spell
from hpo.models.corpus.source import Source
from hpo.models.corpus.tables import READERS, Tables


class Picked(NamedTuple):
    """Each list has an entry for each of the table's rows."""

    table: Table
    format: str
    sections: list[tuple[str, ...]]  # those that are not empty
    labels: list[list[tuple[str, ...]]]  # for each label column, each row's values
    ids: Callable[[], list[str]]  # a corpus store has no use for them
    dates: list[str]


class Picker:
    def __init__(self, source: Source, *, labelled: bool) -> None:
        self.files = find_files(source.paths, READERS)
        self.tables = Tables(self.files, source)
        self.columns: dict[str, list[str]] = {}  # role to the names used, in any file
        self._source, self._labelled = source, labelled
        # Data to predict often lacks the training data's id and date columns.
        self._roles = ("text", "label", "id", "date") if labelled else ("text",)

    def __iter__(self) -> Iterator[Picked]:
        for file, tables in groupby(self.tables, lambda table: table.file):
            source, names, label = self._source, tuple[str, ...](), None
            for table in tables:
                if table.format == PLAIN and self._labelled and source.label != (FOLDER,):
                    self.tables.unused[file] = None
                    break
                if table.format == PLAIN:  # it has no columns to name
                    source = replace(source, text=None, id=None, date=None)
                # JSON rows each have keys of their own, and one may first appear late.
                if table.header is None and set().union(*table.rows).difference(names):
                    names = tuple(dict.fromkeys(chain(names, *table.rows)))
                names = table.header or names
                with naming(file):
                    columns = choose_columns(source, names)
                    if table.header is not None:
                        check_columns(source, names, self._roles)
                    if self._labelled and label and label not in columns.label:
                        raise InputError(
                            f"its first rows have labels under {label!r} alone, and later ones "
                            f"under {columns.label[0]!r}. Name the right one in data.label."
                        )
                label = next(iter(columns.label), None)
                yield self._pick(table, columns)
            else:
                with naming(file):
                    check_columns(source, names, self._roles)

    def _pick(self, table: Table, columns: Columns) -> Picked:
        if not self._labelled:
            columns = replace(columns, label=(), main_label=())
        for role in ("text", "label", "id", "date"):
            used = self.columns.setdefault(role, [])
            chosen = getattr(columns, role) + (columns.main_label if role == "label" else ())
            used += [name for name in chosen if name and name not in used]
        texts = [_texts(table, name) for name in columns.text or [None]]
        sections: list[tuple[str, ...]] = list(zip(*texts, strict=True))
        if not all(map(all, texts)):
            sections = [tuple(filter(None, each)) for each in sections]
        if sum(map(len, chain(*texts))) > MAX_RECORD_CHARACTERS:
            for index, each in enumerate(sections):
                if sum(map(len, each)) > MAX_RECORD_CHARACTERS:
                    raise too_long(table.place(index))
        labels = [_lists(table, name) for name in columns.label or [None]]
        for name in columns.main_label:
            labels = [[a + b for a, b in zip(_lists(table, name), labels[0], strict=True)]]
        ids = partial(_texts, table, next(iter(columns.id), None))
        dates = _texts(table, next(iter(columns.date), None))
        return Picked(table, columns.layout or table.format, sections, labels, ids, dates)


def _texts(table: Table, name: str | None) -> list[str]:
    """A column as text, with the items of a list on lines of their own."""
    if name is None:
        return [""] * len(table.rows)
    try:
        return list(map(str.strip, map(itemgetter(name), table.rows)))
    except (KeyError, TypeError):
        return ["\n".join(items) for items in _lists(table, name)]


def _lists(table: Table, name: str | None) -> list[tuple[str, ...]]:
    """A column as lists of texts. Missing and blank ones are left out."""
    values = [row.get(name) for row in table.rows]  # type: ignore[arg-type]
    lists = [tuple(value) if type(value) is list else (value,) for value in values]
    with suppress(TypeError):
        if all(item == str.strip(item) != "" for item in set(chain.from_iterable(lists))):
            return lists
    return [
        tuple(filter(None, [_spelled(item, table, index, name) for item in items]))
        for index, items in enumerate(lists)
    ]


def _spelled(item: Any, table: Table, index: int, name: str | None) -> str:
    if isinstance(item, dict | list | tuple | bytes):
        raise InputError(
            f"{table.place(index)}: {name!r} holds nested or binary data. "
            "Give it a text, a number or a plain list of them, or name another column. JSON needs "
            'an object for each document, as pandas writes with orient="records".'
        )
    return spell(item).strip()
