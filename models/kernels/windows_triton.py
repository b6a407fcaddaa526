"""The window maximum and its gradients as Triton kernels. `windows.py` explains the method.

There are two forward passes. `by_table` sums looked-up products, so memory bounds it. `by_products`
is a dense convolution on tensor cores, so arithmetic bounds it. Neither writes a window's
activation to memory. The first batch of each shape times both.
"""

from collections.abc import Callable
from time import perf_counter

import torch
import triton
import triton.language as tl
from torch import Tensor

Forward = Callable[[Tensor, Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]

# What one program takes at a time. `tl.dot` needs at least 16 of each.
WINDOWS, FILTERS, COLUMNS, DOCUMENTS = 64, 128, 64, 32
WARPS = 8
_TABLE_ENTRIES = 1 << 26

_fastest: dict[tuple[object, ...], Forward] = {}


def best_windows(
    vectors: Tensor, taps: Tensor, words: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    inputs = (
        vectors.contiguous(),
        taps.to(vectors.dtype).contiguous(),
        words.contiguous(),
        lengths,
    )
    shape = (*taps.shape, vectors.dtype, len(vectors).bit_length(), words.numel().bit_length())
    if shape not in _fastest:
        _fastest[shape] = min((by_table, by_products), key=lambda each: _seconds(each, inputs))
    return _fastest[shape](*inputs)


def by_table(
    vectors: Tensor, taps: Tensor, words: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    width = len(taps)
    block = FILTERS * max(1, _TABLE_ENTRIES // (len(vectors) * width * FILTERS))
    found = []
    for some in taps.split(block, dim=1):
        table = vectors @ some.flatten(0, 1).T  # (distinct words, width x filters)
        found.append(_launch(table, some, words, lengths, is_table=True))
    maxima, starts = zip(*found, strict=True)
    return torch.cat(maxima, dim=1), torch.cat(starts, dim=1)


def by_products(
    vectors: Tensor, taps: Tensor, words: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    return _launch(vectors, taps, words, lengths, is_table=False)


def gradients(
    vectors: Tensor, taps: Tensor, words: Tensor, starts: Tensor, upstream: Tensor
) -> tuple[Tensor, Tensor]:
    width, filters, size = taps.shape
    tensors = [each.contiguous() for each in (vectors, taps, words, starts.T, upstream.T)]
    found = torch.zeros_like(tensors[0]), torch.empty_like(tensors[1])
    gradients_kernel[filters, width, triton.cdiv(size, COLUMNS)](
        *tensors, *found, *words.shape, filters, size, DOCUMENTS, COLUMNS, num_warps=WARPS
    )
    return found


def _launch(
    rows: Tensor, taps: Tensor, words: Tensor, lengths: Tensor, *, is_table: bool
) -> tuple[Tensor, Tensor]:
    width, filters, size = taps.shape
    maxima = torch.empty(len(words), filters, device=words.device)
    starts = torch.empty_like(maxima, dtype=torch.int32)
    # Documents vary fastest, so programs that run together read the same filters' entries.
    maxima_kernel[len(words), triton.cdiv(filters, FILTERS)](
        *(rows, taps, words, lengths, maxima, starts),
        *(words.shape[1], width, filters, size),
        *(is_table, WINDOWS, FILTERS, COLUMNS),
        num_warps=WARPS,
    )
    return maxima, starts


def _seconds(forward: Forward, inputs: tuple[Tensor, Tensor, Tensor, Tensor]) -> float:
    def once() -> float:
        began = perf_counter()
        forward(*inputs)[0][0, 0].item()  # which waits for the device
        return perf_counter() - began

    return min(once() for _ in range(3))  # the first compiles


def _maxima(
    rows: tl.tensor,  # for each distinct word: its (width, filters) products, or else its vector
    taps: tl.tensor,
    words: tl.tensor,
    lengths: tl.tensor,
    maxima: tl.tensor,
    starts: tl.tensor,
    padded_length: tl.tensor,
    width: tl.tensor,
    filters: tl.tensor,
    size: tl.tensor,
    IS_TABLE: tl.constexpr,
    WINDOWS: tl.constexpr,
    FILTERS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    document = tl.program_id(0).to(tl.int64)
    own = tl.program_id(1) * FILTERS + tl.arange(0, FILTERS)
    is_filter = own < filters
    text = words + document * padded_length
    end = tl.load(lengths + document) + width  # later windows hold only padding
    best = tl.zeros((FILTERS,), tl.float32)  # window 0 holds no word, and scores 0
    best_start = tl.zeros((FILTERS,), tl.int32)
    for first in range(0, end, WINDOWS):
        start = first + tl.arange(0, WINDOWS)
        total = tl.zeros((WINDOWS, FILTERS), tl.float32)
        for tap in range(width):
            word = tl.load(text + start + tap, mask=start < end, other=0).to(tl.int64)
            if IS_TABLE:
                entries = rows + (word[:, None] * width + tap) * filters + own[None, :]
                total += tl.load(entries, mask=is_filter[None, :], other=0.0).to(tl.float32)
            else:
                for first_column in range(0, size, COLUMNS):
                    column = first_column + tl.arange(0, COLUMNS)
                    is_column = column < size
                    vector = tl.load(
                        rows + word[:, None] * size + column[None, :],
                        mask=is_column[None, :],
                        other=0.0,
                    )
                    weights = tl.load(
                        taps + (tap * filters + own[None, :]) * size + column[:, None],
                        mask=is_column[:, None] & is_filter[None, :],
                        other=0.0,
                    )
                    # "ieee" keeps float32 from being rounded to TF32. It leaves bfloat16 as it is.
                    total = tl.dot(vector, weights, total, input_precision="ieee")
        top, place = tl.max(total, axis=0, return_indices=True)  # the first of equals
        best_start = tl.where(top > best, first + place, best_start)
        best = tl.where(top > best, top, best)
    tl.store(maxima + document * filters + own, best, mask=is_filter)
    tl.store(starts + document * filters + own, best_start, mask=is_filter)


def _gradients(
    vectors: tl.tensor,
    taps: tl.tensor,
    words: tl.tensor,
    starts: tl.tensor,  # (filters, documents)
    upstream: tl.tensor,  # (filters, documents)
    vectors_gradient: tl.tensor,
    taps_gradient: tl.tensor,
    documents: tl.tensor,
    padded_length: tl.tensor,
    filters: tl.tensor,
    size: tl.tensor,
    DOCUMENTS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    own, tap = tl.program_id(0).to(tl.int64), tl.program_id(1)
    column = tl.program_id(2) * COLUMNS + tl.arange(0, COLUMNS)
    is_column = column < size
    place = (tap * filters + own) * size + column
    weights = tl.load(taps + place, mask=is_column, other=0.0)
    total = tl.zeros((DOCUMENTS, COLUMNS), tl.float32)
    for first in range(0, documents, DOCUMENTS):
        document = first + tl.arange(0, DOCUMENTS)
        scale = tl.load(upstream + own * documents + document, mask=document < documents, other=0.0)
        is_live = scale != 0  # dropout and ReLU leave many windows without a gradient
        start = tl.load(starts + own * documents + document, mask=is_live, other=0)
        word = tl.load(words + document * padded_length + start + tap, mask=is_live, other=0)
        entries = word.to(tl.int64)[:, None] * size + column[None, :]
        is_entry = is_live[:, None] & is_column[None, :]
        total += scale[:, None] * tl.load(vectors + entries, mask=is_entry, other=0.0)
        share = scale[:, None] * weights[None, :]
        tl.atomic_add(vectors_gradient + entries, share, mask=is_entry, sem="relaxed")
    tl.store(taps_gradient + place, tl.sum(total, axis=0), mask=is_column)


# Triton would compile anew as these turn 1 or a multiple of 16, which they do from batch to batch.
maxima_kernel = triton.jit(_maxima, do_not_specialize=["padded_length", "width"])
gradients_kernel = triton.jit(_gradients, do_not_specialize=["documents", "padded_length"])
