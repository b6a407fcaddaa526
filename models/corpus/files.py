"""Finding data files, and opening them whatever their compression."""

import atexit
import bz2
import glob
import gzip
import lzma
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from operator import attrgetter
from pathlib import Path, PurePath
from typing import IO, Any

from hpo.errors import InputError

MAX_RECORD_CHARACTERS = 64_000_000
STANDARD_INPUT = "-"
ARCHIVES = (".zip", ".tar", ".tgz")
READ_FAULTS = (OSError, EOFError, zlib.error, lzma.LZMAError)

_PASSED_OVER = (".", "~$", "__MACOSX", "lost+found")


def _open_zstandard(stream: IO[bytes]) -> Any:
    import pyarrow  # slow to import, and most files do without it

    return pyarrow.CompressedInputStream(pyarrow.PythonFile(stream, "r"), "zstd")


DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
}


def is_compressed(path: PurePath) -> bool:
    return path.suffix.lower() in DECOMPRESSORS


def format_suffix(path: PurePath) -> str:
    """'.csv' for both a.csv and a.CSV.gz."""
    return (path.with_suffix("") if is_compressed(path) else path).suffix.lower()


def is_data(relative: PurePath, suffixes: Collection[str]) -> bool:
    """Whether a file in a folder or an archive is read without being named."""
    return (
        format_suffix(relative) in (*suffixes, *ARCHIVES)
        and not any(part.startswith(_PASSED_OVER) for part in relative.parts)
        and not relative.name.upper().startswith(("README", "LICENSE.", "LICENCE."))
    )


def holder_of(path: Path) -> Path:
    """The file on disk: for `a.zip/train`, the archive."""
    if str(path) == STANDARD_INPUT:
        return _saved_input()
    return path if path.exists() else next(filter(Path.exists, path.parents), path)


@cache
def _saved_input() -> Path:
    """A copy, since data is read more than once."""
    with tempfile.NamedTemporaryFile(delete=False) as copy:
        atexit.register(os.unlink, copy.name)
        shutil.copyfileobj(sys.stdin.buffer, copy)
    return Path(copy.name)


def find_files(patterns: Sequence[str], suffixes: Collection[str]) -> list[Path]:
    """Each file once, in a fixed order. A folder gives its files that have one of `suffixes`.

    A path may lead on into a file, as in `a.zip/train` or `book.xlsx/Sheet2`.
    """
    found: dict[str, Path] = {}
    for pattern in patterns:
        files = [
            file
            for match in find_matches(pattern)
            for file in (_files_under(match, suffixes) if match.is_dir() else [match])
        ]
        if not files:
            raise InputError(
                f"{pattern} holds no data file. Name a folder with {', '.join(suffixes)} files."
            )
        for real, file in zip(real_paths(files), files, strict=True):
            found.setdefault(real, file)
    return list(found.values())


def real_paths(files: Iterable[Path]) -> Iterator[str]:
    """Without links. Each folder is resolved once, since a collection may be a file a patent."""
    real_folder = cache(os.path.realpath)
    for file in files:
        folder, name = os.path.split(file)
        yield os.path.realpath(file) if file.is_symlink() else f"{real_folder(folder)}/{name}"


def find_matches(pattern: str) -> list[Path]:
    """A folder that exists is taken as it is named, brackets and all."""
    named = Path(os.path.expanduser(pattern))  # noqa: PTH111 (Path's raises on a typo)
    root = holder_of(named)
    if root == named or root.is_file():
        return [named]
    found = glob.iglob(str(named.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    if matches := sorted(root / each for each in found):
        return matches
    raise InputError(f"{pattern} does not exist and matches no file. Check the path.")


def _files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """`rglob` would silently pass over linked folders, and those that it cannot read."""

    def refuse(error: OSError) -> None:
        raise unreadable(error.filename, error) from error

    found, visited = list[Path](), set[Path]()
    for place, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(place)
        if here.resolve() in visited:
            folders.clear()
            continue
        visited.add(here.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith(_PASSED_OVER))
        found += (here / name for name in names if is_data(PurePath(name), suffixes))
    return sorted(found, key=attrgetter("parts"))


def unreadable(name: object, error: Exception) -> InputError:
    return InputError(
        f"{name} cannot be read: {getattr(error, 'strerror', None) or error}. Check that it "
        "is there, readable and complete, and that its name fits its compression."
    )


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, decompressed. A failure while reading it becomes an InputError."""
    decompress = DECOMPRESSORS.get(path.suffix.lower())
    try:
        with path.open("rb") as stream:
            yield decompress(stream) if decompress else stream
    except READ_FAULTS as error:
        raise unreadable(path, error) from error
