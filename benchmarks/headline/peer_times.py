"""Times a peer's own steps on one core, prices its searches, and checks that with a real one.

It prints JSON. Reading the files, building the networks and the optimiser's thinking are free.
"""

import argparse
import json
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

from benchmarks.headline.peer_networks import NETWORKS
from benchmarks.headline.peer_searches import OPTIMIZERS, Epoch, kept_searches, search
from benchmarks.headline.setting import Setting
from benchmarks.optimizers.simulation import Config
from hpo.spaces import encoding
from hpo.spaces.building import build_space
from hpo.spaces.kim_cnn import KIM_CNN

TIMED_CONFIGS = 6
# Keras' step with widths of 14 to 16 had not ended after 30 times what its size suggests.
# So wider filters than these are not timed, and are charged at the rate of the narrower ones.
TIMED = build_space(KIM_CNN, {"region_size": {"low": 1, "high": 10}, "batch_size": 16})
# Only in this corner does a peer finish some epochs in minutes.
_NARROWED = {
    "region_size": {"low": 1, "high": 3},
    "region_count": {"low": 1, "high": 2},
    "filters": {"low": 500, "high": 1000},
    "sequence_length": {"low": 300, "high": 600},
}
CORNER = build_space(KIM_CNN, _NARROWED).searched
CHECKED_EPOCHS = 6


def work(config: Config, documents: int) -> list[float]:
    """What the time of a pass is made of."""
    steps = -(-documents // config["batch_size"])
    tokens, filters = documents * config["sequence_length"], config["filters"]
    widths = range(config["region_size"], config["region_size"] + config["region_count"])
    weights = config["vocabulary_size"] + filters * sum(widths)
    return [steps * weights, tokens * filters * len(widths), tokens * filters * sum(widths)]


def _best_of_two(action: Callable[[], object]) -> float:
    """The first also traces and allocates."""
    seconds = []
    for _ in range(2):
        began = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - began)
    return min(seconds)


class Prices:
    def __init__(self, library: str, setting: Setting) -> None:
        rng, self._split = np.random.default_rng(0), setting.split
        wide, small = (
            encoding.decode_all(space, encoding.sample(space, count, rng))
            for space, count in ((TIMED.searched, TIMED_CONFIGS), (CORNER, TIMED_CONFIGS // 2))
        )
        configs = [*map(TIMED.complete, wide), *small]
        seconds = np.array([self._time(library, setting, config) for config in configs])
        works = np.array([work(config, config["batch_size"]) for config in configs], dtype=float)
        # Least squares on the relative errors.
        self._training, self._guessing = (
            nnls(works / each[:, None], np.ones(len(each)))[0] for each in seconds.T
        )
        fitted = works @ (self._training + self._guessing)
        self.worst_error = float(abs(fitted / seconds.sum(axis=1) - 1).max())

    def _time(self, library: str, setting: Setting, config: Config) -> list[float]:
        network, batch = (
            NETWORKS[library](setting, config),
            self._split.train[: config["batch_size"]],
        )
        return [
            _best_of_two(lambda: network.train(batch)),
            _best_of_two(lambda: network.guess(batch)),
        ]

    def of(self, epoch: Epoch) -> float:
        training, guessing = (
            work(epoch.config, len(side)) for side in (self._split.train, self._split.validation)
        )
        return float(self._training @ training + self._guessing @ guessing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("library", choices=NETWORKS)
    arguments = parser.parse_args()
    library, setting = arguments.library, Setting(arguments.data, seed=0)
    prices, began = Prices(library, setting), time.perf_counter()
    real = search(
        OPTIMIZERS[library][-1], CORNER, 1, lambda config: NETWORKS[library](setting, config)
    )
    found = {"charged_s": sum(map(prices.of, islice(real, CHECKED_EPOCHS)))}
    found |= {"real_s": time.perf_counter() - began, "worst_error": prices.worst_error}
    found["curves"] = {
        peer: [
            [(prices.of(epoch), epoch.accuracy) for epoch in epochs]
            for epochs in kept_searches(peer).values()
        ]
        for peer in OPTIMIZERS[library]
    }
    print(json.dumps(found))


if __name__ == "__main__":
    main()
