"""Prints how well importance recovers shares that are known exactly. See docs/report.md."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from ConfigSpace import ConfigurationSpace

from hpo.analysis.importance import Importance, importance

Shares = dict[tuple[int, ...], float]


@dataclass(frozen=True)
class Problem:
    name: str
    dimensions: int
    function: Callable[[np.ndarray], np.ndarray]  # of points in the unit cube, a row for each axis
    shares: Shares  # those that the error is summed over; any other main share is 0
    noise: float = 0.0


def ishigami() -> Problem:
    def function(points: np.ndarray) -> np.ndarray:
        x = (2 * points - 1) * np.pi
        return np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2

    parts = {(0,): (1 + np.pi**4 / 50) ** 2 / 2, (1,): 49 / 8, (2,): 0, (0, 2): np.pi**8 / 2812.5}
    return Problem("Ishigami", 7, function, shares_of(parts, sum(parts.values())))


def sobol_g() -> Problem:
    damping = np.array([0, 1, 4.5, 9, 99, 99, 99, 99])

    def function(points: np.ndarray) -> np.ndarray:
        return np.prod((np.abs(4 * points.T - 2) + damping) / (1 + damping), axis=1)

    variances = 1 / (3 * (1 + damping) ** 2)
    parts = {(axis,): variance for axis, variance in enumerate(variances)}
    parts[0, 1] = variances[0] * variances[1]
    return Problem("Sobol's g", 8, function, shares_of(parts, np.prod(1 + variances) - 1))


def noisy_cliff() -> Problem:
    def function(x: np.ndarray) -> np.ndarray:
        return (x[0] > 0.7) + x[1] + 0.5 * x[2]

    parts = {(0,): 0.7 * 0.3, (1,): 1 / 12, (2,): 0.25 / 12}
    return Problem("Cliff, slopes, noise", 8, function, shares_of(parts, sum(parts.values())), 0.15)


def shares_of(parts: Shares, total: float) -> Shares:
    return {axes: variance / total for axes, variance in parts.items()}


def estimate(problem: Problem, results: int, seed: int) -> Importance:
    rng = np.random.default_rng(seed)
    names = [f"x{axis}" for axis in range(problem.dimensions)]
    points = rng.random((results, len(names)))
    losses = problem.function(points.T) + rng.normal(0, problem.noise, results)
    configs = [dict(zip(names, point, strict=True)) for point in points]
    return importance(ConfigurationSpace(dict.fromkeys(names, (0.0, 1.0))), configs, losses)


def summed_error(problem: Problem, found: Importance) -> float:
    error = 0.0
    for axes, share in problem.shares.items():
        names = tuple(f"x{axis}" for axis in axes)
        error += abs((found.pairs[names] if len(names) == 2 else found.main[names[0]]) - share)
    return error


def covered(problem: Problem, found: Importance) -> list[bool]:
    """Only for shares of 1% or more: an interval that starts at 0 holds the others too easily."""
    return [
        found.intervals[f"x{axes[0]}"][0] <= share <= found.intervals[f"x{axes[0]}"][1]
        for axes, share in problem.shares.items()
        if len(axes) == 1 and share >= 0.01
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)
    noise = Problem("Pure noise", 8, lambda x: 0 * x[0], {}, 1.0)
    print("| Function | Results | Summed error | Intervals that hold the truth | Called reliable |")
    print("|---|---|---|---|---|")
    for problem, sizes in [
        (ishigami(), [200, 1000]),
        (sobol_g(), [60, 200]),
        (noisy_cliff(), [40, 200]),
        (noise, [20, 40, 200]),
    ]:
        for results in sizes:
            runs = [estimate(problem, results, seed) for seed in seeds]
            hits = [hit for run in runs for hit in covered(problem, run)]
            error = np.mean([summed_error(problem, run) for run in runs])
            accuracy = f"{error:.3f} | {sum(hits)} of {len(hits)}" if hits else "– | –"
            reliable = f"{sum(run.reliable for run in runs)} of {len(runs)}"
            print(f"| {problem.name} | {results:,} | {accuracy} | {reliable} |", flush=True)


if __name__ == "__main__":
    main()
