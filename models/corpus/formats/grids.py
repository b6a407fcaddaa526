"""Cells under a header: CSV, TSV, workbooks and Parquet."""

import csv
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import IO, Any

from hpo.errors import InputError, suggest
from hpo.models.corpus.columns import column_key
from hpo.models.corpus.decoding import Text, too_long
from hpo.models.corpus.files import MAX_RECORD_CHARACTERS
from hpo.models.corpus.formats.rows import Request, Row, Table, spell
from hpo.models.corpus.unpacking import DataFile

DELIMITERS = "\t,;|"
HEADER_SEARCH_LINES = 50
PARQUET_BATCH_ROWS = 256  # a row may be a whole patent

Cells = tuple[int, list[str]]  # with the number of their line


def read_delimited(file: DataFile, request: Request) -> Iterator[Table]:
    text = Text(file, request.encoding)
    return read_delimited_lines(text, text.lines(), request)


def read_delimited_lines(text: Text, lines: Iterator[str], request: Request) -> Iterator[Table]:
    if not (head := list(islice(lines, HEADER_SEARCH_LINES))):
        return
    _, above, delimiter = find_header(head, request.wanted)
    rows = split_rows(text.name, chain(head[above:], lines), delimiter, above + 1)
    names = _names(next(rows)[1])
    table = Table(text.name, "TSV" if delimiter == "\t" else "CSV", "line", names, text.encoding)
    yield from table.filled(_under_header(text.name, names, rows, delimiter))


def find_header(head: list[str], wanted: Collection[str]) -> tuple[int, int, str]:
    """The most wanted column names that a line has, with that line and its delimiter."""

    def score(choice: tuple[int, str]) -> tuple[int, bool]:
        cells: list[str] = []
        with suppress(csv.Error):
            cells = next(csv.reader([head[choice[0]]], delimiter=choice[1], skipinitialspace=True))
        return _count_wanted(cells, wanted), len(cells) > 1

    best = max(((line, mark) for line in range(len(head)) for mark in DELIMITERS), key=score)
    return score(best)[0], *best


def _count_wanted(cells: Iterable[str], wanted: Collection[str]) -> int:
    return len({column_key(cell) for cell in cells if len(cell) < 200}.intersection(wanted))


def _names(cells: Sequence[str]) -> tuple[str, ...]:
    names = [cell.strip() for cell in cells]
    return tuple(names[: max((at + 1 for at, name in enumerate(names) if name), default=0)])


def _under_header(
    file: str, names: tuple[str, ...], rows: Iterable[Cells], delimiter: str | None
) -> Iterator[tuple[int, Row]]:
    """With no `delimiter` a row cannot be split wrongly, so notes may stand beside the table."""
    width = len(names)
    for number, cells in rows:
        # In a single column, "" is a text that is missing, and it gets a prediction.
        if not any(map(str.strip, cells)) and (width != 1 or cells != [""]):
            continue
        if len(cells) < width or (delimiter and "".join(cells[width:]).strip()):
            raise InputError(
                f"{file}, line {number}: {len(cells)} fields, but the header has {width}. Add the "
                f"missing fields, put quotes around any that holds {delimiter!r}, or remove the "
                "row."
            )
        if names and cells[0].strip() == names[0] and _names(cells) == names:
            continue  # joined files repeat their header
        yield number, dict(zip(names, cells, strict=False))


