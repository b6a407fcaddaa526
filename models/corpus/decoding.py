"""A data file as text."""

import glob
import io
import json
from collections.abc import Iterator
from pathlib import Path

from hpo.errors import InputError
from hpo.models.corpus.files import MAX_RECORD_CHARACTERS
from hpo.models.corpus.unpacking import DataFile, open_files


class Text:
    """Unicode, unless `encoding` names another. A code page is never guessed: its bytes are valid
    in most others, and so are those of damaged UTF-8."""

    def __init__(self, file: DataFile, encoding: str | None = None) -> None:
        self.name, self._stream = file.name, file.stream
        self._start = file.stream.peek()
        marked = json.detect_encoding(self._start)  # by its byte-order mark or its zeros
        self.encoding = encoding if encoding and marked == "utf-8" else marked
        self._text = io.TextIOWrapper(file.stream, self.encoding)

    def peek(self) -> str:
        """How it starts."""
        return self._start[:1024].decode(self.encoding, "ignore")

    def read_utf8(self, size: int, line: int) -> bytes:
        """About `size` bytes. A file that is in UTF-8 already is passed on unchecked."""
        is_utf8 = self.encoding in ("utf-8", "utf-8-sig")
        return self._stream.read(size) if is_utf8 else self.read(size, line).encode()

    def read(self, characters: int, line: int) -> str:
        """`line` is where the caller has got to, for the message about a wrong byte."""
        try:
            return self._text.read(characters)
        except UnicodeError as error:
            raise self.undecodable(error, f"line {line} or later") from error

    def lines(self) -> Iterator[str]:
        number = 1
        try:
            while line := self._text.readline(MAX_RECORD_CHARACTERS + 1):
                if len(line) > MAX_RECORD_CHARACTERS:
                    raise too_long(f"{self.name}, line {number}")
                yield line.lstrip("\ufeff")  # joined files keep their byte-order marks
                number += 1
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):  # decoding runs a block ahead of the lines
                number += error.object[: error.start].count(b"\n")
            raise self.undecodable(error, f"line {number}") from error

    def undecodable(self, error: UnicodeError, where: str) -> InputError:
        if self.encoding == "utf-8" and b"\0" in self._start:
            return InputError(
                f"{self.name} is no text file. If it is a workbook, Parquet or an archive, give "
                "its name that ending. Otherwise export it as CSV or JSON Lines."
            )
        # For this file alone: a code page would garble its neighbours in UTF-8 without a word.
        steps = [step for step in Path(self.name).parts[-2:] if step not in ("/", "..")]
        pattern = glob.escape("/".join(steps)).replace(",", "?")
        setting = json.dumps(f"{pattern}=cp1252", ensure_ascii=False)
        return InputError(
            f"{self.name}, {where}: the encoding is not {self.encoding} "
            f"({getattr(error, 'reason', error)}), and bytes alone do not tell which it is. If "
            "only this place is damaged, correct it. Otherwise save the file as UTF-8 (in Excel, "
            '"CSV UTF-8"). For documents you can also name the encoding: '
            f"data.encoding = {setting} is that of Excel and Windows in Western Europe and America."
        )


def too_long(place: str) -> InputError:
    return InputError(
        f"{place}: longer than {MAX_RECORD_CHARACTERS:,} characters, which is the limit for one "
        "document. Shorten or remove it."
    )


def read_lines(path: Path) -> Iterator[str]:
    for file in open_files(path, ()):
        yield from Text(file).lines()
