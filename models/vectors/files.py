"""Users' GloVe, word2vec and fastText files. Only the wanted words are kept in memory."""

import io
import math
import re
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

from hpo.errors import InputError
from hpo.models.corpus.files import format_suffix, open_bytes
from hpo.models.vectors import fasttext_model

LARGEST_SIZE = 10_000
_LONGEST_LINE = 40 * LARGEST_SIZE
_HEADER = re.compile(rb"\s*([0-9]{1,12})[ \t]+([0-9]{1,12})\s*")
_CONTROL = re.compile(rb"[\x00-\x08]")
_TEXT_LINE = re.compile(rb"\S+[ \t][-+.0-9eE \t]+(?:\r?\n|\Z)")
_LARGEST = 3e38  # that float32 holds
_REMEDY = "Correct or remove the line, or download the file again."


class _Table:
    """The wanted words' rows. A file's "paris" beats its "Paris", and else its first spelling."""

    def __init__(self, words: Sequence[str], size: int) -> None:
        self.rows = np.zeros((len(words), size), np.float32)
        self.known = np.zeros(len(words), np.bool_)
        self._open = {word: rank for rank, word in enumerate(words)}

    def claim(self, spelling: bytes) -> int | None:
        """The row that this spelling's vector belongs in, if it is the best so far."""
        word = spelling.decode(errors="replace")  # word2vec cuts long words inside a character
        rank = self._open.pop(word, None)
        if rank is None:
            rank = self._open.get(unicodedata.normalize("NFKC", word).lower())
            if rank is None or self.known[rank]:
                return None
        self.known[rank] = True
        return rank


def read_vectors(path: Path, words: Sequence[str]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """A row for each of `words`, and which of them the file has."""
    with _open(path) as stream:
        head = stream.read(4096)
    first, _, rest = head.partition(b"\n")
    is_named_binary = format_suffix(path) == ".bin" and not _TEXT_LINE.match(rest)
    with _open(path) as stream:
        if head.startswith(fasttext_model.MAGIC):
            table = _read_fasttext(path, stream, words)
        elif _HEADER.fullmatch(first) and (_CONTROL.search(rest) or is_named_binary):
            table = _read_binary(path, stream, words)
        elif _CONTROL.search(first):
            raise InputError(
                f"{path}, line 1: this is neither UTF-8 text nor a binary word2vec or fastText "
                "file. Save text as UTF-8, and gensim's own models with save_word2vec_format."
            )
        else:
            table = _read_text(path, stream, words)
    if not table.rows.any():
        raise InputError(
            f"{path} has a vector for none of the corpus's words, such as {words[0]!r}. "
            "Choose vectors in the language of the texts."
        )
    if not (is_finite := np.isfinite(table.rows).all(axis=1)).all():
        raise InputError(
            f"{path}: the vector of {words[int(is_finite.argmin())]!r} is not finite. "
            "Train or download the file again."
        )
    return table.rows, table.known


@contextmanager
def _open(path: Path) -> Iterator[IO[bytes]]:
    with open_bytes(path) as stream:
        if path.suffix.lower() != ".zip":
            yield io.BufferedReader(cast(Any, stream))  # a zstd stream has no readline
            return
        try:
            with zipfile.ZipFile(stream) as archive:
                names = [each.filename for each in archive.infolist() if not each.is_dir()]
                if len(names) != 1:
                    raise InputError(
                        f"{path} holds {len(names)} files ({', '.join(names[:8])}). "
                        "Unpack it, and name one of them."
                    )
                with archive.open(names[0]) as member:
                    yield member
        except (zipfile.BadZipFile, RuntimeError) as error:
            raise InputError(f"{path} cannot be unpacked ({error}). Download it again.") from error


def _new_table(path: Path, words: Sequence[str], size: int, line: int = 1) -> _Table:
    if not 1 <= size <= LARGEST_SIZE:
        raise InputError(
            f"{path}, line {line}: vectors of size {size:,} are outside 1 to {LARGEST_SIZE:,}. "
            "A line holds a word and its numbers, with spaces between them."
        )
    return _Table(words, size)


def _read_text(path: Path, stream: IO[bytes], words: Sequence[str]) -> _Table:
    table, promised, found, size, origin = None, None, 0, 0, 0
    text = io.TextIOWrapper(stream, "utf-8-sig", errors="replace")
    for number, written in enumerate(iter(partial(text.readline, _LONGEST_LINE), ""), 1):
        if not (line := written.encode().rstrip()):  # bytes split at ASCII spaces alone
            continue
        if table is None:
            header = _HEADER.fullmatch(line)
            size, origin = int(header[2]) if header else len(line.split()) - 1, number
            table = _new_table(path, words, size, number)
            if header:
                promised = int(header[1])
                continue
        found += 1
        try:
            word, vector = _parse_line(line, size, origin)
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}. {_REMEDY}") from error
        if (rank := table.claim(word)) is not None:
            table.rows[rank] = vector
    if table is None:
        raise InputError(f"{path} is empty. Name a GloVe, word2vec or fastText file.")
    if promised not in (None, found):
        raise InputError(
            f"{path}, line {origin}: the header promises {promised:,} vectors, but {found:,} "
            "follow. Download the file again, or correct the header."
        )
    return table


