"""The Adam optimiser, fused on every device, and lazy about word vectors on a processor."""

from collections import defaultdict
from collections.abc import Callable
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim.adam import adam

from hpo.models.devices import is_accelerator
from hpo.models.networks.base import Network
from hpo.models.networks.word_table import WordTable

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    """Unlike `torch.optim.Adam`, this does not import the compiler, which takes a second."""

    def __init__(self, network: Network, rates: NDArray[np.float64]) -> None:
        """`rates` has the learning rate of every step of the run."""
        self._rates = rates
        self._factors = {
            each: network.rate_factor(name) for name, each in network.named_parameters()
        }
        self._steps_taken = steps_taken = torch.zeros((), dtype=torch.int64)
        self._dense = [weights for weights in network.parameters() if weights.requires_grad]
        self._lazy: _LazyRows | None = None
        table: WordTable | None = getattr(network, "word_table", None)
        if table and not is_accelerator(table.weight.device):
            self._dense = [weights for weights in self._dense if weights is not table.weight]
            self._lazy = lazy = _LazyRows(table.weight, rates * self._factors[table.weight])
            table.before_lookup = lambda rows: lazy.catch_up(rows, int(steps_taken))
        self._means = [torch.zeros_like(weights) for weights in self._dense]
        self._squares = [torch.zeros_like(weights) for weights in self._dense]
        self._counts = [weights.new_zeros(()) for weights in self._dense]

    @property
    def steps_taken(self) -> int:
        return int(self._steps_taken)

    def state(self) -> list[Tensor]:
        """The live tensors: copy into them to restore a checkpoint."""
        lazy = self._lazy.state if self._lazy else []
        return [self._steps_taken, *self._means, *self._squares, *self._counts, *lazy]

    @torch.no_grad()
    def step(self) -> None:
        """Applies the gradients, and clears them."""
        groups: dict[float, list[int]] = defaultdict(list)
        for index, weights in enumerate(self._dense):
            if weights.grad is not None:
                groups[self._factors[weights]].append(index)
        for factor, used in groups.items():
            adam(
                [self._dense[index] for index in used],
                [cast(Tensor, self._dense[index].grad) for index in used],
                [self._means[index] for index in used],
                [self._squares[index] for index in used],
                [],
                [self._counts[index] for index in used],
                fused=True,
                amsgrad=False,
                beta1=BETA1,
                beta2=BETA2,
                lr=factor * float(self._rates[self.steps_taken]),
                weight_decay=0.0,
                eps=EPSILON,
                maximize=False,
            )
        for weights in self._dense:
            weights.grad = None
        if self._lazy:
            self._lazy.update(self.steps_taken)
        self._steps_taken += 1

    def settle(self) -> None:
        """Brings every weight up to date."""
        if self._lazy:
            self._lazy.catch_up(torch.arange(len(self._lazy.table)), self.steps_taken)


class _LazyRows:
    def __init__(self, table: nn.Parameter, rates: NDArray[np.float64]) -> None:
        # Imported late, because a GPU node needs no Numba.
        from hpo.models.kernels import adam_cpu, threads

        self._kernels, self._threads = adam_cpu, threads.torch_threads
        self.table = table
        steps_taken = torch.zeros(len(table), dtype=torch.int64)
        self.state = [torch.zeros_like(table), torch.zeros_like(table), steps_taken]
        counts = np.arange(1, len(rates) + 1)
        self._schedule = (
            (rates / (1 - BETA1**counts)).astype(np.float32),
            ((1 - BETA2**counts) ** -0.5).astype(np.float32),
            (BETA1, BETA2, EPSILON),
        )

    def catch_up(self, rows: Tensor, step: int) -> None:
        self._run(self._kernels.catch_up, rows, step)

    def update(self, step: int) -> None:
        if self.table.grad is None:
            return
        gradient, self.table.grad = self.table.grad, None
        rows = gradient._indices()[0]
        if not (rows[1:] > rows[:-1]).all():  # several lookups went into it
            gradient = gradient.coalesce()
        self._run(self._kernels.update, gradient._indices()[0], step, gradient._values())

    def _run(self, kernel: Callable[..., None], rows: Tensor, step: int, *more: Tensor) -> None:
        arrays = [tensor.detach().numpy() for tensor in (self.table, *self.state, rows)]
        with self._threads():
            kernel(*arrays, step, *self._schedule, *(each.contiguous().numpy() for each in more))
