"""Word vectors in the order of a corpus's words, as workers read them."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray


class Vectors:
    """A folder named by its content, with a row for each of the corpus's most frequent words."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._rows = np.load(folder / "vectors.npy", mmap_mode="r")
        self.known: NDArray[np.bool_] = np.load(folder / "known.npy")
        self.size: int = self._rows.shape[1]

    def fill(self, table: NDArray[np.float32]) -> None:
        """Overwrites the rows of the known words. Row 0 is the most frequent word's."""
        known = np.flatnonzero(self.known[: len(table)])
        table[known] = self._rows[known]
