"""A table of labels and their titles."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hpo.errors import InputError, naming
from hpo.models.corpus.columns import column_key
from hpo.models.corpus.files import read_lines
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.tables import DELIMITERS, HEADER_SEARCH_LINES, split_rows

_USUAL_NAMES = (("code", "symbol", "label", "ipc", "cpc", "id"), ("title", "description", "name"))
_BRACKETS = re.compile(r" ?\([^()]*\)")


def read_titles(path: str | Path, scheme: LabelScheme) -> dict[str, str]:
    """Node name to title, from lines of a label and a title. A header is optional."""
    path = Path(path)
    titles: dict[str, str] = {}
    for place, cells in _label_and_title_cells(path):
        filled = [cell.strip() for cell in cells if cell.strip()]
        if not filled:
            continue
        if len(filled) != 2:
            raise InputError(
                f"{place}: expected 2 fields, a label and its title, but found {len(filled)}. "
                "Correct the line, or name the columns code and title in a header."
            )
        label, title = filled
        with naming(place):
            nodes = _titled_nodes(label, scheme)
        while scheme.kind == "patent" and _BRACKETS.search(title):  # cross-references nest
            title = _BRACKETS.sub("", title)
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


def _label_and_title_cells(path: Path) -> Iterator[tuple[str, Sequence[str]]]:
    """The two columns that a header names, or else all of each row's cells."""
    lines = list(read_lines(path))
    head = lines[:HEADER_SEARCH_LINES]
    marks = [found[0] for line in head if (found := re.search(f"[{DELIMITERS}]", line))]
    delimiter = "\t" if "\t" in "".join(head) else max(DELIMITERS, key=marks.count)
    rows = list(split_rows(path, iter(lines), delimiter, 1))
    for number, (_, names) in enumerate(rows[:HEADER_SEARCH_LINES], 1):
        keys = list(map(column_key, names))
        found_at = [[keys.index(key) for key in usual if key in keys] for usual in _USUAL_NAMES]
        if all(found_at):
            for place, cells in rows[number:]:
                yield place, [cells[at[0]] for at in found_at if at[0] < len(cells)]
            return
    yield from rows