def _parse_line(line: bytes, size: int, origin: int) -> tuple[bytes, list[float]]:
    """A word may hold spaces, as some of GloVe's do."""
    fields = line.split()
    if len(fields) <= size or (len(fields) > size + 1 and _as_vector([fields[-size - 1]])):
        raise ValueError(
            f"the vector has size {len(fields) - 1}, but line {origin} set the size to {size}"
        )
    if vector := _as_vector(fields[-size:]):
        return b" ".join(fields[:-size]), vector
    faulty = next(field for field in fields[-size:] if not _as_vector([field]))
    raise ValueError(f"{faulty.decode(errors='replace')[:40]!r} is not a finite number")


def _as_vector(fields: list[bytes]) -> list[float] | None:
    try:
        vector = list(map(float, fields))
    except ValueError:
        return None
    # The first test is the quick one.
    is_finite = math.hypot(*vector) < _LARGEST or all(abs(x) < _LARGEST for x in vector)
    return vector if is_finite else None


def _read_binary(path: Path, stream: IO[bytes], words: Sequence[str]) -> _Table:
    promised, size = map(int, stream.readline().split())
    table = _new_table(path, words, size)
    for number in range(1, promised + 1):
        word = fasttext_model.read_until(stream, b" ")
        vector = stream.read(4 * size)
        if word is None or len(vector) < 4 * size:
            raise InputError(
                f"{path}, vector {number:,}: the file breaks off, though its header promises "
                f"{promised:,} vectors of size {size}. Download it again."
            )
        if (rank := table.claim(word.lstrip(b"\n"))) is not None:
            table.rows[rank] = np.frombuffer(vector, "<f4")
    if stream.read(16).strip():
        raise InputError(
            f"{path}, line 1: the header promises {promised:,} vectors of size {size}, but more "
            "follows them. Download the file again."
        )
    return table


def _read_fasttext(path: Path, stream: IO[bytes], words: Sequence[str]) -> _Table:
    try:
        model = fasttext_model.FastTextModel(stream)
        table = _new_table(path, words, model.size)
        entries: list[tuple[str, int | None]] = [(word, None) for word in words]
        for index, spelling in enumerate(model.read_words()):
            if (rank := table.claim(spelling)) is not None:
                entries[rank] = spelling.decode(errors="replace"), index
        table.known = model.read_vectors(entries, table.rows)
    except fasttext_model.UnusableModel as error:
        raise InputError(f"{path}: {error}. Download it again, or use its .vec file.") from error
    return table
