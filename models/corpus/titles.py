"""A table of labels and their titles."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hpo.errors import InputError, naming
from hpo.models.corpus.columns import column_key
from hpo.models.corpus.decoding import Text
from hpo.models.corpus.files import find_files
from hpo.models.corpus.formats.delimited import DELIMITERS, split_rows
from hpo.models.corpus.formats.grids import HEADER_SEARCH_LINES, Cells
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.unpacking import open_files

_USUAL_NAMES = (("code", "symbol", "label", "ipc", "cpc", "id"), ("title", "description", "name"))
_SUFFIXES = (".txt", ".tsv", ".csv")
_ASIDES = re.compile(r" ?\([^()]*\)|[{}]")  # cross-references, and the CPC's marks on its own text
_INDENT = re.compile(r"\d{0,2}")  # the CPC's middle column


def read_titles(path: str | Path, scheme: LabelScheme) -> dict[str, str]:
    """Node name to title, from lines of a label and a title. A header is optional."""
    titles: dict[str, str] = {}
    for place, cells in _rows(path):
        if scheme.kind == "patent" and len(cells) == 3 and _INDENT.fullmatch(cells[1]):
            cells = cells[::2]
        filled = [cell.strip() for cell in cells if cell.strip()]
        if not filled or (len(cells) == 2 and not cells[1].strip()):  # a label need not have one
            continue
        if len(filled) != 2:
            raise InputError(
                f"{place}: expected 2 fields, a label and its title, but found {len(filled)}. "
                "Correct the line, or name the columns code and title in a header."
            )
        label, title = filled
        with naming(place):
            nodes = _titled_nodes(label, scheme)
        while nodes and scheme.kind == "patent" and _ASIDES.search(title):  # they nest
            title = _ASIDES.sub("", title)
        if title.strip():
            titles.update(dict.fromkeys(nodes, " ".join(title.split())))
    if not titles:
        raise InputError(f"{path} holds no title for these labels. Check data.label_titles.")
    return titles


def _titled_nodes(label: str, scheme: LabelScheme) -> list[str]:
    """The nodes that a label's title belongs to: none if it lies below the scheme's level."""
    if scheme.kind != "patent":
        return [scheme.normalise(label)]
    path = scheme.path(label)
    # Offices list the main group F02D 41 as F02D 41/00.
    nodes = path[-2:] if path[-1].endswith("/00") else path[-1:]
    return [node for node in nodes if scheme.normalise(node) == node]


def _rows(pattern: str | Path) -> Iterator[tuple[str, Sequence[str]]]:
    """WIPO and the CPC both publish a zip of a file a section."""
    for path in find_files([str(pattern)], _SUFFIXES):
        for file in open_files(path, _SUFFIXES):
            for number, cells in _label_and_title_cells(Text(file)):
                yield f"{file.name}, line {number}", cells


def _label_and_title_cells(text: Text) -> Iterator[Cells]:
    """The two columns that a header names, or else all of each row's cells."""
    lines = list(text.lines())
    head = lines[:HEADER_SEARCH_LINES]
    marks = [found[0] for line in head if (found := re.search(f"[{DELIMITERS}]", line))]
    has_tabs = 2 * sum("\t" in line for line in head) > len(marks)  # labels may hold commas
    delimiter = "\t" if has_tabs else max(DELIMITERS, key=marks.count)
    rows = list(split_rows(text.name, iter(lines), delimiter, 1))
    for above, (_, names) in enumerate(rows[:HEADER_SEARCH_LINES], 1):
        keys = list(map(column_key, names))
        found_at = [[keys.index(key) for key in usual if key in keys] for usual in _USUAL_NAMES]
        if all(found_at):
            for number, cells in rows[above:]:
                yield number, [cells[at[0]] for at in found_at if at[0] < len(cells)]
            return
    yield from rows
