"""Workbooks of Excel and LibreOffice."""

import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import IO, Any, NamedTuple

from hpo.errors import InputError, suggest
from hpo.models.corpus.formats.grids import (
    HEADER_SEARCH_LINES,
    Cells,
    count_wanted,
    header_names,
    under_header,
)
from hpo.models.corpus.formats.rows import Request, Table, spell
from hpo.models.corpus.unpacking import DataFile

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class Merge(NamedTuple):
    """Counted from 0, as calamine does."""

    top: int
    bottom: int
    column: int


def read_workbook(file: DataFile, request: Request) -> Iterator[Table]:
    """The sheet that the path names, or else the one with the most wanted columns."""
    sheets, merges = _load(file)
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
        header = header_names(next(rows)[1])
        rows = _fill_merged(rows, merges[sheet.name], first_column=sheet.start[1])
        table = Table(f"{file.name}/{sheet.name}", "workbook", "row", header)
        yield from table.filled(under_header(table.file, header, rows, None))


def _load(file: DataFile) -> tuple[list[Any], dict[str, list[Merge]]]:
    """The sheets that could hold the data, and their merged cells by sheet."""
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
            names, is_ods = [file.inner] if file.inner else shown, file.suffix == ".ods"
            loaded = (book.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in names)
            sheets = [sheet for sheet in loaded if sheet.start]
            if is_ods:
                return sheets, _ods_merges(stream)
            return sheets, {sheet.name: _excel_merges(sheet) for sheet in sheets}
        except InputError:
            raise
        # The last three come from the XML of an .ods file.
        except (
            calamine.CalamineError,
            zipfile.BadZipFile,
            KeyError,
            SyntaxError,
            ValueError,
        ) as error:
            raise InputError(
                f"{file.name} is not a readable workbook ({error}). Save it again, with no "
                "password. If it is a table in plain text, end its name in .csv."
            ) from error


def _excel_merges(sheet: Any) -> list[Merge]:
    return [Merge(top, bottom, left) for (top, left), (bottom, _) in sheet.merged_cell_ranges]


def _ods_merges(stream: IO[bytes]) -> dict[str, list[Merge]]:
    """calamine does not read these."""
    from lxml import etree

    merges: dict[str, list[Merge]] = defaultdict(list)
    rows_above: dict[str, int] = defaultdict(int)
    with zipfile.ZipFile(stream) as archive, archive.open("content.xml") as content:
        for _, row in etree.iterparse(content, tag=f"{_ODS}table-row", resolve_entities=False):
            sheet = next(row.iterancestors(f"{_ODS}table"), row).get(f"{_ODS}name")
            top, column = rows_above[sheet], 0
            for cell in row:
                if (height := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
                    merges[sheet].append(Merge(top, top + height - 1, column))
                column += int(cell.get(f"{_ODS}number-columns-repeated", 1))
            rows_above[sheet] += int(row.get(f"{_ODS}number-rows-repeated", 1))
            row.clear()
    return merges


def _count_expansion(file: DataFile, stream: IO[bytes]) -> None:
    if zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as archive:
            file.allowance.spend(sum(member.file_size for member in archive.infolist()))
    stream.seek(0)


def _sheet_rows(sheet: Any) -> Iterator[Cells]:
    return enumerate((list(map(spell, cells)) for cells in sheet.iter_rows()), 1)


def _fill_merged(
    rows: Iterable[Cells], merges: Iterable[Merge], first_column: int
) -> Iterator[Cells]:
    """A cell that is merged down several rows belongs to each, but is stored in the first alone."""
    starting = defaultdict(list)
    for merge in merges:
        starting[merge.top + 1].append((merge.column - first_column, merge.bottom + 1))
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
    scores = [(count_wanted(cells, wanted), sum(map(bool, cells)) > 1) for cells in head]
    return max(scores)[0], scores.index(max(scores))
