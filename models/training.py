"""The one training loop. It can be stopped after any step, and resumed exactly."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hpo.models.adam import Adam
from hpo.models.averaging import Average
from hpo.models.corpus.texts import Indices
from hpo.models.devices import fast_precision, is_accelerator, to_device
from hpo.models.kernels.products import speed_up_linear_layers
from hpo.models.memory import is_out_of_memory
from hpo.models.networks.base import Network, Progress, drop_words
from hpo.models.resident import batch_source
from hpo.models.task import Examples

# Batching by length sorts this many batches' worth of shuffled documents at a time.
_BATCHES_SORTED_TOGETHER = 16
# In a checkpoint's name, so that one of another layout counts as lost.
_CHECKPOINT_VERSION = 1


class Trainer:
    def __init__(
        self,
        network: Network,
        examples: Examples,
        *,
        horizon: int,
        seed: int,
        name: str = "checkpoint",
    ) -> None:
        """Schedules span `horizon` epochs, however many of them are trained."""
        speed_up_linear_layers(network)
        self.network = network
        self._examples = examples
        self._seed = seed
        self._name = name
        self._steps_per_epoch: int = -(-len(examples.targets) // network.config["batch_size"])
        self._total_steps = horizon * self._steps_per_epoch
        share = network.config.get("averaging")
        self._average = Average(network, share, self._steps_per_epoch) if share else None
        self._adam = Adam(network, network.learning_rates(self._total_steps))
        self._frozen = {name for name, each in network.named_parameters() if not each.requires_grad}
        self._loss_sum = torch.zeros((), device=network.device)  # of this epoch so far
        self._batch_of = batch_source(network, examples.texts)
        self._parts = 1  # of each batch

    @property
    def model(self) -> Network:
        return self._average.network if self._average else self.network

    @property
    def epochs_done(self) -> int:
        return self._adam.steps_taken // self._steps_per_epoch

    @property
    def epochs_trained(self) -> float:
        """With the share of the epoch under way."""
        return self._adam.steps_taken / self._steps_per_epoch

    def train_epoch(self, should_stop: Callable[[], bool] = lambda: False) -> float | None:
        """Finishes the current epoch and returns its mean loss, or None if stopped on the way."""
        self.network.train()
        done = self._adam.steps_taken % self._steps_per_epoch
        for documents in self._batches(self.epochs_done)[done:]:
            if should_stop():
                return None
            self.step(documents)
        self._adam.settle()
        if self._parts > 1:
            print(f"For lack of memory, each batch was taken in {self._parts} parts.")
            self._parts //= 2  # whatever took the memory may have gone
        loss = self._loss_sum.item() / len(self._examples.targets)
        self._loss_sum.zero_()
        return loss

    def step(self, documents: Indices) -> None:
        """A batch that memory cannot hold is taken in parts, whose gradients add up to its own."""
        targets = self._targets(documents)
        while True:
            try:
                loss = self._backward(documents, targets)
                break
            except (MemoryError, RuntimeError) as error:
                most_parts = len(documents) if self.network.splits_batches else 1
                if self._parts >= most_parts or not is_out_of_memory(error):
                    raise
            self.network.zero_grad()
            self._parts *= 2
        self._adam.step()
        self._loss_sum += loss * len(documents)
        if self._average and self._average.is_due(self._adam.steps_taken):
            self._adam.settle()
            self._average.update(self._adam.steps_taken)

    def _backward(self, documents: Indices, targets: Indices) -> Tensor:
        """Adds up the gradients of the mean loss, and returns that loss."""
        network, progress = self.network, Progress(self._adam.steps_taken, self._total_steps)
        losses = []
        for part in np.array_split(np.arange(len(documents)), min(self._parts, len(documents))):
            batch = self._batch_of(documents[part])
            if rate := network.config.get("word_dropout"):
                batch = drop_words(batch, rate)
            with fast_precision(network.device):
                loss = network.loss(batch, to_device(targets[part], network.device), progress)
            loss = loss * (len(part) / len(documents))
            loss.backward()
            losses.append(loss.detach())
        return torch.stack(losses).sum()

    def _targets(self, documents: Indices) -> Indices:
        """With the chance `other_labels`, one of a document's other labels stands in."""
        targets = self.network.targets(self._examples, documents)
        if chance := self.network.config.get("other_labels"):
            rng = np.random.default_rng([self._seed, self._adam.steps_taken, 1])
            for place in np.flatnonzero(rng.random(len(documents)) < chance):
                if others := self._examples.other_targets(documents[place]):
                    targets[place] = others[rng.integers(len(others))]
        return targets

    def save(self, folder: Path) -> None:
        self._write([*self._state(), self._generator().get_state()], folder)

    def snapshot(self) -> Callable[[Path], None]:
        """Saves the state as it is now, and may be called while training goes on."""
        state = [tensor.to("cpu", copy=True) for tensor in self._state()]
        return partial(self._write, [*state, self._generator().get_state()])

    def _write(self, state: list[Tensor], folder: Path) -> None:
        """The last checkpoint stays until the new one is whole."""
        unfinished = folder / "unfinished"
        try:
            with unfinished.open("wb") as file:
                for tensor in state:
                    np.save(file, tensor.cpu().numpy())
            # Renaming over a file makes ext4 write it out at once, which takes several steps.
            self._checkpoint(folder).unlink(missing_ok=True)
            unfinished.rename(self._checkpoint(folder))
        finally:
            unfinished.unlink(missing_ok=True)

    def restore(self, folder: Path) -> None:
        """Resumes from the folder's checkpoint, if it has one from this kind of device."""
        if self._checkpoint(folder).exists():
            with self._checkpoint(folder).open("rb") as file:
                for tensor in self._state():
                    tensor.copy_(torch.from_numpy(np.load(file)))
                self._generator().set_state(torch.from_numpy(np.load(file)))

    def _checkpoint(self, folder: Path) -> Path:
        device = self.network.device  # Adam's state differs with these
        kind = device.type + "-dense" * is_accelerator(device)
        return folder / f"{self._name}-{_CHECKPOINT_VERSION}-{kind}"

    def _state(self) -> list[Tensor]:
        """All that changes. A frozen encoder would be nearly all of a checkpoint."""
        networks = [self.network, self._average.network] if self._average else [self.network]
        weights = [
            tensor
            for network in networks
            for name, tensor in network.state_dict().items()
            if name not in self._frozen
        ]
        return [*weights, *self._adam.state(), self._loss_sum]

    def _generator(self) -> torch.Generator:
        device = self.network.device
        if device.type == "cuda":
            return torch.cuda.default_generators[device.index]
        return torch.default_generator

    def _batches(self, epoch: int) -> list[Indices]:
        rng = np.random.default_rng([self._seed, epoch])
        size = self.network.config["batch_size"]
        order = rng.permutation(len(self._examples.targets))
        if self.network.batches_by_length:
            pools = np.arange(len(order)) // (size * _BATCHES_SORTED_TOGETHER)
            order = order[np.lexsort((self._examples.texts.lengths[order], pools))]
        batches = np.split(order, range(size, len(order), size))
        return [batches[index] for index in rng.permutation(len(batches))]
