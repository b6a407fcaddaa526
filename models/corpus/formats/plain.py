"""Files whose names say nothing of their form: fastText's lines, plain text, or a table."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from hpo.errors import InputError
from hpo.models.corpus.decoding import Text, too_long
from hpo.models.corpus.files import MAX_RECORD_CHARACTERS
from hpo.models.corpus.formats.delimited import find_header, read_delimited_lines
from hpo.models.corpus.formats.grids import HEADER_SEARCH_LINES
from hpo.models.corpus.formats.json_objects import JsonReader
from hpo.models.corpus.formats.patent_xml import read_xml
from hpo.models.corpus.formats.rows import Request, Row, Table
from hpo.models.corpus.unpacking import DataFile

PLAIN = "plain text"
FOLDER = "folder"  # a column of plain text: the name of the one that holds the file
SUFFIXES = (".txt", ".text", ".ft", ".train", ".valid", ".dev", ".test")

_LABEL = re.compile(r"(?:^|\s+)__label__(\S*)")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')


def read_plain(file: DataFile, request: Request) -> Iterator[Table]:
    if file.stream.peek().startswith(b"<?xml"):
        return read_xml(file, request)
    text = Text(file, request.encoding)
    if _JSON_START.match(text.peek()):
        return iter(JsonReader(text))
    lines = text.lines()
    head = list(islice(lines, HEADER_SEARCH_LINES))
    lines = chain(head, lines)
    if any(map(_LABEL.search, head)):
        table = Table(file.name, "fastText", "line", ("text", "labels"), text.encoding)
        return table.filled(_labelled_lines(lines))
    if _is_table(head, request, file.is_standard_input):
        return read_delimited_lines(text, lines, request)
    table = Table(file.name, PLAIN, "line", ("text", "id", FOLDER), text.encoding)
    if file.is_standard_input:
        return table.filled((number, {"text": line}) for number, line in enumerate(lines, 1))
    if file.suffix not in (*SUFFIXES, ""):
        raise InputError(
            f"{file.name} is not in a known format. If it is plain text, end its name in .txt."
        )
    whole = "".join(head) + text.read(MAX_RECORD_CHARACTERS + 1, len(head) + 1)
    if len(whole) > MAX_RECORD_CHARACTERS:
        raise too_long(file.name)
    folder = Path(file.name).absolute().parent.name
    return table.filled([(1, {"text": whole, "id": file.name, FOLDER: folder})])


def _is_table(head: list[str], request: Request, is_input: bool) -> bool:
    """Prose may well have a line that says "Abstract", or "title, abstract and so on"."""
    names, above, delimiter = find_header(head or [""], request.wanted)
    if not (names > 1 or (names and not above and is_input)):
        return False
    with suppress(csv.Error):  # a field too long for it is no prose either
        rows = csv.reader(head[above:], delimiter=delimiter, skipinitialspace=True)
        widths = [len(cells) for cells in rows if "".join(cells).strip()]
        return 2 * widths[1:].count(widths[0]) >= len(widths) - 1
    return True


def _labelled_lines(lines: Iterator[str]) -> Iterator[tuple[int, Row]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            parts = _LABEL.split(line)
            yield number, {"text": "".join(parts[::2]), "labels": parts[1::2]}
