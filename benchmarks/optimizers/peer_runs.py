"""Runs the peers, and keeps their runs in `peer_runs/`. A run that is there is not repeated, so
delete the folder after changing a task or upgrading a peer.

SMAC and Optuna's GP take hours, so they are spared what cannot change the measure. Once most of
a peer's seeds have ended worse than another peer's median, it has missed, and the rest are not
run. Once most have ended no better, it cannot set the target, and the rest stop on reaching it.
"""

import argparse
import json
import logging
import warnings
from importlib.metadata import version
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.optimizers.measure import final_errors
from benchmarks.optimizers.peers import PEERS
from benchmarks.optimizers.simulation import Records, horizon, simulate
from benchmarks.optimizers.tasks import TASKS, add_task_options

FOLDER = Path(__file__).with_name("peer_runs")
SLOW_PEERS = ("optuna-gp-hyperband", "optuna-gp-halving", "smac")


def cached_runs(peer: str, task: str, workers: int, seeds: int) -> list[Records]:
    path = FOLDER / f"{peer}.jsonl"
    runs = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return [
        run["records"]
        for run in runs
        if (run["task"], run["workers"]) == (task, workers) and run["seed"] < seeds
    ]


def best_median(task: str, workers: int, seeds: int) -> float:
    """The target: the lowest of the peers' median errors at the horizon."""
    everyones = (cached_runs(peer, task, workers, seeds) for peer in PEERS)
    medians = (np.median(final_errors(runs)) for runs in everyones if len(runs) == seeds)
    return float(min(medians, default=np.inf))


def has_missed(runs: list[Records], target: float, seeds: int) -> bool:
    return (final_errors(runs) > target).sum() > seeds / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_task_options(parser)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    FOLDER.mkdir(exist_ok=True)
    workers, seeds = arguments.workers, arguments.seeds
    peers = sorted(arguments.peers, key=SLOW_PEERS.__contains__)
    for name, peer in product(arguments.tasks, peers):
        task, runs = TASKS[name].load(arguments.curves), cached_runs(peer, name, workers, seeds)
        package = "ConfigSpace" if peer == "random" else peer.partition("-")[0]
        bar = best_median(name, workers, seeds) if peer in SLOW_PEERS else np.inf
        while (seed := len(runs)) < seeds and not has_missed(runs, bar, seeds):
            target = bar if bar < np.inf and (final_errors(runs) >= bar).sum() > seeds / 2 else -1
            tuner = PEERS[peer](task, seed, workers)
            runs.append(simulate(task, tuner, workers, horizon(workers), target))
            run = {"task": name, "workers": workers, "seed": seed, "version": version(package)}
            run["records"] = [(round(compute, 3), error) for compute, error in runs[-1]]
            with (FOLDER / f"{peer}.jsonl").open("a") as file:
                print(json.dumps(run, separators=",:"), file=file)
        print(name, peer, flush=True)


if __name__ == "__main__":
    main()
