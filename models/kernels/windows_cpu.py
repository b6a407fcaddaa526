"""The window maximum and its gradients on a processor. `windows.py` explains the method."""

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hpo.models.kernels.lanes import (
    LANES,
    add,
    load,
    multiply,
    prefetch,
    splat,
    store,
    where_greater,
)
from hpo.models.kernels.products import linear
from hpo.models.kernels.threads import torch_threads

Floats = NDArray[np.float32]
Integers = NDArray[np.int32]


# A table this size is still in the processor's cache when its entries are read back.
_TABLE_BYTES = 4 << 20
_LINE_FLOATS = 16  # in a cache line
_WORDS_AHEAD = 3  # of the window, whose entries are on their way to the cache


def best_windows(
    vectors: Tensor, taps: Tensor, words: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    width, filters, size = taps.shape
    block_bytes = len(vectors) * width * LANES * vectors.element_size()
    block = LANES * max(1, _TABLE_BYTES // block_bytes)
    is_halved, found = vectors.dtype == torch.bfloat16, []
    for some in taps.split(block, dim=1):
        # (width, filters, size), with zero filters to fill the last lanes
        filled = vectors.new_empty(width, -(-some.shape[1] // LANES) * LANES, size)
        filled[:, : some.shape[1]] = some
        filled[:, some.shape[1] :] = 0
        table = linear(vectors, filled.flatten(0, 1)).view(len(vectors), width, -1)
        found.append(torch.empty(2, len(words), table.shape[2]))
        entries = (table.view(torch.int16) if is_halved else table).numpy()
        maxima, starts = found[-1].numpy()
        with torch_threads() as threads:
            _best_windows(entries, words.numpy(), lengths.numpy(), maxima, starts, threads)
    both = torch.cat(found, dim=2)
    if is_halved:  # `load` put the even filters first
        both = both.view(2, len(words), -1, 2, LANES // 2).mT.flatten(2)
    return both[0, :, :filters], both[1, :, :filters].int()


def gradients(
    vectors: Tensor, taps: Tensor, words: Tensor, starts: Tensor, upstream: Tensor
) -> tuple[Tensor, Tensor]:
    vectors_gradient, taps_gradient = torch.empty_like(vectors), torch.empty_like(taps)
    tensors = (vectors, taps, words, starts.T.contiguous(), upstream.T.contiguous())
    with torch_threads():
        _gradients(*(each.detach().numpy() for each in (*tensors, vectors_gradient, taps_gradient)))
    return vectors_gradient, taps_gradient


@numba.njit(parallel=True, nogil=True, cache=True)
def _best_windows(
    table: NDArray[np.float32 | np.int16],  # (distinct words, width, filters)
    words: Integers,
    lengths: Integers,
    maxima: Floats,
    starts: Floats,
    threads: int,
) -> None:
    _, width, filters = table.shape
    for thread in numba.prange(threads):
        # Where each word's entries begin. Unsigned indices spare Numba's test for negative ones.
        rows = np.zeros(words.shape[1] + _WORDS_AHEAD, np.int64)
        # Filters outermost: the frequent words' entries for them then stay in the core's cache.
        for first in range(0, filters, LANES):
            for document in range(thread, len(words), threads):
                for place in range(lengths[document] + 2 * width):
                    rows[place] = words[document, place] * width * filters + first
                best, best_start = splat(0), splat(0)
                for start in range(1, lengths[document] + width):
                    ahead = rows[np.uint64(start + width + _WORDS_AHEAD)]
                    prefetch(table, ahead)
                    total = load(table, rows[np.uint64(start)])
                    for tap in range(1, width):
                        prefetch(table, ahead + tap * filters)
                        total = add(
                            total, load(table, rows[np.uint64(start + tap)] + tap * filters)
                        )
                    best_start = where_greater(total, best, splat(start), best_start)
                    best = where_greater(total, best, total, best)
                store(maxima, document * filters + first, best)
                store(starts, document * filters + first, best_start)


@numba.njit(parallel=True, nogil=True, cache=True)
def _gradients(
    vectors: Floats,
    taps: Floats,
    words: Integers,
    starts: Integers,  # (filters, documents)
    upstream: Floats,  # (filters, documents)
    vectors_gradient: Floats,
    taps_gradient: Floats,
) -> None:
    width, filters, size = taps.shape
    # A thread owns a slice of the vectors' dimensions, so no two write to one place.
    for part in numba.prange((size + LANES - 1) // LANES):
        first = part * LANES
        count = min(LANES, size - first)
        pairs = _beside_gradients(vectors, first, count)
        scratch = np.zeros(LANES, np.float32)
        flat_words = words.ravel()
        places, scales = np.empty(len(words), np.int64), np.empty(len(words), np.float32)
        for filter_ in range(filters):
            # Dropout and ReLU leave many windows without a gradient.
            live = 0
            for document in range(len(words)):
                places[live] = document * words.shape[1] + starts[filter_, document]
                scales[live] = upstream[filter_, document]
                live += scales[live] != 0
            for tap in range(width):
                # The next filter's slices lie too far off for the processor to foresee.
                following = (tap * filters + filter_ + 1) * size + first
                for offset in (following, following + _LINE_FLOATS - 1):
                    prefetch(taps, offset)
                    prefetch(taps_gradient, offset)
                _copy(taps[tap, filter_, first:], scratch, count)
                weights, total = load(scratch, 0), splat(0)
                for index in range(live):
                    ahead = flat_words[np.uint64(places[index] + tap + 1)] * 2 * LANES
                    prefetch(pairs, ahead)
                    prefetch(pairs, ahead + LANES)
                    entry = flat_words[np.uint64(places[index] + tap)] * 2 * LANES
                    scale = splat(scales[index])
                    total = add(total, multiply(scale, load(pairs, entry)))
                    so_far = load(pairs, entry + LANES)
                    store(pairs, entry + LANES, add(so_far, multiply(scale, weights)))
                store(scratch, 0, total)
                _copy(scratch, taps_gradient[tap, filter_, first:], count)
        for word in range(len(vectors)):
            _copy(pairs[word, 1], vectors_gradient[word, first:], count)


@numba.njit(inline="always")
def _beside_gradients(vectors: Floats, first: int, count: int) -> Floats:
    """(words, 2, LANES): a slice of each vector and then zeros, on whole cache lines."""
    memory = np.zeros(2 * len(vectors) * LANES + _LINE_FLOATS, np.float32)
    skip = (-np.int64(memory.ctypes.data) // memory.itemsize) % _LINE_FLOATS
    pairs = memory[skip : skip + 2 * len(vectors) * LANES].reshape(len(vectors), 2, LANES)
    for word in range(len(vectors)):
        _copy(vectors[word, first:], pairs[word, 0], count)
    return pairs


@numba.njit(inline="always")
def _copy(source: Floats, target: Floats, count: int) -> None:
    if count == LANES:
        store(target, 0, load(source, 0))
    else:
        for index in range(count):
            target[index] = source[index]
