"""A running average of a network's weights, which predicts better than the latest ones."""

from copy import deepcopy

import torch

from hpo.models.networks.base import Network

# Each update reads every weight, and neighbouring steps differ too little to be worth that.
_UPDATES_AN_EPOCH = 8


class Average:
    def __init__(self, network: Network, share: float, steps_per_epoch: int) -> None:
        """Spans about the last `share` of the steps so far, so it suits every budget."""
        self.network = deepcopy(network, {id(network.task): network.task}).requires_grad_(False)
        self.network.to(network.device)  # which lays a copied GRU's weights out for cuDNN again
        self._latest = network
        self._share = share
        self._steps_per_epoch = steps_per_epoch
        self._updates_an_epoch = min(_UPDATES_AN_EPOCH, steps_per_epoch)

    def is_due(self, steps_taken: int) -> bool:
        return self._updates_by(steps_taken) > self._updates_by(steps_taken - 1)

    @torch.no_grad()
    def update(self, steps_taken: int) -> None:
        weight = 1 / (1 + self._share * (self._updates_by(steps_taken) - 1))
        means, latest = self.network.state_dict(), self._latest.state_dict()
        for name, mean in means.items():
            if mean.is_floating_point():
                mean.lerp_(latest[name], weight)
            else:
                mean.copy_(latest[name])

    def _updates_by(self, steps_taken: int) -> int:
        return steps_taken * self._updates_an_epoch // self._steps_per_epoch
