"""Files of any format, as one stream of tables."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from hpo.errors import InputError
from hpo.models.corpus.columns import candidate_keys, has_text
from hpo.models.corpus.encodings import named_encoding
from hpo.models.corpus.formats import patentsview, plain
from hpo.models.corpus.formats.delimited import read_delimited
from hpo.models.corpus.formats.json_objects import read_json
from hpo.models.corpus.formats.parquet import read_parquet
from hpo.models.corpus.formats.patent_xml import read_xml
from hpo.models.corpus.formats.rows import Request, Table
from hpo.models.corpus.formats.workbooks import read_workbook
from hpo.models.corpus.source import Source
from hpo.models.corpus.unpacking import DataFile, open_files

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
READERS: dict[str, Callable[[DataFile, Request], Iterator[Table]]] = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json),
    **dict.fromkeys((".csv", ".tsv"), read_delimited),
    **dict.fromkeys(WORKBOOKS, read_workbook),
    ".parquet": read_parquet,
    ".xml": read_xml,
    **dict.fromkeys(plain.SUFFIXES, plain.read_plain),
}


class Tables:
    """Streams the files' rows, anew for each iteration. PatentsView's come last, joined."""

    def __init__(self, files: Sequence[Path], source: Source) -> None:
        self.unused: dict[str, None] = {}  # files that were passed over
        self._files, self._source = files, source
        self._request = Request(candidate_keys(source), source.encoding)
        self._join: patentsview.Join | None = None  # kept, since it is slow to make
        self._joined: set[str] = set()

    def __iter__(self) -> Iterator[Table]:
        join, joined = self._join, set(self._joined)
        for file in (each for path in self._files for each in open_files(path, READERS)):
            if file.name in self._joined:
                continue
            if not patentsview.is_named_as_table(file.name):
                yield from _read(file, self._request)
                continue
            join = join or patentsview.Join()
            wanted = patentsview.COLUMN_KEYS.union(self._request.wanted)
            for table in _read(file, replace(self._request, wanted=wanted)):
                if join.add(table):
                    joined.add(file.name)
                elif self._has_documents(table):
                    yield table
                else:
                    self.unused[file.name] = None
                    break
        self._join, self._joined = join, joined
        if join:
            yield from join.tables()

    def _has_documents(self, table: Table) -> bool:
        """A file of the user's own may be named like one of PatentsView's."""
        return table.header is None or has_text(self._source, table.header)


def _read(file: DataFile, request: Request) -> Iterator[Table]:
    if file.inner and file.suffix not in WORKBOOKS:
        raise InputError(f"{file.name}/{file.inner} does not exist. Check the path.")
    request = replace(request, encoding=named_encoding(request.encoding, file.name, file.suffix))
    return READERS.get(file.suffix, plain.read_plain)(file, request)


class Record(NamedTuple):
    place: str  # file and line, for messages
    names: tuple[str, ...]  # the columns as the file spells them
    values: Sequence[Any]  # aligned with names


def read_records(
    path: Path, wanted: Collection[str], encoding: str | None = None
) -> Iterator[Record]:
    """`wanted` holds column keys: they mark the header, and other columns may be left as None."""
    for file in open_files(path, READERS):
        for table in _read(file, Request(wanted, encoding)):
            for index, row in enumerate(table.rows):
                names = table.header or tuple(row)
                yield Record(table.place(index), names, [row.get(name) for name in names])
