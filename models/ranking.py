"""Running a model over many texts."""

from collections.abc import Callable

import numpy as np

from hpo.models.corpus.texts import Indices
from hpo.models.model import Floats, Ranker
from hpo.models.task import Passages

_TEXTS_AT_ONCE = 2048


def rank_texts(model: Ranker, texts: Passages, top: int) -> tuple[list[list[str]], Floats]:
    """Each text's `top` labels, best first, and their probabilities."""
    labels, probabilities = model.rank_texts(texts, min(top, len(model.labels)))
    return np.array(model.labels, dtype=object)[labels].tolist(), probabilities


def in_slices(count: int, size: int) -> list[Indices]:
    return [np.arange(first, min(first + size, count)) for first in range(0, count, size)]


def rank_in_slices(
    probabilities_of: Callable[[Passages], Floats], texts: Passages, top: int
) -> tuple[Indices, Floats]:
    labels = np.empty((len(texts), top), np.int64)
    chances = np.empty((len(texts), top), np.float32)
    for some in in_slices(len(texts), _TEXTS_AT_ONCE):
        every = probabilities_of(texts.take(some))
        labels[some] = np.argsort(-every, axis=1, kind="stable")[:, :top]
        chances[some] = np.take_along_axis(every, labels[some], axis=1)
    return labels, chances
