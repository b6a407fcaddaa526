"""Prints what a warm start saves on each TaskSet table, from a study of the table before it."""

import argparse

from scipy.stats import gmean

from benchmarks.optimizers.measure import compute_needed
from benchmarks.optimizers.ours import Ours
from benchmarks.optimizers.peer_runs import best_median
from benchmarks.optimizers.simulation import horizon, simulate
from benchmarks.optimizers.tasks import TASKS, add_task_options
from hpo.warm_start import CONFIGS_FROM_EACH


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
        needed = [compute_needed(runs, target, trainings) for runs in (cold[name], warm)]
        savings.append(needed[0] / needed[1])
        print(f"{name}: {needed[0]:.1f} full trainings cold, {needed[1]:.1f} warm", flush=True)
    print(f"Saving: {gmean(savings):.2f} times")


if __name__ == "__main__":
    main()
