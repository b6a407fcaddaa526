"""Test documents, without those that the model has seen."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from hpo.errors import InputError
from hpo.models.corpus.documents import Document, Documents
from hpo.models.corpus.source import Source
from hpo.models.corpus.store import Corpus

SEEN = "a text that is also in the training data"


class HeldOut(Documents):
    """Read at once, with the corpus's columns and labels, and kept for any number of models.

    A text that the corpus has too would measure memory, so it is skipped. It is not taken out of
    training instead, since test documents must shape nothing.
    """

    def __init__(self, source: Source, corpus: Corpus) -> None:
        from hpo.models.corpus.numbering import WordNumbers, encode  # Numba is slow to import

        super().__init__(source.after_training_on(corpus.columns), scheme=corpus.scheme)
        words, documents, hashes = WordNumbers(), list[Document](), [np.empty(0, np.uint64)]
        for batch in self.batches():
            documents += batch
            hashes.append(words.number(encode(batch.sections)).hashes)
        is_seen = np.isin(np.concatenate(hashes), corpus.text_hashes)
        self._kept = list(compress(documents, ~is_seen))
        if is_seen.any():
            self.skipped[SEEN] = int(is_seen.sum())
        if not self._kept:
            raise InputError(
                f"{', '.join(source.paths)} holds no document to test on (rows: "
                f"{self.describe_skipped() or 'none'}). Check data.test."
            )

    def __iter__(self) -> Iterator[Document]:
        return iter(self._kept)
