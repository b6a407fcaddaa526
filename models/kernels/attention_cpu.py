"""Additive attention on a processor, without the queries x words x attention size tensor."""

from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hpo.models.kernels.activations import REORDER, tanh
from hpo.models.kernels.threads import torch_threads

Floats = NDArray[np.float32]
Integers = NDArray[np.int32]
Indices = NDArray[np.int64]


class FusedAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        _, values, queries, _, rows, _, _ = inputs
        contexts = torch.zeros(len(queries), values.shape[1])
        weights = torch.zeros(len(queries), rows.shape[1])
        with torch_threads():
            _attend(*(each.detach().numpy() for each in (*inputs, contexts, weights)))
        ctx.save_for_backward(*inputs, contexts, weights)
        ctx.mark_non_differentiable(weights)
        return contexts, weights

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [torch.zeros_like(each) for each in ctx.saved_tensors[:4]]
        tensors = (*ctx.saved_tensors, upstream[0].contiguous(), *gradients)
        _gradients(*(each.detach().numpy() for each in tensors))
        return *gradients, None, None, None


@numba.njit(parallel=True, nogil=True, cache=True, fastmath=REORDER, error_model="numpy")
def _attend(
    keys: Floats,
    values: Floats,
    queries: Floats,
    scorer: Floats,
    rows: Integers,
    lengths: Integers,
    documents: Indices,
    contexts: Floats,
    weights: Floats,
) -> None:
    for index in numba.prange(len(queries)):
        words = rows[documents[index], : lengths[documents[index]]]
        query, context, weight = queries[index], contexts[index], weights[index]
        highest = np.float32(-np.inf)
        for place in range(len(words)):
            key, score = keys[words[place]], np.float32(0)
            for column in range(len(key)):
                score += scorer[column] * tanh(query[column] + key[column])
            weight[place], highest = score, max(highest, score)
        total = np.float32(0)
        for place in range(len(words)):
            weight[place] = np.exp(weight[place] - highest)
            total += weight[place]
        for place in range(len(words)):
            value, share = values[words[place]], weight[place] / total
            weight[place] = share
            for column in range(len(value)):
                context[column] += share * value[column]


# On one thread, since texts share rows.
@numba.njit(nogil=True, cache=True, fastmath=REORDER, error_model="numpy")
def _gradients(
    keys: Floats,
    values: Floats,
    queries: Floats,
    scorer: Floats,
    rows: Integers,
    lengths: Integers,
    documents: Indices,
    contexts: Floats,
    weights: Floats,
    upstream: Floats,
    keys_gradient: Floats,
    values_gradient: Floats,
    queries_gradient: Floats,
    scorer_gradient: Floats,
) -> None:
    for index in range(len(queries)):
        query, query_gradient = queries[index], queries_gradient[index]
        context, pull = contexts[index], upstream[index]
        for place in range(lengths[documents[index]]):
            row, share = rows[documents[index], place], weights[index, place]
            value, value_gradient = values[row], values_gradient[row]
            score_gradient = np.float32(0)
            for column in range(len(value)):
                score_gradient += pull[column] * (value[column] - context[column])
                value_gradient[column] += share * pull[column]
            score_gradient *= share
            key, key_gradient = keys[row], keys_gradient[row]
            for column in range(len(key)):
                hidden = tanh(query[column] + key[column])
                inner = score_gradient * scorer[column] * (np.float32(1) - hidden * hidden)
                scorer_gradient[column] += score_gradient * hidden
                key_gradient[column] += inner
                query_gradient[column] += inner
