"""Layers over padded sequences, whose results do not depend on the padding."""

import torch
from torch import Tensor, nn


class BidirectionalGru(nn.Module):
    """Reverses each sequence within its own length, which is faster than packing them."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.onward = nn.GRU(inputs, units, batch_first=True)
        self.backward = nn.GRU(inputs, units, batch_first=True)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        """From (sequences, longest, inputs) to (sequences, longest, 2 x units)."""
        places = torch.arange(inputs.shape[1], device=inputs.device)
        mirrored = ((lengths[:, None] - 1 - places) % len(places))[:, :, None]
        backward = self.backward(inputs.take_along_dim(mirrored, dim=1))[0]
        return torch.cat([self.onward(inputs)[0], backward.take_along_dim(mirrored, dim=1)], dim=2)


def mean_pool(hidden: Tensor, is_real: Tensor) -> Tensor:
    """From (sequences, longest, width) to (sequences, width)."""
    return (hidden * is_real[:, :, None]).sum(1) / is_real.sum(1, keepdim=True).clamp(min=1)


def attention_pool(hidden: Tensor, scores: Tensor, is_real: Tensor) -> Tensor:
    """As `mean_pool`, weighted by a softmax of `scores`. No sequence is empty."""
    weights = scores.float().masked_fill(~is_real, -torch.inf).softmax(dim=1)
    return (hidden * weights[:, :, None]).sum(1)
