"""A table of labels and their titles."""

import re
from pathlib import Path

from hpo.errors import InputError
from hpo.models.corpus.columns import column_key
from hpo.models.corpus.files import read_lines
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.tables import DELIMITERS, HEADER_SEARCH_LINES, split_rows

_HEADER_LABELS = {"code", "symbol", "label", "ipc", "cpc", "id"}
_HEADER_TITLES = {"title", "description", "name"}
_BRACKETS = re.compile(r" ?\([^()]*\)")


def read_titles(path: str | Path, scheme: LabelScheme) -> dict[str, str]:
    """Node name to title, from lines of a label and a title. A header is optional."""
    path = Path(path)
    lines = list(read_lines(path))
    above, delimiter = _find_start(lines[:HEADER_SEARCH_LINES])
    titles: dict[str, str] = {}
    for place, cells in split_rows(path, iter(lines[above:]), delimiter, above + 1):
        filled = [cell.strip() for cell in cells if cell.strip()]
        if not filled or _is_header(filled):
            continue
        if len(filled) != 2:
            raise InputError(
                f"{place}: expected 2 fields, a label and its title with {delimiter!r} between "
                f"them, but found {len(filled)}. Correct or remove the line."
            )
        label, title = filled
        try:
            nodes = _titled_nodes(label, scheme)
        except InputError as error:
            raise InputError(f"{place}: {error}") from error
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


def _is_header(cells: list[str]) -> bool:
    keys = [column_key(cell) for cell in cells if cell.strip()]
    return len(keys) == 2 and keys[0] in _HEADER_LABELS and keys[1] in _HEADER_TITLES


def _find_start(head: list[str]) -> tuple[int, str]:
    """The lines above the header, if there is one, and the delimiter that follows the labels."""
    marks = [found[0] for line in head if (found := re.search(f"[{DELIMITERS}]", line))]
    delimiter = "\t" if "\t" in "".join(head) else max(DELIMITERS, key=marks.count)
    headers = (
        number
        for number, line in enumerate(head)
        if _is_header(line.replace('"', "").split(delimiter))
    )
    return next(headers, 0), delimiter
