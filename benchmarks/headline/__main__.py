"""The time from raw patents to a Kim CNN config of a given validation accuracy.

    python -m benchmarks.headline [DATA]

hpo is timed for real. The peers would take hours for each seed, so theirs are estimates: see
`peer_searches.py` and `peer_times.py`. It needs optuna, hpbandster, keras and tensorflow.
"""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.headline.ours import seconds_to_targets
from benchmarks.headline.peer_searches import OPTIMIZERS
from benchmarks.headline.setting import TARGETS
from hpo.workers.devices import Device

CORES = len(os.sched_getaffinity(0))


class Time(NamedTuple):
    seconds: float
    is_reached: bool  # else the search was cut off, and would have taken longer

    def shown(self, unit_s: float = 1) -> str:
        return f"{'' if self.is_reached else 'over '}{self.seconds / unit_s:,.0f}"


def time_library(data: Path, library: str, core: int) -> dict:
    command = [sys.executable, "-m", "benchmarks.headline.peer_times", data, library]
    pinned = ["taskset", "--cpu-list", str(core), *command]
    return json.loads(subprocess.check_output(pinned, env=Device(1).environment()))


def estimated_time(curve: list[tuple[float, float]], target: float) -> Time:
    """A peer is granted a perfect share of all the cores."""
    seconds, accuracies = np.array(curve).T
    hits = np.flatnonzero(accuracies >= target)
    return Time(seconds[: hits[0] + 1 if len(hits) else None].sum() / CORES, bool(len(hits)))


def median_time(times: list[Time]) -> Time:
    """It is exact if no search was cut off before it."""
    middle = float(np.median([each.seconds for each in times]))
    return Time(middle, all(each.is_reached for each in times if each.seconds <= middle))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--seeds", type=int, default=5, help="of hpo's")
    arguments = parser.parse_args()
    ours = np.array([seconds_to_targets(arguments.data, seed) for seed in range(arguments.seeds)])
    print(f"hpo's seconds: {ours.round(1).tolist()}", file=sys.stderr)
    with ThreadPoolExecutor(CORES) as pool:  # side by side, as hpo's workers are
        cores = sorted(os.sched_getaffinity(0)) * len(OPTIMIZERS)
        found = pool.map(lambda *each: time_library(arguments.data, *each), OPTIMIZERS, cores)
        libraries = dict(zip(OPTIMIZERS, found, strict=True))
    print("| Target | Tool | Seconds for each seed | Median | Times hpo's |\n" + "|---" * 5 + "|")
    for target, seconds in zip(TARGETS, ours.T, strict=True):
        rows = {"hpo": [Time(each, True) for each in seconds]} | {
            f"{peer} and {name}, estimated": [estimated_time(curve, target) for curve in curves]
            for name, library in libraries.items()
            for peer, curves in library["curves"].items()
        }
        for name, times in rows.items():
            middle = median_time(times)
            print(
                f"| {target:.0%} | {name} | {'; '.join(each.shown() for each in times)} "
                f"| {middle.shown()} | {middle.shown(np.median(seconds))} |"
            )
    for name, each in libraries.items():
        print(
            f"\n{name}: a short real run took {each['real_s']:.0f} s, and is charged "
            f"{each['charged_s']:.0f} s. No timed step is off by over {each['worst_error']:.0%}."
        )


if __name__ == "__main__":
    main()
