"""Prints what a warm start saves on each TaskSet table, from a study of the table before it."""

import argparse

import numpy as np
from scipy.stats import gmean

from benchmarks.optimizers.measure import compute_needed
from benchmarks.optimizers.ours import Ours
from benchmarks.optimizers.peer_runs import best_median
from benchmarks.optimizers.simulation import horizon, simulate
from benchmarks.optimizers.tasks import TASKS, add_task_options
from hpo.warm_start import CONFIGS_FROM_EACH

EARLY = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_task_options(parser)
    arguments = parser.parse_args()
    workers, seeds, trainings = arguments.workers, arguments.seeds, horizon(arguments.workers)
    tasks = {name: TASKS[name].load(arguments.curves) for name in TASKS if "taskset" in name}
    tuners = {name: [Ours(task, seed) for seed in range(seeds)] for name, task in tasks.items()}
    cold = {
        name: [simulate(task, tuner, workers, trainings) for tuner in tuners[name]]
        for name, task in tasks.items()
    }
    savings = []
    for place, (name, task) in enumerate(tasks.items()):
        target, warm = best_median(name, workers, seeds), []
        for seed, earlier in enumerate(tuners[list(tasks)[place - 1]]):
            best = sorted(earlier.standings.values(), key=lambda standing: standing[:2])
            tuner = Ours(task, seeds + seed, [config for *_, config in best[:CONFIGS_FROM_EACH]])
            warm.append(simulate(task, tuner, workers, trainings))
        early = np.median([min(error for at, error in run if at <= EARLY) for run in cold[name]])
        needed = [
            [compute_needed(runs, error, trainings) for runs in (cold[name], warm)]
            for error in (early, target)
        ]
        savings.append([without / with_ for without, with_ in needed])
        print(f"{name}: full trainings cold and warm: {np.round(needed, 1).tolist()}", flush=True)
    early_saving, saving = gmean(savings)
    print(f"Saving to a cold study's result after {EARLY} full trainings: {early_saving:.2f}")
    print(f"Saving to the best peer's result: {saving:.2f}")


if __name__ == "__main__":
    main()
