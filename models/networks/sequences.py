"""Layers over sequences of unequal lengths, whose results do not depend on the padding."""

from itertools import accumulate, pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from hpo.models.devices import is_accelerator, recurrent_precision
from hpo.models.kernels.products import linear


class Packing:
    """Sequences without padding: a row for each first item, then for each second, and so on."""

    def __init__(self, lengths: Tensor) -> None:
        """No sequence is empty."""
        self._lengths = lengths
        longest_first = lengths.argsort(descending=True, stable=True)
        steps = torch.arange(int(lengths.max()), device=lengths.device)
        is_item = steps[:, None] < lengths[longest_first]
        self.places, ranks = is_item.nonzero(as_tuple=True)  # each row's, within its sequence
        self.owners = longest_first[ranks]  # each row's sequence
        self.step_sizes = is_item.sum(dim=1).cpu()

    def mean(self, rows: Tensor) -> Tensor:
        """From (rows, width) to (sequences, width)."""
        return self._sum(rows) / self._lengths[:, None]

    def attend(self, rows: Tensor, scores: Tensor) -> Tensor:
        """As `mean`, weighted by a softmax of the rows' scores."""
        padded = rows.new_full((len(self._lengths), len(self.step_sizes)), -torch.inf)
        padded[self.owners, self.places] = scores.to(rows.dtype)
        return self._sum(rows * padded.softmax(dim=1)[self.owners, self.places, None])

    def _sum(self, rows: Tensor) -> Tensor:
        return rows.new_zeros(len(self._lengths), rows.shape[1]).index_add(0, self.owners, rows)


class BidirectionalGru(nn.Module):
    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.layer = nn.GRU(inputs, units, bidirectional=True)

    def forward(self, inputs: Tensor, packing: Packing) -> Tensor:
        """From (rows, inputs) to (rows, 2 x units), in float32."""
        if is_accelerator(inputs.device):
            with recurrent_precision(inputs.device):
                outputs: Tensor = self.layer(PackedSequence(inputs, packing.step_sizes))[0].data
            return outputs
        # Imported late, because a GPU node needs no Numba.
        from hpo.models.kernels.gru_cpu import FusedGru

        ends = accumulate(packing.step_sizes.tolist(), initial=0)
        onward = [slice(*each) for each in pairwise(ends)]
        halves = []
        for steps, weights in zip((onward, onward[::-1]), self.layer.all_weights, strict=True):
            input_weight, weight, input_bias, bias = weights
            gates = linear(inputs, input_weight, input_bias)
            halves.append(
                FusedGru.apply(gates, weight, bias, steps, gates.requires_grad)  # type: ignore[no-untyped-call]
            )
        return torch.cat(halves, dim=1)


def mean_pool(hidden: Tensor, is_real: Tensor) -> Tensor:
    """From padded (sequences, longest, width) to (sequences, width)."""
    return (hidden * is_real[:, :, None]).sum(1) / is_real.sum(1, keepdim=True).clamp(min=1)
