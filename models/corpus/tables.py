"""JSON Lines, CSV, TSV and Parquet files as one stream of records."""

import csv
import json
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from hpo.errors import InputError
from hpo.models.corpus.columns import column_key
from hpo.models.corpus.files import (
    MAX_RECORD_CHARACTERS,
    format_suffix,
    is_compressed,
    open_bytes,
    read_lines,
)

MAX_NESTING = 100
DELIMITERS = "\t,;|"
HEADER_SEARCH_LINES = 50
PARQUET_BATCH_ROWS = 256  # a row may be a whole patent


class Record(NamedTuple):
    place: str  # file and line, for messages
    names: tuple[str, ...]  # the columns as the file spells them
    values: Sequence[Any]  # aligned with names


def read_records(path: Path, wanted: Collection[str]) -> Iterator[Record]:
    """`wanted` holds column keys: they mark the header, and other columns may be left as None."""
    reader = READERS.get(format_suffix(path))
    if reader is None:
        raise InputError(
            f"{path} is not in a known format. Its name must end in {', '.join(READERS)}, "
            "which .gz, .bz2, .xz or .zst may follow."
        )
    return reader(path, wanted)


def has_header(path: Path) -> bool:
    """Whether the first record's columns are those of the whole file."""
    return READERS.get(format_suffix(path)) is not _read_json_lines


def _read_json_lines(path: Path, wanted: Collection[str]) -> Iterator[Record]:
    # Numbers stay as typed, so that the label 1.10 is not 1.1.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
    too_deep = f"nested more than {MAX_NESTING} levels deep"
    for number, line in enumerate(read_lines(path), 1):
        if not (line := line.lstrip("\ufeff").strip()):  # joined files keep their BOMs
            continue
        place = f"{path}, line {number}"
        try:
            row = decoder.decode(line)
        except json.JSONDecodeError as error:
            fault = f"not valid JSON ({error.msg}: column {error.colno})"
        except RecursionError:
            fault = too_deep
        else:
            if not isinstance(row, dict):
                fault = "not a JSON object"
            elif line.count("[") + line.count("{") > MAX_NESTING and _nesting(row) > MAX_NESTING:
                fault = too_deep
            else:
                yield Record(place, tuple(row), tuple(row.values()))
                continue
        raise InputError(
            f"{place}: {fault}. Correct or remove the line: each must hold one whole object, "
            'such as {"text": "...", "label": "..."}.'
        )


def _nesting(row: Any) -> int:
    depth, level = 0, [row]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [
            child
            for item in containers
            for child in (item.values() if isinstance(item, dict) else item)
        ]
    return depth


def _read_delimited(path: Path, wanted: Collection[str]) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
    lines = read_lines(path)
    head = list(islice(lines, HEADER_SEARCH_LINES))
    if not head:
        return
    above, delimiter = _find_header(head, wanted)
    rows = split_rows(path, chain(head[above:], lines), delimiter, above + 1)
    names = tuple(name.strip() for name in next(rows)[1])
    width = max((index + 1 for index, name in enumerate(names) if name), default=0)
    for place, cells in rows:
        if len(cells) < width and not "".join(cells).strip():
            continue  # a blank line
        if len(cells) < width or "".join(cells[len(names) :]).strip():
            raise InputError(
                f"{place}: {len(cells)} fields, but the header has {len(names)}. Add the missing "
                f"fields, put quotes around any that holds {delimiter!r}, or remove the row."
            )
        values = cells[:width]
        if tuple(value.strip("\ufeff ") for value in values) != names[:width]:  # joined files
            yield Record(place, names[:width], values)


def _find_header(head: list[str], wanted: Collection[str]) -> tuple[int, str]:
    """The line and delimiter that give the most wanted column names."""

    def score(choice: tuple[int, str]) -> tuple[int, bool]:
        cells: list[str] = []
        with suppress(csv.Error):
            cells = next(csv.reader([head[choice[0]]], delimiter=choice[1], skipinitialspace=True))
        keys = {column_key(cell) for cell in cells if len(cell) < 200}
        return len(keys.intersection(wanted)), len(cells) > 1

    return max(((line, mark) for line in range(len(head)) for mark in DELIMITERS), key=score)


def split_rows(
    path: Path, lines: Iterator[str], delimiter: str, number: int
) -> Iterator[tuple[str, list[str]]]:
    """Each row's place and fields. `number` is the first line's."""
    taken: list[str] = []  # the lines of the current row

    def take() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    reader = csv.reader(take(), delimiter=delimiter, strict=True, skipinitialspace=True)
    while True:
        place = f"{path}, line {number}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            if delimiter != "\t" or len(taken) > 1:
                raise InputError(
                    f"{place}: the row cannot be split into fields ({error}). Close each quoted "
                    'field, and write a quote inside one as "".'
                ) from error
            cells = taken[0].rstrip("\n").split("\t")  # many TSV writers never quote
        if cells is None:
            return
        yield place, cells
        number += len(taken)
        taken.clear()


def _read_parquet(path: Path, wanted: Collection[str]) -> Iterator[Record]:
    import pyarrow  # slow to import, and most files do without it
    import pyarrow.parquet

    with ExitStack() as stack:
        stream = stack.enter_context(open_bytes(path))
        if is_compressed(path):  # Parquet is read from its end, so it must be seekable
            packed, stream = stream, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(packed, stream)
        try:
            table = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            names = tuple(table.schema_arrow.names)
            used = [name for name in names if column_key(name) in wanted]
            batches = table.iter_batches(PARQUET_BATCH_ROWS, columns=used or names[:1])
            for number, row in enumerate(chain.from_iterable(b.to_pylist() for b in batches), 1):
                yield Record(f"{path}, row {number}", names, [row.get(name) for name in names])
        except (pyarrow.ArrowException, ValueError, OverflowError) as error:
            raise InputError(
                f"{path} is not a readable Parquet file ({error}). Export or copy it again."
            ) from error


READERS: dict[str, Callable[[Path, Collection[str]], Iterator[Record]]] = {
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".json": _read_json_lines,
    ".csv": _read_delimited,
    ".tsv": _read_delimited,
    ".parquet": _read_parquet,
}
