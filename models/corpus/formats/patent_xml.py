"""The XML of the USPTO's bulk files and of WIPO-alpha."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from html.entities import html5
from itertools import chain
from typing import Any, NamedTuple

from hpo.errors import InputError, naming
from hpo.models.corpus.decoding import too_long
from hpo.models.corpus.files import MAX_RECORD_CHARACTERS
from hpo.models.corpus.formats.rows import Request, Row, Table
from hpo.models.corpus.unpacking import DataFile

BLOCK_BYTES = 1 << 20


class Schema(NamedTuple):
    name: str
    paths: Mapping[str, str]  # an XPath for each column


_PUBLICATION = "*/publication-reference/document-id"
_USPTO = Schema(
    "USPTO XML",
    {
        "id": f"concat({_PUBLICATION}/country, {_PUBLICATION}/doc-number, {_PUBLICATION}/kind)",
        "date": f"{_PUBLICATION}/date",
        "title": "*/invention-title",
        "abstract": "abstract",
        "description": "description",
        "claims": "claims",
        # The same tags recur deeper down, for the patents that this one cites.
        "ipc": "*/classifications-ipcr/classification-ipcr"
        " | */classification-ipc/*[self::main-classification or self::further-classification]",
        "cpc": "*/classifications-cpc/*/classification-cpc",
    },
)
_ENGLISH = "*[@xml:lang = 'EN' or not(../*[@xml:lang = 'EN'])]"
_WIPO_ALPHA = Schema(
    "WIPO-alpha XML",
    {
        "id": "concat(@cy, @dnum, @kind)",
        "date": "substring(@pn, string-length(@pn) - 7)",
        "title": f"tis/{_ENGLISH}",
        "abstract": f"abs/{_ENGLISH}",
        "description": f"txts/{_ENGLISH}",
        "claims": f"cls/{_ENGLISH}",
        "ipc": "ipcs/@mc | ipcs/ipc/@ic",
    },
)
SCHEMAS = {"us-patent-grant": _USPTO, "us-patent-application": _USPTO, "record": _WIPO_ALPHA}

_CODE_COLUMNS = ("ipc", "cpc")
_CODE_PARTS = ("section", "class", "subclass", "main-group", "subgroup")
_FIXED_WIDTH = re.compile(r"([A-H]\d\d[A-Z])([ \d]{2}\d)(\d{2,})")  # B60R 2234 is B60R 22/34
_BLOCKS = ("p", "heading", "claim-text", "entry", "li", "br", "dt", "dd")  # these part words
_DECLARATION = re.compile(rb"<\?xml\s")
_SEQUENCE_LISTING = b"<sequence-cwu"  # follows its patent as a document, and can be vast


def read_xml(file: DataFile, request: Request) -> Iterator[Table]:
    patents = _patents(file, request.encoding)
    if first := next(patents, None):
        schema = SCHEMAS[first[1].tag]
        rows = ((line, _row(element)) for line, element in chain([first], patents))
        yield from Table(file.name, schema.name, "line", tuple(schema.paths)).filled(rows)


def _patents(file: DataFile, encoding: str | None) -> Iterator[tuple[int, Any]]:
    from lxml import etree

    # No DTD or entity is fetched or expanded, and libxml2's own limits stay on.
    parser = etree.XMLParser(
        encoding=encoding, resolve_entities=False, load_dtd=False, no_network=True, remove_pis=True
    )
    for line, document in _split_documents(file):
        try:
            root = etree.fromstring(document, parser)
        except etree.XMLSyntaxError as error:
            cause = re.sub(r",? line \d+.*", "", error.msg or "", flags=re.DOTALL)
            raise InputError(
                f"{file.name}, line {line + max(1, error.lineno or 1) - 1}: not valid XML "
                f"({cause.strip()}). Correct it, or download the file again."
            ) from error
        with naming(f"{file.name}, line {line}"):
            _spell_out_entities(list(root.iter(etree.Entity)))
            if not (patents := [root] if root.tag in SCHEMAS else list(root.iter(*SCHEMAS))):
                raise InputError(
                    f"<{root.tag}> is not a known kind of XML. Those are WIPO-alpha, and the "
                    "USPTO's grants and applications from 2005 on."
                )
        yield from ((line + patent.sourceline - root.sourceline, patent) for patent in patents)


def _split_documents(file: DataFile) -> Iterator[tuple[int, bytes]]:
    """A bulk file is thousands of XML documents, one after another. Each has its first line."""
    held, line = bytearray(), 1
    while True:
        searched = max(1, len(held) - len("<?xml "))
        held += (block := file.stream.read(BLOCK_BYTES))
        starts = [0, *(found.start() for found in _DECLARATION.finditer(held, searched))]
        ends = starts[1:] if block else [*starts[1:], len(held)]
        for start, end in zip(starts, ends, strict=False):
            document = bytes(held[start:end]).removesuffix(b"\xef\xbb\xbf")
            if document.strip() and _SEQUENCE_LISTING not in document[:500]:
                yield line, document
            line += document.count(b"\n")
        if not block:
            return
        del held[: starts[-1]]
        if len(held) > MAX_RECORD_CHARACTERS:
            if _SEQUENCE_LISTING not in held[:500]:
                raise too_long(f"{file.name}, line {line}")
            line += held.count(b"\n", 500, -500)
            del held[500:-500]


def _spell_out_entities(entities: list[Any]) -> None:
    """The DTDs that we do not load define the usual names of characters."""
    for entity in entities:
        if (character := html5.get(f"{entity.name};")) is None:
            raise InputError(
                f"it uses the entity &{entity.name}; and entities are never expanded. "
                "Write its text in its place."
            )
        entity.tail = character + (entity.tail or "")


def _row(patent: Any) -> Row:
    row: Row = {}
    for column, path in SCHEMAS[patent.tag].paths.items():
        found = _compiled(path)(patent)
        nodes = found if isinstance(found, list) else [found]
        if column in _CODE_COLUMNS:
            row[column] = list(map(_code, nodes))
        else:
            row[column] = "\n".join(map(_text, nodes))
    return row


@cache
def _compiled(path: str) -> Any:
    from lxml import etree

    return etree.XPath(path, smart_strings=False)


def _text(node: Any) -> str:
    if isinstance(node, str):
        return node
    for block in node.iter(*_BLOCKS):
        block.text, block.tail = f" {block.text or ''}", f" {block.tail or ''}"
    return " ".join("".join(_compiled(".//text()")(node)).split())


def _code(node: Any) -> str:
    if not isinstance(node, str) and len(node):
        parts = [node.findtext(part, "").strip() for part in _CODE_PARTS]
        return ("{}{}{} {}/{}" if all(parts) else "{}{}{}").format(*parts)
    written = (node if isinstance(node, str) else node.text or "").strip()
    fixed = _FIXED_WIDTH.fullmatch(written)
    return f"{fixed[1]} {fixed[2].strip()}/{fixed[3]}" if fixed else written
