"""Word vectors in the order of a corpus's words, as workers read them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Coverage(NamedTuple):
    """The shares that have a vector."""

    words: float  # of the vocabulary
    text: float  # of the running text of the training documents


class Vectors:
    """A folder named by its content, with a row for each of the corpus's most frequent words."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._rows = np.load(folder / "vectors.npy", mmap_mode="r")
        self.known: NDArray[np.bool_] = np.load(folder / "known.npy")
        self.size: int = self._rows.shape[1]

    @staticmethod
    def write(folder: Path, rows: NDArray[np.float32], known: NDArray[np.bool_]) -> None:
        folder.mkdir()
        np.save(folder / "vectors.npy", rows)
        np.save(folder / "known.npy", known)

    def coverage(self, word_counts: NDArray[np.int64], vocabulary_size: int) -> Coverage:
        known = self.known[:vocabulary_size]
        covered = word_counts[: len(known)][known].sum()
        return Coverage(float(known.mean()), float(covered / word_counts.sum()))

    def fill(self, table: NDArray[np.float32]) -> None:
        """Overwrites the rows of the known words. Row 0 is the most frequent word's."""
        known = np.flatnonzero(self.known[: len(table)])
        table[known] = self._rows[known]
