"""Cells under a header, as delimited files and workbooks both have them."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from hpo.errors import InputError
from hpo.models.corpus.columns import column_key
from hpo.models.corpus.formats.rows import Row

HEADER_SEARCH_LINES = 50

Cells = tuple[int, list[str]]  # with the number of their line


def count_wanted(cells: Iterable[str], wanted: Collection[str]) -> int:
    return len({column_key(cell) for cell in cells if len(cell) < 200}.intersection(wanted))


def header_names(cells: Sequence[str]) -> tuple[str, ...]:
    names = [cell.strip() for cell in cells]
    return tuple(names[: max((at + 1 for at, name in enumerate(names) if name), default=0)])


def under_header(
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
        if names and cells[0].strip() == names[0] and header_names(cells) == names:
            continue  # joined files repeat their header
        yield number, dict(zip(names, cells, strict=False))
