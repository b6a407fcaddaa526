"""A GRU on a processor: a step is one product and one fused loop, where PyTorch takes a dozen."""

from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hpo.models.kernels.activations import REORDER, sigmoid, tanh
from hpo.models.kernels.products import linear
from hpo.models.kernels.threads import torch_threads

Floats = NDArray[np.float32]

# oneDNN compiles a kernel for each new shape, so a step's rows come in multiples of this.
_ROW_MULTIPLE = 16


class FusedGru(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, gates: Tensor, weight: Tensor, bias: Tensor, steps: list[slice], learns: bool
    ) -> Tensor:
        """The states (rows, units), in float32. Products are in the precision of `gates`.

        gates: (rows, 3 x units), the inputs' part of the reset, update and new gates
        steps: the rows of each step. Its first row continues the first sequence, and so on.
        """
        weight, bias = weight.to(gates.dtype), bias.to(gates.dtype)
        outputs = torch.empty(len(gates), weight.shape[1])
        state = torch.zeros(max(map(_rounded_rows, steps)), weight.shape[1])
        history = []
        with torch_threads():
            for step in steps:
                before = state[: _rounded_rows(step)].to(gates.dtype, copy=True)
                products = linear(before, weight, bias)
                _advance(*_as_floats(gates[step], products, state, outputs[step]))
                if learns:
                    history.append((step, before, products))
        ctx.history, ctx.rows = history, len(state)
        ctx.save_for_backward(gates, weight)
        return outputs

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        gates, weight = ctx.saved_tensors
        gates_gradient, transposed = torch.empty_like(gates), weight.T.contiguous()
        pull = torch.zeros(ctx.rows, weight.shape[1])  # the state's gradient
        befores, products_gradients = [], []
        with torch_threads():
            while ctx.history:
                step, before, products = ctx.history.pop()
                own, recurrent = gates[step].to(torch.float32, copy=True), products.float()
                _retreat(*_as_floats(own, recurrent, before, upstream[0][step], pull))
                recurrent[len(own) :] = 0
                gates_gradient[step] = own
                pull[: len(before)] += linear(products.copy_(recurrent), transposed).float()
                befores.append(before)
                products_gradients.append(products)
        joined = torch.cat(products_gradients)
        return gates_gradient, joined.T @ torch.cat(befores), joined.sum(dim=0), None, None


def _rounded_rows(step: slice) -> int:
    return int(-(-(step.stop - step.start) // _ROW_MULTIPLE) * _ROW_MULTIPLE)


def _as_floats(*tensors: Tensor) -> list[Floats]:
    return [each.detach().float().contiguous().numpy() for each in tensors]


@numba.njit(parallel=True, nogil=True, cache=True, fastmath=REORDER, error_model="numpy")
def _advance(gates: Floats, products: Floats, state: Floats, outputs: Floats) -> None:
    units = state.shape[1]
    for row in numba.prange(len(gates)):
        own, recurrent = gates[row].reshape(3, units), products[row].reshape(3, units)
        hidden, output = state[row], outputs[row]
        for unit in range(units):
            reset = sigmoid(own[0, unit] + recurrent[0, unit])
            keep = sigmoid(own[1, unit] + recurrent[1, unit])
            new = tanh(own[2, unit] + reset * recurrent[2, unit])
            output[unit] = hidden[unit] = new + keep * (hidden[unit] - new)


@numba.njit(parallel=True, nogil=True, cache=True, fastmath=REORDER, error_model="numpy")
def _retreat(
    gates: Floats, products: Floats, before: Floats, upstream: Floats, pull: Floats
) -> None:
    """Turns `gates` and `products` into their gradients. `pull` keeps what bypasses the gates."""
    units, one = pull.shape[1], np.float32(1)
    for row in numba.prange(len(gates)):
        own, recurrent = gates[row].reshape(3, units), products[row].reshape(3, units)
        for unit in range(units):
            reset = sigmoid(own[0, unit] + recurrent[0, unit])
            keep = sigmoid(own[1, unit] + recurrent[1, unit])
            new = tanh(own[2, unit] + reset * recurrent[2, unit])
            total = pull[row, unit] + upstream[row, unit]
            on_new = total * (one - keep) * (one - new * new)
            own[0, unit] = recurrent[0, unit] = on_new * recurrent[2, unit] * reset * (one - reset)
            own[1, unit] = recurrent[1, unit] = (
                total * (before[row, unit] - new) * keep * (one - keep)
            )
            own[2, unit], recurrent[2, unit] = on_new, on_new * reset
            pull[row, unit] = total * keep
