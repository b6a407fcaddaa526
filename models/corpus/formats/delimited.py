"""CSV and TSV files."""

import csv
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, islice

from hpo.errors import InputError
from hpo.models.corpus.decoding import Text, too_long
from hpo.models.corpus.files import MAX_RECORD_CHARACTERS
from hpo.models.corpus.formats.grids import (
    HEADER_SEARCH_LINES,
    Cells,
    count_wanted,
    header_names,
    under_header,
)
from hpo.models.corpus.formats.rows import Request, Table
from hpo.models.corpus.unpacking import DataFile

DELIMITERS = "\t,;|"


def read_delimited(file: DataFile, request: Request) -> Iterator[Table]:
    text = Text(file, request.encoding)
    return read_delimited_lines(text, text.lines(), request)


def read_delimited_lines(text: Text, lines: Iterator[str], request: Request) -> Iterator[Table]:
    if not (head := list(islice(lines, HEADER_SEARCH_LINES))):
        return
    _, above, delimiter = find_header(head, request.wanted)
    rows = split_rows(text.name, chain(head[above:], lines), delimiter, above + 1)
    names = header_names(next(rows)[1])
    table = Table(text.name, "TSV" if delimiter == "\t" else "CSV", "line", names, text.encoding)
    yield from table.filled(under_header(text.name, names, rows, delimiter))


def find_header(head: list[str], wanted: Collection[str]) -> tuple[int, int, str]:
    """The most wanted column names that a line has, with that line and its delimiter."""

    def score(choice: tuple[int, str]) -> tuple[int, bool]:
        cells: list[str] = []
        with suppress(csv.Error):
            cells = next(csv.reader([head[choice[0]]], delimiter=choice[1], skipinitialspace=True))
        return count_wanted(cells, wanted), len(cells) > 1

    best = max(((line, mark) for line in range(len(head)) for mark in DELIMITERS), key=score)
    return score(best)[0], *best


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
            if (cells := next(reader, None)) is None:
                return
        except csv.Error as error:
            if not (delimiter == "\t" and _are_whole_rows(taken)):
                raise InputError(
                    f"{file}, line {number}: the row cannot be split into fields ({error}). Close "
                    'each quoted field, and write a quote inside one as "".'
                ) from error
            # Many TSV writers never quote.
            yield from enumerate((line.rstrip("\n").split("\t") for line in taken), number)
        else:
            if delimiter == "\t" and taken[1:] and _are_whole_rows(taken, len(cells)):
                raise InputError(
                    f"{file}, line {number}: a quote opens here and closes on line "
                    f"{number + len(taken) - 1}, so these lines could be one row or several. "
                    "Remove the quote, or save the file as CSV."
                )
            yield number, cells
        number += len(taken)
        taken.clear()


def _are_whole_rows(lines: list[str], width: int | None = None) -> bool:
    """Whether each has as many tabs as a row has."""
    tabs = {line.count("\t") for line in lines if line.strip()}
    return len(lines) == 1 or (tabs != {0} and tabs == {width - 1 if width else max(tabs)})
