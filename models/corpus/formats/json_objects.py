"""JSON objects: one a line, one a file, or in an array of any length."""

import codecs
import gc
import json
import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec
import numpy as np

from hpo.errors import InputError
from hpo.models.corpus.decoding import Text, too_long
from hpo.models.corpus.files import MAX_RECORD_CHARACTERS
from hpo.models.corpus.formats.rows import TABLE_CHARACTERS, Request, Row, Table
from hpo.models.corpus.unpacking import DataFile

MAX_NESTING = 256

NumberedRows = tuple[list[int], list[Row]]

_SPACE = re.compile(rb"(?:\s+|\xef\xbb\xbf)*+")  # joined files keep their byte-order marks
_TOO_DEEP = f"nested more than {MAX_NESTING} levels deep"
_FIRST_WINDOW = 4096
_LONGEST_LITERAL = 16  # a block that ends inside one gives an error at its start
# Numbers stay as typed, so that the label 1.10 is not 1.1.
_ONE = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_MANY = msgspec.json.Decoder(float_hook=str)  # much quicker, but refuses the NaN that Python writes


def read_json(file: DataFile, request: Request) -> Iterator[Table]:
    return iter(JsonReader(Text(file, request.encoding)))


class JsonReader:
    """Reads a block at a time, as bytes: decoding them first takes longer than parsing."""

    def __init__(self, text: Text) -> None:
        self._text, self._block, self._has_more = text, b"", True
        self._at, self._line = 0, 1
        self._items: int | None = None  # how many the open array has had
        self._unit = "line"

    def __iter__(self) -> Iterator[Table]:
        while self._has_more:
            if (held := len(self._block) - self._at) > MAX_RECORD_CHARACTERS:
                raise too_long(f"{self._text.name}, line {self._line}")
            wanted = min(held + TABLE_CHARACTERS, MAX_RECORD_CHARACTERS + 1 - held)
            more = self._text.read_utf8(wanted, self._line)
            self._block, self._at = self._block[self._at :] + more, 0
            self._has_more = len(more) >= wanted
            numbers, rows = self._take_many() or self._take_each()
            if rows:
                yield Table(
                    self._text.name, "JSON", self._unit, None, self._text.encoding, numbers, rows
                )
        if self._items is not None:
            raise self._broken("the array is not closed, so the file is incomplete")

    def _take_each(self) -> NumberedRows:
        numbers, rows = list[int](), list[Row]()
        while self._reach_object() and (one := self._take_one()):
            numbers += one[0]
            rows += one[1]
        return numbers, rows

    def _reach_object(self) -> bool:
        while True:
            self._move_to(_SPACE.match(self._block, self._at).end())  # type: ignore[union-attr]
            mark = self._block[self._at : self._at + 1]
            if not mark or (self._has_more and len(self._block) - self._at < len(codecs.BOM_UTF8)):
                return False
            if mark == b"{":
                return True
            if mark not in (b"[" if self._items is None else b",]"):
                raise self._broken("not a JSON object")
            self._at += 1
            if mark != b",":
                self._items, self._unit = 0 if mark == b"[" else None, "item"

    def _take_many(self) -> NumberedRows | None:
        """All but the block's last object in one call, where that is plainly what it holds."""
        if not (self._has_more and self._reach_object()):
            return None
        block, is_in_array = self._block, self._items is not None
        end = block.rfind(b"},") + 1 if is_in_array else max(0, block.rfind(b"\n"))
        text = memoryview(block)[self._at : end]
        with suppress(ValueError, RecursionError, msgspec.DecodeError):
            if is_in_array:
                rows = _MANY.decode(b"".join((b"[", text, b"]")))
            else:
                rows = _MANY.decode_lines(text)
            is_one_a_line = is_in_array or len(rows) == _count_lines(text) + 1
            if is_one_a_line and set(map(type, rows)) == {dict} and not _is_too_deep(rows):
                return self._count(len(rows), end), rows
        return None

    def _take_one(self) -> NumberedRows | None:
        """Nothing, if the block ends before the object does."""
        window = _FIRST_WINDOW
        while True:
            text = self._decode(window)
            is_all = self._at + window >= len(self._block)
            try:
                row, end = _ONE.raw_decode(text)
            except RecursionError:
                raise self._broken(_TOO_DEEP) from None
            except json.JSONDecodeError as error:
                is_cut = error.pos > len(text) - _LONGEST_LITERAL or "Unterminated" in error.msg
                if not is_cut or (is_all and not self._has_more):
                    near = text[max(0, error.pos - 20) : error.pos + 20]
                    raise self._broken(f"not valid JSON ({error.msg}, near {near!r})") from None
                if is_all:
                    return None
                window *= 8
                continue
            if _is_too_deep([row]):
                raise self._broken(_TOO_DEEP)
            return self._count(1, self._at + len(text[:end].encode())), [row]

    def _decode(self, size: int) -> str:
        """The whole characters among the next bytes."""
        try:
            return codecs.utf_8_decode(self._block[self._at : self._at + size])[0]
        except UnicodeDecodeError as error:
            line = self._line + error.object.count(b"\n", 0, error.start)
            raise self._text.undecodable(error, f"line {line}") from error

    def _count(self, rows: int, end: int) -> list[int]:
        first = self._line if self._items is None else self._items + 1
        if self._items is not None:
            self._items += rows
        self._move_to(end)
        return list(range(first, first + rows))

    def _move_to(self, end: int) -> None:
        self._line += _count_lines(memoryview(self._block)[self._at : end])
        self._at = end

    def _broken(self, cause: str) -> InputError:
        return InputError(
            f"{self._text.name}, line {self._line}: {cause}. Correct or remove it: each document "
            'must be one whole object, such as {"text": "...", "label": "..."}.'
        )


def _count_lines(text: memoryview) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))  # `count` is slower


def _is_too_deep(rows: list[Row]) -> bool:
    level: list[object] = list(rows)
    for _ in range(MAX_NESTING):
        if not (level := gc.get_referents(*level)):  # what the lists and objects among them hold
            return False
    return any(isinstance(value, dict | list) for value in level)
