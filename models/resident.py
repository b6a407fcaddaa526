"""Keeps the training texts on an accelerator, so that a step sends only its documents' numbers."""

from collections.abc import Callable
from functools import partial

from hpo.models.corpus.texts import Indices
from hpo.models.devices import is_accelerator, to_device
from hpo.models.networks.base import Batch, Network
from hpo.models.task import Passages

_MOST_TOKENS = 1 << 27  # half a gigabyte, padding included


def batch_source(network: Network, texts: Passages) -> Callable[[Indices], Batch]:
    """Too many texts, and those of a network that makes its own batches, are sent step by step."""
    texts, device = texts.cut(network.config["sequence_length"]), network.device
    fits = len(texts) * texts.lengths.max(initial=0) <= _MOST_TOKENS
    if not (is_accelerator(device) and fits and type(network).batch is Network.batch):
        return partial(network.batch, texts)
    everything = network.as_batch(texts, len(network.task.words))

    def batch_of(documents: Indices) -> Batch:
        rows, longest = to_device(documents, device), max(1, texts.lengths[documents].max())
        return Batch(everything.tokens[rows, :longest], everything.lengths[rows])

    return batch_of
