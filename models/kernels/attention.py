"""Bahdanau's additive attention, over keys that were projected once for all steps and beams."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from hpo.models.devices import is_accelerator


@dataclass(frozen=True)
class Attended:
    """A batch of texts as rows of two tables. Words may share a row, and padding needs none."""

    keys: Tensor  # (rows, attention size), float32
    values: Tensor  # (rows, value size), float32
    rows: Tensor  # (documents, longest text), int32; any row will do beyond a text's length
    lengths: Tensor  # (documents,), int32, at least 1


def attend(
    texts: Attended, queries: Tensor, documents: Tensor, scorer: Tensor
) -> tuple[Tensor, Tensor]:
    """Contexts (queries, value size), and weights (queries, longest text) that take no gradient.

    A word's score is `scorer . tanh(query + key)`, and `documents` says which text a query reads.
    """
    queries = queries.float().contiguous()
    if not is_accelerator(queries.device):
        # Imported late, because a GPU node needs no Numba.
        from hpo.models.kernels.attention_cpu import FusedAttention

        contexts, weights = FusedAttention.apply(  # type: ignore[no-untyped-call]
            texts.keys, texts.values, queries, scorer, texts.rows, texts.lengths, documents
        )
        return contexts, weights
    rows = texts.rows[documents]
    keys, values = (torch.nn.functional.embedding(rows, t) for t in (texts.keys, texts.values))
    scores = (keys + queries[:, None]).tanh() @ scorer  # (queries, longest text)
    is_padding = torch.arange(rows.shape[1], device=rows.device) >= texts.lengths[documents, None]
    weights = scores.float().masked_fill(is_padding, -torch.inf).softmax(dim=1)
    return (weights[:, None] @ values)[:, 0].float(), weights.detach()


def mean_values(texts: Attended) -> Tensor:
    """(documents, value size). Keys of no width score every word alike, which gives the mean."""
    count, empty = len(texts.rows), texts.keys.new_empty
    keyless = replace(texts, keys=empty(len(texts.keys), 0))
    documents = torch.arange(count, device=texts.rows.device)
    return attend(keyless, empty(count, 0), documents, empty(0))[0]
