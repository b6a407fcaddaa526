"""fastText's .bin models, read in one pass. gensim would hold all of one, often 7 GB."""

import struct
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

MAGIC = struct.pack("<i", 793712314)

_LONGEST_WORD = 10_000
_BLOCK_NUMBERS = 1 << 22


class UnusableModel(Exception):
    """The message is the cause."""


class FastTextModel:
    """Call `read_words`, then `read_vectors`: that is the order of the file."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        _, version, self.size, *_, self._buckets, self._shortest, self._longest, _, _ = (
            self._unpack("<14id")
        )
        self._entries, self._words, labels, _, self._pruned = self._unpack("<3i2q")
        if version == 11 and labels:  # classifiers of that version learnt no pieces of words
            self._longest = 0
        if version > 12 or min(self._buckets, self._shortest, self._longest) < 0:
            raise UnusableModel("the fastText header is damaged, or of an unknown version")

    def read_words(self) -> Iterator[bytes]:
        for index in range(self._entries):
            word = read_until(self._stream, b"\0")
            if word is None:
                raise UnusableModel(f"the fastText model breaks off at word {index + 1:,}")
            self._unpack("<qb")  # its count and kind
            if index < self._words:  # a classifier's labels follow
                yield word

    def read_vectors(
        self, entries: Sequence[tuple[str, int | None]], vectors: NDArray[np.float32]
    ) -> NDArray[np.bool_]:
        """Adds each word's mean of its own row, if any, and its pieces'. Says which had some."""
        from scipy.sparse import csr_array  # slow to import, and other files do without it

        if self._pruned >= 0 or self._unpack("<?")[0]:
            raise UnusableModel("the fastText model is quantised, and holds no exact vectors")
        height, width = self._unpack("<2q")
        if (height, width) != (self._words + self._buckets, self.size):
            raise UnusableModel("the fastText model's table is not the size that its header gives")
        parts = [self._rows_of(*entry) for entry in entries]
        counts = np.array([len(rows) for rows in parts])
        weights = np.repeat(1 / np.maximum(counts, 1), counts).astype(np.float32)
        means = csr_array(
            (weights, np.concatenate(parts), np.append(0, counts.cumsum())), (len(parts), height)
        )
        step = _BLOCK_NUMBERS // width
        for first in range(0, height, step):
            block = np.frombuffer(self._read(4 * width * min(step, height - first)), "<f4")
            used = means[:, first : first + step]
            touched = np.flatnonzero(np.diff(used.indptr))
            vectors[touched] += used[touched] @ block.reshape(-1, width)
        return counts > 0

    def _rows_of(self, word: str, index: int | None) -> NDArray[np.int64]:
        from gensim.models.fasttext import ft_ngram_hashes

        rows = [] if index is None else [index]
        if self._buckets and self._longest:
            longest = min(self._longest, len(word) + 2)
            pieces = ft_ngram_hashes(word, self._shortest, longest, self._buckets)
            rows += [self._words + piece for piece in pieces]
        return np.array(rows, np.int64)

    def _unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self._read(struct.calcsize(layout)))

    def _read(self, count: int) -> bytes:
        content = self._stream.read(count)
        if len(content) < count:
            raise UnusableModel("the fastText model breaks off early")
        return content


def read_until(stream: IO[bytes], end: bytes) -> bytes | None:
    """A word of a binary file, or None where it does not end."""
    word = b""
    while (byte := stream.read(1)) != end:
        if not byte or len(word) > _LONGEST_WORD:
            return None
        word += byte
    return word
