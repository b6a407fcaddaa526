"""Finding data files, and opening them whatever their compression."""

import bz2
import glob
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from hpo.errors import InputError

MAX_RECORD_CHARACTERS = 64_000_000


def _open_zstandard(path: Path) -> Any:
    import pyarrow  # slow to import, and most files do without it

    return pyarrow.input_stream(str(path), compression="zstd")


_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
}


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _DECOMPRESSORS


def format_suffix(path: Path) -> str:
    """'.csv' for both a.csv and a.CSV.gz."""
    return (path.with_suffix("") if is_compressed(path) else path).suffix.lower()


def find_files(patterns: Sequence[str], suffixes: Collection[str]) -> list[Path]:
    """Each file once, in a fixed order. A folder gives its files that have one of `suffixes`."""
    found: dict[Path, Path] = {}
    for pattern in patterns:
        named = Path(os.path.expanduser(pattern))  # noqa: PTH111 (Path's raises on a typo)
        matches = [named] if named.exists() else _glob(named)
        if not matches:
            raise InputError(f"{pattern} does not exist and matches no file. Check the path.")
        files = [
            file
            for match in matches
            for file in (_files_under(match, suffixes) if match.is_dir() else [match])
        ]
        if not files:
            raise InputError(
                f"{pattern} holds no data file. Name a folder with {', '.join(suffixes)} files."
            )
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _glob(pattern: Path) -> list[Path]:
    """A folder that exists is taken as it is named, brackets and all."""
    root = next(parent for parent in pattern.parents if parent.exists())
    found = glob.iglob(str(pattern.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    return sorted(root / each for each in found)


def _files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if format_suffix(path) in suffixes
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """The file's content, decompressed. A failure while reading it becomes an InputError."""
    decompress = _DECOMPRESSORS.get(path.suffix.lower())
    try:
        with decompress(path) if decompress else path.open("rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(
            f"{path} cannot be read: {getattr(error, 'strerror', None) or error}. Check that it "
            "is there, readable and complete, and that its name fits its compression."
        ) from error


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, with every kind of line ending turned into a newline."""
    with open_bytes(path) as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8-sig")
        number = 1
        try:
            while line := text.readline(MAX_RECORD_CHARACTERS + 1):
                if len(line) > MAX_RECORD_CHARACTERS:
                    raise InputError(
                        f"{path}, line {number}: longer than {MAX_RECORD_CHARACTERS:,} "
                        "characters. Put each document on a line of its own, or shorten it."
                    )
                if "\0" in line and number == 1:
                    raise _not_utf8(path, number)
                yield line
                number += 1
        except UnicodeDecodeError as error:
            # Decoding runs a block ahead of the lines.
            raise _not_utf8(path, number + error.object[: error.start].count(b"\n")) from error


def _not_utf8(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line}: the encoding is not UTF-8. Save the file as UTF-8 "
        '(in Excel, "CSV UTF-8"), or convert it with iconv.'
    )
