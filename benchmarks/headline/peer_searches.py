"""Runs the peers' optimisers on hpo's exact step, and keeps every epoch in `peer_searches.jsonl`.

Each has one worker, so its choices do not depend on time, and they can be priced afterwards.
A search that is there is not repeated.
"""

import argparse
import json
import logging
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from itertools import chain, groupby, product
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import torch
from ConfigSpace import ConfigurationSpace

from benchmarks.headline.setting import MAX_EPOCHS, SPACE, TARGETS, ExactNetwork, Setting
from benchmarks.optimizers.peers import PEERS
from benchmarks.optimizers.simulation import Config, Task

FILE = Path(__file__).with_suffix(".jsonl")
OPTIMIZERS = {  # by the library that trains for them
    "keras": ["hpbandster"],
    "pytorch": ["optuna-tpe-hyperband", "optuna-tpe-halving"],
}


class Epoch(NamedTuple):
    config: Config
    accuracy: float


class Network(Protocol):
    def train_epoch(self) -> float:
        """Returns the validation accuracy."""

    def pause(self) -> None:
        """Another trial is next."""


def search(
    peer: str, space: ConfigurationSpace, seed: int, new_network: Callable[[Config], Network]
) -> Iterator[Epoch]:
    """A trial that goes on pays only for its new epochs, though the paper's began again."""
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    tuner = PEERS[peer](Task(space, MAX_EPOCHS, curve=None), seed, 1)
    trials: dict[object, tuple[Network, list[float]]] = {}
    while order := tuner.ask():
        if order.trial not in trials:
            trials[order.trial] = new_network(order.config), []
        network, errors = trials[order.trial]
        while len(errors) < order.epochs:
            errors.append(1 - (accuracy := network.train_epoch()))
            yield Epoch(order.config, accuracy)
        network.pause()
        tuner.tell(order, np.minimum.accumulate(errors), 1.0)


class _StoredNetwork:
    """Paused trials wait on disk, since a bracket's would not fit in memory."""

    def __init__(self, setting: Setting, config: Config, scratch: str) -> None:
        self._setting, self._config = setting, config
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        self._network: ExactNetwork | None = None

    def train_epoch(self) -> float:
        if self._network is None:
            self._network = ExactNetwork(self._setting, self._config, self._setting.seed)
            self._network.trainer.restore(self._folder)
        return self._network.train_epoch()

    def pause(self) -> None:
        if self._network:
            self._network.trainer.save(self._folder)
        self._network = None


def kept_searches(peer: str) -> dict[int, list[Epoch]]:
    """By seed."""
    lines = map(json.loads, FILE.read_text().splitlines() if FILE.exists() else [])
    return {
        line["seed"]: [Epoch(config, each) for config, scores in line["jobs"] for each in scores]
        for line in sorted(lines, key=lambda line: line["seed"])
        if line["peer"] == peer
    }


def record(peer: str, setting: Setting, cpu_minutes: float) -> None:
    epochs, end = [], time.process_time() + 60 * cpu_minutes
    with tempfile.TemporaryDirectory() as scratch:
        for epoch in search(
            peer, SPACE, setting.seed, lambda config: _StoredNetwork(setting, config, scratch)
        ):
            epochs.append(epoch)
            if epoch.accuracy >= TARGETS[-1] or time.process_time() > end:
                break
    jobs = [
        (config, [round(each.accuracy, 4) for each in group])
        for config, group in groupby(epochs, lambda epoch: epoch.config)
    ]
    with FILE.open("a") as file:
        print(json.dumps({"peer": peer, "seed": setting.seed, "jobs": jobs}), file=file)
    best = max(each.accuracy for each in epochs)
    print(f"{peer}, seed {setting.seed}: {best:.1%} after {len(epochs)} epochs", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--cpu-minutes", type=float, default=8, help="the most for each search")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for seed, peer in product(arguments.seeds, chain(*OPTIMIZERS.values())):
        if seed not in kept_searches(peer):
            record(peer, Setting(arguments.data, seed), arguments.cpu_minutes)


if __name__ == "__main__":
    main()
