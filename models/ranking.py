"""Running a network over many texts."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from hpo.models.corpus.texts import Indices, Texts
from hpo.models.networks.base import Network

# Bounds the tensors that have a row for each document, however short the texts are.
_MOST_DOCUMENTS = 2048


def rank_texts(
    network: Network, texts: Texts, top: int
) -> tuple[list[list[str]], NDArray[np.float32]]:
    """Each text's `top` labels, best first, and their probabilities."""
    top = min(top, len(network.labels))
    labels = np.empty((len(texts), top), np.int64)
    probabilities = np.empty((len(texts), top), np.float32)
    lengths = texts.cut(network.config["sequence_length"]).lengths
    network.eval()
    with torch.no_grad():
        for documents in _similar_lengths(lengths, network.ranking_tokens):
            best, chances = network.rank(network.batch(texts, documents), top)
            labels[documents], probabilities[documents] = best.cpu(), chances.float().cpu()
    return np.array(network.labels, dtype=object)[labels].tolist(), probabilities


def _similar_lengths(lengths: Indices, most_tokens: int) -> Iterator[Indices]:
    longest_first = np.argsort(-lengths, kind="stable")
    while len(longest_first):
        count = np.clip(most_tokens // max(1, lengths[longest_first[0]]), 1, _MOST_DOCUMENTS)
        yield longest_first[:count]
        longest_first = longest_first[count:]
