"""The window maximum and its gradients in plain PyTorch. `windows.py` explains the method."""

import torch
from torch import Tensor

# Filters are taken a block at a time, so that no temporary holds more numbers than this.
_BLOCK_ENTRIES = 1 << 26


def best_windows(
    vectors: Tensor, taps: Tensor, words: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    # `lengths` goes unused: windows of padding tie with the first window, which wins.
    width = len(taps)
    windows = words.shape[1] - width
    block = max(1, _BLOCK_ENTRIES // max(len(words) * windows, len(vectors)))
    maxima, starts = [], []
    for some in taps.split(block, dim=1):
        # (documents, windows, filters)
        totals = torch.zeros(len(words), windows, some.shape[1], device=words.device)
        for tap, weights in enumerate(some):
            table = vectors @ weights.to(vectors.dtype).T  # (distinct words, filters)
            totals += torch.nn.functional.embedding(words[:, tap : tap + windows], table)
        best = totals.max(dim=1)
        maxima.append(best.values)
        starts.append(best.indices)
    return torch.cat(maxima, dim=1), torch.cat(starts, dim=1)


def gradients(
    vectors: Tensor, taps: Tensor, words: Tensor, starts: Tensor, upstream: Tensor
) -> tuple[Tensor, Tensor]:
    vectors_gradient, taps_gradient = torch.zeros_like(vectors), torch.empty_like(taps)
    block = max(1, _BLOCK_ENTRIES // len(vectors))
    for tap in range(len(taps)):
        winners = words.gather(1, starts + tap).long()  # (documents, filters)
        for first in range(0, taps.shape[1], block):
            some = slice(first, first + block)
            # (distinct words, filters): the gradient of this tap's table
            table = vectors.new_zeros(len(vectors), winners[:, some].shape[1])
            table.scatter_add_(0, winners[:, some], upstream[:, some])
            vectors_gradient.addmm_(table, taps[tap, some])
            taps_gradient[tap, some] = table.T @ vectors
    return vectors_gradient, taps_gradient
