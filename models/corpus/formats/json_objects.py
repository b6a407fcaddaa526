"""JSON objects: one a line, one a file, or in an array of any length."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec

from hpo.errors import InputError
from hpo.models.corpus.decoding import Text, too_long
from hpo.models.corpus.files import MAX_RECORD_CHARACTERS
from hpo.models.corpus.formats.rows import TABLE_CHARACTERS, Request, Row, Table
from hpo.models.corpus.unpacking import DataFile

_SPACE = re.compile("[ \t\n\ufeff]*")  # joined files keep their byte-order marks
_LONGEST_LITERAL = 16  # a block that ends inside one gives an error at its start
# Numbers stay as typed, so that the label 1.10 is not 1.1.
_ONE = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_MANY = msgspec.json.Decoder(float_hook=str)  # much quicker, but refuses the NaN that Python writes


def read_json(file: DataFile, request: Request) -> Iterator[Table]:
    return iter(JsonReader(Text(file, request.encoding)))


class JsonReader:
    """Reads a block at a time. `start` is what has been read already."""

    def __init__(self, text: Text, start: str = "") -> None:
        self._text, self._block, self._has_more = text, start, True
        self._at, self._line = 0, 1
        self._items: int | None = None  # how many the open array has had
        self._unit = "line"

    def __iter__(self) -> Iterator[Table]:
        while self._has_more:
            if (held := len(self._block) - self._at) > MAX_RECORD_CHARACTERS:
                raise too_long(f"{self._text.name}, line {self._line}")
            wanted = min(held + TABLE_CHARACTERS, MAX_RECORD_CHARACTERS + 1 - held)
            more = self._text.read(wanted, self._line)
            self._block, self._at = self._block[self._at :] + more, 0
            self._has_more = len(more) == wanted
            numbers: list[int] = []
            rows: list[Row] = []
            may_hurry = True
            while self._reach_object():
                some_numbers, some = (may_hurry and self._take_many()) or self._take_one()
                if not some:
                    break
                numbers += some_numbers
                rows += some
                may_hurry = False
            if rows:
                yield Table(
                    self._text.name, "JSON", self._unit, None, self._text.encoding, numbers, rows
                )
        if self._items is not None:
            raise self._broken("the array is not closed, so the file is incomplete")

    def _reach_object(self) -> bool:
        while True:
            self._move_to(_SPACE.match(self._block, self._at).end())  # type: ignore[union-attr]
            mark = self._block[self._at : self._at + 1]
            if mark in ("{", ""):
                return bool(mark)
            if mark not in ("[" if self._items is None else ",]"):
                raise self._broken("not a JSON object")
            self._at += 1
            if mark != ",":
                self._items, self._unit = 0 if mark == "[" else None, "item"

    def _take_many(self) -> tuple[Sequence[int], list[Row]] | None:
        """All but the block's last object in one call, where that is plainly what it holds."""
        block, is_in_array = self._block, self._items is not None
        end = block.rfind("}," if is_in_array else "}\n") + 1
        text = block[self._at : end]
        with suppress(ValueError, RecursionError, msgspec.DecodeError):
            rows = _MANY.decode(f"[{text}]") if is_in_array else _MANY.decode_lines(text)
            if set(map(type, rows)) == {dict} and (
                is_in_array or len(rows) == text.count("\n") + 1
            ):
                return self._count(len(rows), end), rows
        return None

    def _take_one(self) -> tuple[Sequence[int], list[Row]]:
        """Nothing, if the block ends before the object does."""
        if self._at > len(self._block) // 2:  # an error counts all the lines before it
            self._block, self._at = self._block[self._at :], 0
        block = self._block
        try:
            row, end = _ONE.raw_decode(block, self._at)
        except RecursionError:
            raise self._broken("nested too deeply") from None
        except json.JSONDecodeError as error:
            is_at_end = error.pos > len(block) - _LONGEST_LITERAL
            if self._has_more and (is_at_end or error.msg.startswith("Unterminated")):
                return (), []
            near = block[max(self._at, error.pos - 20) : error.pos + 20]
            raise self._broken(f"not valid JSON ({error.msg}, near {near!r})") from None
        return self._count(1, end), [row]

    def _count(self, rows: int, end: int) -> range:
        first = self._line if self._items is None else self._items + 1
        if self._items is not None:
            self._items += rows
        self._move_to(end)
        return range(first, first + rows)

    def _move_to(self, end: int) -> None:
        self._line += self._block.count("\n", self._at, end)
        self._at = end

    def _broken(self, cause: str) -> InputError:
        return InputError(
            f"{self._text.name}, line {self._line}: {cause}. Correct or remove it: each document "
            'must be one whole object, such as {"text": "...", "label": "..."}.'
        )
