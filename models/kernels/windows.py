"""Convolution over words and the maximum over time, without the textbook's waste.

1. A batch repeats its words, so only the distinct ones are multiplied by each filter tap.
2. A window's activation is then a sum of looked-up entries of that table. Only each document's
   maximum and its place are kept, never the documents x length x filters tensor.
3. Only the winning window of each (document, filter) has a gradient.

A text lies between zero vectors without end. So every window that touches a word competes, and
so does one that touches none, whose activation is 0. That makes the result independent of how
far a batch is padded, and defined for an empty text. Of equal windows the first wins.
"""

from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from hpo.models.devices import kernels_for


def window_maxima(
    vectors: Tensor, taps: Tensor, words: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    """Each filter's largest activation in each document, and where that window begins.

    vectors: (distinct words, size), whose row 0 is zero and stands for padding
    taps: (width, filters, size)
    words: (documents, length), int32 rows of `vectors`

    Both results are (documents, filters). A window may begin up to `width` before the text.
    Under autocast the table is in that precision; sums and gradients are always float32.
    """
    # Imported late, because a GPU node needs no Numba, and a processor no Triton.
    kernels = import_module(f"{__name__}_{kernels_for(vectors.device)}")
    width = len(taps)
    maxima, starts = _WindowMaxima.apply(  # type: ignore[no-untyped-call]
        vectors, taps, pad(words, (width, width)), lengths, kernels
    )
    return maxima, starts - width


class _WindowMaxima(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, vectors: Tensor, taps: Tensor, words: Tensor, lengths: Tensor, kernels: ModuleType
    ) -> tuple[Tensor, Tensor]:
        device = vectors.device.type
        lowered = torch.is_autocast_enabled(device)
        precision = torch.get_autocast_dtype(device) if lowered else vectors.dtype
        with torch.autocast(device, enabled=False):
            maxima, starts = kernels.best_windows(vectors.to(precision), taps, words, lengths)
        ctx.kernels = kernels
        ctx.save_for_backward(vectors, taps, words, starts)
        ctx.mark_non_differentiable(starts)
        return maxima, starts

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        return *ctx.kernels.gradients(*ctx.saved_tensors, upstream[0]), None, None, None
