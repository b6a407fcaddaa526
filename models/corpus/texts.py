"""Tokenised documents, as the networks read them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

PADDING = 0
UNKNOWN = 1
FIRST_WORD = 2  # the most frequent word's id; rarer words follow in order

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Texts:
    """Slices of one array of word ids, which may be memory-mapped."""

    tokens: NDArray[np.int32]
    starts: Indices
    lengths: Indices

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, documents: Indices) -> "Texts":
        return Texts(self.tokens, self.starts[documents], self.lengths[documents])

    def cut(self, sequence_length: int) -> "Texts":
        return Texts(self.tokens, self.starts, np.minimum(self.lengths, sequence_length))

    def padded(self, vocabulary_size: int) -> NDArray[np.int32]:
        """(documents, longest text), with all but the most frequent words unknown."""
        rows = np.full((len(self), max(1, self.lengths.max(initial=0))), PADDING, np.int32)
        for row, start, length in zip(rows, self.starts, self.lengths, strict=True):
            row[:length] = self.tokens[start : start + length]
        rows[rows >= FIRST_WORD + vocabulary_size] = UNKNOWN
        return rows
