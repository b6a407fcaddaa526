"""Skip-gram word vectors, the same in every run.

Threads would race, so gensim gets one. A limit on the words read keeps large corpora bearable.
"""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from hpo.errors import InputError, suggest
from hpo.models.corpus.texts import FIRST_WORD, Indices, Texts
from hpo.models.vectors import METHODS

log = logging.getLogger("hpo")

MOST_TRAINED_WORDS = 200_000  # fastText builds the rarer ones from their pieces

# Words read, over all passes. Small corpora get up to MOST_PASSES to reach the first.
FEWEST_READ, MOST_READ = 10_000_000, 200_000_000
USUAL_PASSES, MOST_PASSES = 5, 20

_BUCKETS_A_WORD, _MOST_BUCKETS = 10, 500_000  # gensim's 2 million would be mostly empty
_LONGEST_SENTENCE = 10_000  # gensim ignores the rest


class _Sentences:
    def __init__(self, texts: Texts, words: Sequence[str]) -> None:
        self._texts = texts
        self._words = np.array(words, dtype=object)

    def __iter__(self) -> Iterator[list[str]]:
        for start, length in zip(self._texts.starts, self._texts.lengths, strict=True):
            ranks = self._texts.tokens[start : start + length] - FIRST_WORD
            words = self._words[ranks[(ranks >= 0) & (ranks < len(self._words))]].tolist()
            for first in range(0, len(words), _LONGEST_SENTENCE):
                yield words[first : first + _LONGEST_SENTENCE]


def check_method(method: str) -> None:
    if method not in METHODS:
        raise InputError(f"{method!r} is no way to train word vectors. {suggest(method, METHODS)}")


def train_vectors(
    texts: Texts, words: Sequence[str], counts: Indices, method: str, size: int
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """A row for each of `words`, which come most frequent first, and which rows were learnt."""
    from gensim.models import FastText, Word2Vec  # slow to import, and a cached result needs none

    # A word seen once teaches nothing, unless no word is seen twice.
    learnt = min(MOST_TRAINED_WORDS, int((counts[: len(words)] > 1).sum()) or len(words))
    texts, passes = _plan_reading(texts)
    total = int(texts.lengths.sum())
    log.info(f"Training {size}-d {method} vectors: {passes} passes over {total:,} words.")

    # Thinning out frequent words saves most of the time, but would leave a tiny corpus empty.
    settings = {"sg": 1, "min_count": 1, "sample": max(1e-4, 100 / total), "alpha": 0.05}
    settings |= {"vector_size": size, "workers": 1, "seed": 0}
    if method == "fasttext":
        buckets = min(_MOST_BUCKETS, _BUCKETS_A_WORD * learnt + 10_000)
        model = FastText(bucket=buckets, **settings)
    else:
        model = Word2Vec(**settings)
    model.build_vocab_from_freq(dict(zip(words[:learnt], counts[:learnt].tolist(), strict=True)))
    read = int(counts[:learnt].sum() * (total / counts.sum()))
    model.train(_Sentences(texts, words[:learnt]), total_words=max(1, read), epochs=passes)

    known = np.arange(len(words)) < (len(words) if method == "fasttext" else learnt)
    rows = np.zeros((len(words), size), np.float32)
    for rank in range(known.sum()):
        rows[rank] = model.wv[words[rank]]
    if learnt > 1:  # skip-gram vectors share a large part that tells no two words apart
        rows[known] -= rows[:learnt].mean(axis=0)
    return rows, known


def _plan_reading(texts: Texts) -> tuple[Texts, int]:
    """The documents to read, shuffled since files are often sorted by label, and how often."""
    total = int(texts.lengths.sum())
    passes = min(max(USUAL_PASSES, round(FEWEST_READ / total)), MOST_PASSES, MOST_READ // total)
    order = np.random.default_rng(0).permutation(len(texts))
    within = np.searchsorted(np.cumsum(texts.lengths[order]), MOST_READ) + 1
    return texts.take(order[:within]), max(1, passes)
