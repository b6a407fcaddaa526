"""Prints the mean time of a proposal, refits and `tell` included, on the mixed space."""

import time

import numpy as np

import hpo
from benchmarks.optimizers.synthetic import mixed


def main() -> None:
    task = mixed()
    optimizer = hpo.Optimizer(task.space, 1, task.epochs)
    running = [optimizer.ask() for _ in range(3)]
    spent_s, proposals, slowest_s = 0.0, 0, 0.0
    for results in range(1, 20_001):
        began = time.perf_counter()
        running.append(asked := optimizer.ask())
        asking_s = time.perf_counter() - began
        job = running.pop(0)
        errors = np.minimum.accumulate(task.curve(job.config).errors[: job.budget]).tolist()
        began = time.perf_counter()
        optimizer.tell(job, errors[-1], curve=errors)
        spent_s += asking_s + time.perf_counter() - began
        proposals += asked.origin == "model" and not asked.start
        slowest_s = max(slowest_s, asking_s)
        if results in (1000, 20_000):
            mean_ms = 1000 * spent_s / proposals
            print(f"{results:,} results: {mean_ms:.1f} ms, the slowest {1000 * slowest_s:.0f} ms")
        if results in (600, 15_000):  # each window holds a refit or more
            spent_s, proposals, slowest_s = 0.0, 0, 0.0


if __name__ == "__main__":
    main()
