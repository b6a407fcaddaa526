"""A data file as text."""

import io
import logging
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from hpo.errors import InputError
from hpo.models.corpus.files import MAX_RECORD_CHARACTERS
from hpo.models.corpus.unpacking import HEAD_BYTES, DataFile, open_files

log = logging.getLogger("hpo")

# The answers of chardet that we act on. Its other code pages are often wrong on a few bytes.
_TRUSTED = {"ascii": "utf-8", "cp1252": "cp1252", "iso8859-1": "cp1252"} | {
    f"utf-{form}": f"utf-{form}"
    for form in ("8", "8-sig", "16", "16-le", "16-be", "32", "32-le", "32-be")
}
_REMEDY = 'Save it as UTF-8 (in Excel, "CSV UTF-8"), or name its encoding, as in data.encoding = '


class Text:
    """Every kind of line ending becomes a newline."""

    def __init__(self, file: DataFile, encoding: str | None) -> None:
        self.name = file.name
        self.encoding = encoding or _detect_encoding(file)
        self._text = io.TextIOWrapper(file.stream, self.encoding)

    def read(self, characters: int, line: int) -> str:
        """`line` is where the caller has got to, for the message about a wrong byte."""
        try:
            return self._text.read(characters)
        except UnicodeError as error:
            raise self._undecodable(error, f"line {line} or later") from error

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
            raise self._undecodable(error, f"line {number}") from error

    def _undecodable(self, error: UnicodeError, where: str) -> InputError:
        return InputError(
            f"{self.name}, {where}: the encoding is not {self.encoding} "
            f'({getattr(error, "reason", error)}). {_REMEDY}"cp1252".'
        )


def too_long(place: str) -> InputError:
    return InputError(
        f"{place}: longer than {MAX_RECORD_CHARACTERS:,} characters, which is the limit for one "
        "document. Shorten or remove it."
    )


def read_lines(path: Path) -> Iterator[str]:
    for file in open_files(path, ()):
        yield from Text(file, None).lines()


def _detect_encoding(file: DataFile) -> str:
    import chardet

    found = chardet.detect(
        file.stream.peek(),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=HEAD_BYTES,
        compat_names=False,
        no_match_encoding=None,
    )["encoding"]
    if found is None:
        raise InputError(f'{file.name} is not text in a known encoding. {_REMEDY}"cp1252".')
    if found not in _TRUSTED:
        raise InputError(
            f"{file.name}: the encoding is not UTF-8, and its bytes do not settle which it is "
            f'(perhaps {found}). {_REMEDY}"{found}", or "cp1252" for Western Windows.'
        )
    if _TRUSTED[found] == "cp1252":
        _say_once(f"{file.name} is not UTF-8, and is read as Windows-1252.")
    return _TRUSTED[found]


@cache
def _say_once(message: str) -> None:
    log.warning(message)
