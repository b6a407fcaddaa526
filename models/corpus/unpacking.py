"""The data files at a path, as streams: decompressed, and out of their archives."""

import gzip
import io
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import IO, Any

from hpo.errors import InputError
from hpo.models.corpus import files

BUFFER_BYTES = 1 << 16
MAX_EXPANSION = 500  # text packs some 5 times, and very repetitive tables 50
FREE_EXPANSION_BYTES = 200_000_000
MAX_ARCHIVE_NESTING = 3

_INPUT_NAME = "standard input"
# zipfile says "encrypted" and "unknown method" with a RuntimeError.
_FAULTS = (*files.READ_FAULTS, zipfile.BadZipFile, tarfile.TarError, RuntimeError, UnicodeError)
_DECOMPRESSORS = files.DECOMPRESSORS | {".tgz": gzip.open}


class Allowance:
    """How many more bytes may come out of one file on disk."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._left = FREE_EXPANSION_BYTES + MAX_EXPANSION * path.stat().st_size

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise InputError(
                f"{self._path} unpacks to more than {MAX_EXPANSION} times its size, which real "
                "documents do not. If you trust it, unpack it yourself."
            )


@dataclass(frozen=True)
class DataFile:
    name: str  # with its archives, as in a.zip/train/b.xml
    suffix: str  # of its format
    stream: "io.BufferedReader[Any]"
    allowance: Allowance
    inner: str = ""  # the rest of the user's path, such as a sheet
    on_disk: Path | None = None  # where it lies as it is

    @property
    def is_standard_input(self) -> bool:
        return self.name == _INPUT_NAME

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """For the formats that are read from their end."""
        with self.on_disk.open("rb") if self.on_disk else tempfile.TemporaryFile() as copy:
            if not self.on_disk:
                shutil.copyfileobj(self.stream, copy)
                copy.seek(0)
            yield copy


class _Metered(io.RawIOBase):
    def __init__(self, name: str, stream: Any, allowance: Allowance) -> None:
        self._name, self._stream, self._allowance = name, stream, allowance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size: int = self._stream.readinto(buffer)
        except _FAULTS as error:
            raise files.unreadable(self._name, error) from error
        self._allowance.spend(size)
        return size


def open_files(path: Path, suffixes: Collection[str]) -> Iterator[DataFile]:
    """Each is open until the next is asked for. Archives give those with one of `suffixes`."""
    holder = files.holder_of(path)
    is_input = str(path) == files.STANDARD_INPUT
    inner = () if is_input else path.relative_to(holder).parts
    is_empty = True
    try:
        if holder.is_dir():
            raise FileNotFoundError(0, "it is no file")
        with holder.open("rb") as stream:
            name = _INPUT_NAME if is_input else str(holder)
            unpacking = _Unpacking(suffixes, Allowance(holder))
            for file in unpacking.files_in(name, stream, inner, on_disk=holder):
                is_empty = False
                yield file
    except _FAULTS as error:
        raise files.unreadable(path, error) from error
    if is_empty:
        raise InputError(
            f"{path} holds no data file. Check the path, which must lead to {', '.join(suffixes)} "
            "files."
        )


@dataclass(frozen=True)
class _Unpacking:
    suffixes: Collection[str]
    allowance: Allowance

    def files_in(
        self,
        name: str,
        stream: Any,
        inner: tuple[str, ...],
        on_disk: Path | None = None,
        depth: int = 0,
    ) -> Iterator[DataFile]:
        if decompress := _DECOMPRESSORS.get(PurePath(name).suffix.lower()):
            stream, on_disk = decompress(stream), None
        buffered = io.BufferedReader(_Metered(name, stream, self.allowance), BUFFER_BYTES)
        suffix = files.format_suffix(PurePath(name))
        file = DataFile(name, suffix, buffered, self.allowance, "/".join(inner), on_disk)
        if suffix not in files.ARCHIVES:
            yield file
            return
        if depth == MAX_ARCHIVE_NESTING:
            raise InputError(f"{name} lies in {depth} archives, which is the limit. Unpack them.")
        for member, content in _zip_members(file) if suffix == ".zip" else _tar_members(file):
            relative = PurePath(member.lstrip("/"))
            parts = relative.parts
            is_named = parts == inner
            if is_named or (
                all(part == step or fnmatchcase(part, step) for part, step in zip(parts, inner))  # noqa: B905
                and files.is_data(relative, self.suffixes)
            ):
                rest = inner[len(parts) :]
                yield from self.files_in(f"{name}/{relative}", content, rest, depth=depth + 1)


def _zip_members(file: DataFile) -> Iterator[tuple[str, IO[bytes]]]:
    """In the order of a folder, so that packing changes nothing."""
    with file.seekable() as stream, zipfile.ZipFile(stream) as archive:
        for member in sorted(archive.infolist(), key=lambda each: each.filename.split("/")):
            if not member.filename.endswith("/"):
                with archive.open(member) as content:
                    yield member.filename, content


def _tar_members(file: DataFile) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(fileobj=file.stream, mode="r|") as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # there may be millions
            if member.isfile() and (content := archive.extractfile(member)):
                yield member.name, content