def split_rows(file: str, lines: Iterator[str], delimiter: str, number: int) -> Iterator[Cells]:
    """`number` is the first line's."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS + 1))
    taken: list[str] = []  # the lines of the current row

    def take() -> Iterator[str]:
        size = 0
        for line in lines:
            size = len(line) + (size if taken else 0)
            if size > MAX_RECORD_CHARACTERS:
                raise too_long(f"{file}, line {number} (is a quote left open?)")
            taken.append(line)
            yield line

    reader = csv.reader(take(), delimiter=delimiter, strict=True, skipinitialspace=True)
    while True:
        try:
            cells = next(reader, None)
        except csv.Error as error:
            if delimiter != "\t" or len(taken) > 1:
                raise InputError(
                    f"{file}, line {number}: the row cannot be split into fields ({error}). Close "
                    'each quoted field, and write a quote inside one as "".'
                ) from error
            cells = taken[0].rstrip("\n").split("\t")  # many TSV writers never quote
        if cells is None:
            return
        yield number, cells
        number += len(taken)
        taken.clear()


def read_workbook(file: DataFile, request: Request) -> Iterator[Table]:
    """The sheet that the path names, or else the one with the most wanted columns."""
    import python_calamine as calamine

    with file.seekable() as stream:
        try:
            _count_expansion(file, stream)
            book = calamine.CalamineWorkbook.from_filelike(stream)
            if file.inner and file.inner not in book.sheet_names:
                raise InputError(
                    f"{file.name} has no sheet {file.inner!r}. "
                    f"{suggest(file.inner, book.sheet_names)}"
                )
            shown = [
                each.name
                for each in book.sheets_metadata
                if each.visible == calamine.SheetVisibleEnum.Visible
                and each.typ == calamine.SheetTypeEnum.WorkSheet
            ]
            names = [file.inner] if file.inner else shown
            has_merges = file.suffix != ".ods"  # calamine cannot tell those
            loaded = (book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names)
            sheets = [sheet for sheet in loaded if sheet.start]
        except (calamine.CalamineError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{file.name} is not a readable workbook ({error}). Save it again, with no "
                "password."
            ) from error
    headers = {sheet.name: _sheet_header(sheet, request.wanted) for sheet in sheets}
    most = max((score for score, _ in headers.values()), default=0)
    best = [sheet for sheet in sheets if headers[sheet.name][0] == most]
    if len(best) > 1:
        raise InputError(
            f"{file.name}: any of the sheets {', '.join(repr(each.name) for each in best)} could "
            f"hold the data. Name those that do, as in {file.name}/{best[0].name}."
        )
    for sheet in best:
        rows: Iterator[Cells] = islice(_sheet_rows(sheet), headers[sheet.name][1], None)
        header = _names(next(rows)[1])
        if has_merges:
            rows = _fill_merged(sheet, rows)
        table = Table(f"{file.name}/{sheet.name}", "workbook", "row", header)
        yield from table.filled(_under_header(table.file, header, rows, None))


def _count_expansion(file: DataFile, stream: IO[bytes]) -> None:
    if zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as archive:
            file.allowance.spend(sum(member.file_size for member in archive.infolist()))
    stream.seek(0)


def _sheet_rows(sheet: Any) -> Iterator[Cells]:
    return enumerate((list(map(spell, cells)) for cells in sheet.iter_rows()), 1)


def _fill_merged(sheet: Any, rows: Iterable[Cells]) -> Iterator[Cells]:
    """A cell that is merged down several rows belongs to each, but is stored in the first alone."""
    starting = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        starting[top + 1].append((left - sheet.start[1], bottom + 1))
    merged: dict[int, tuple[int, str]] = {}  # by column: its last row, and its value
    for number, cells in rows:
        for column, last in starting.get(number, ()):
            if 0 <= column < len(cells):
                merged[column] = last, cells[column]
        if any(map(str.strip, cells)):  # else the row above is just drawn taller
            for column, (last, value) in merged.items():
                if number <= last:
                    cells[column] = value
        yield number, cells


def _sheet_header(sheet: Any, wanted: Collection[str]) -> tuple[int, int]:
    """How many wanted names the header has, and how many rows are above it."""
    head = [cells for _, cells in islice(_sheet_rows(sheet), HEADER_SEARCH_LINES)]
    scores = [(_count_wanted(cells, wanted), sum(map(bool, cells)) > 1) for cells in head]
    return max(scores)[0], scores.index(max(scores))


def read_parquet(file: DataFile, request: Request) -> Iterator[Table]:
    import pyarrow  # slow to import, and most files do without it
    import pyarrow.parquet

    with file.seekable() as stream:
        try:
            table = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            file.allowance.spend(sum(max(0, group.total_byte_size) for group in groups))
            names = tuple(table.schema_arrow.names)
            used = [name for name in names if column_key(name) in request.wanted]
            batches = table.iter_batches(PARQUET_BATCH_ROWS, columns=used or names[:1])
            rows = enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1)
            yield from Table(file.name, "Parquet", "row", names).filled(rows)
        except InputError:
            raise
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise InputError(
                f"{file.name} is not a readable Parquet file ({error}). Export or copy it again."
            ) from error
