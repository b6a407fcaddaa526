"""Prints the compute that hpo's optimiser and each peer need to reach the best peer's result."""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy.stats import gmean, mannwhitneyu

from benchmarks.optimizers.measure import compute_needed, final_errors
from benchmarks.optimizers.ours import Ours
from benchmarks.optimizers.peer_runs import best_median, cached_runs, has_missed
from benchmarks.optimizers.simulation import Records, horizon, simulate
from benchmarks.optimizers.tasks import TASKS, add_task_options

RESAMPLES = 1000


@dataclass(frozen=True)
class Outcome:
    ours: list[Records]
    peers: dict[str, list[Records]]  # those with every seed; the others have missed
    target: float
    horizon: float

    def needed(self, runs: list[Records] | None) -> float:
        return compute_needed(runs, self.target, self.horizon) if runs else 2 * self.horizon

    @property
    def best_peer(self) -> str:
        return min(self.peers, key=lambda peer: self.needed(self.peers[peer]))

    @property
    def saving(self) -> float:
        return self.needed(self.peers[self.best_peer]) / self.needed(self.ours)

    def resampled_savings(self, rng: np.random.Generator) -> np.ndarray:
        """With our seeds drawn anew. Luck in the target shows as spread between the tasks."""
        draws = rng.integers(len(self.ours), size=(RESAMPLES, len(self.ours)))
        needed = np.array([self.needed([self.ours[each] for each in draw]) for draw in draws])
        return self.needed(self.peers[self.best_peer]) / needed


def run_task(name: str, arguments: argparse.Namespace) -> Outcome:
    workers, seeds = arguments.workers, arguments.seeds
    target, peers = best_median(name, workers, seeds), {}
    for peer in arguments.peers:
        if len(runs := cached_runs(peer, name, workers, seeds)) == seeds:
            peers[peer] = runs
        elif not has_missed(runs, target, seeds):
            raise SystemExit(f"{peer} lacks runs on {name}. See benchmarks/optimizers/peer_runs.py")
    task, trainings = TASKS[name].load(arguments.curves), horizon(workers)
    our_seeds = range(arguments.our_seeds or seeds)
    ours = [simulate(task, Ours(task, seed), workers, trainings) for seed in our_seeds]
    return Outcome(ours, peers, target, trainings)


def beside_hpbandster(outcome: Outcome) -> str:
    ours, theirs = (final_errors(runs) for runs in (outcome.ours, outcome.peers["hpbandster"]))
    is_worse = mannwhitneyu(ours, theirs, alternative="greater").pvalue < 0.05
    return f"{np.median(ours):.4f} | {np.median(theirs):.4f}{' (better)' * int(is_worse)}"


def summarise(title: str, outcomes: list[Outcome], peers: list[str]) -> None:
    """The 90% interval resamples the tasks and our seeds."""
    rng = np.random.default_rng(0)
    savings = np.array([each.resampled_savings(rng) for each in outcomes])
    draws = rng.integers(len(outcomes), size=savings.shape)
    picks = rng.integers(RESAMPLES, size=savings.shape)
    low, high = np.quantile(gmean(savings[draws, picks]), [0.05, 0.95])
    ours = gmean([each.needed(each.ours) for each in outcomes])
    theirs = {
        peer: gmean([each.needed(each.peers.get(peer)) for each in outcomes]) for peer in peers
    }
    best = min(theirs, key=theirs.__getitem__)
    print(
        f"| {title} ({len(outcomes)}) | {gmean([each.saving for each in outcomes]):.2f} "
        f"({low:.2f} to {high:.2f}) | {theirs[best] / ours:.2f} ({best}) "
        f"| {theirs['hpbandster'] / ours:.2f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_task_options(parser)
    parser.add_argument("--our-seeds", type=int, help="more than the peers have, to cut the noise")
    arguments = parser.parse_args()
    print("| Task | Best peer | Its compute | Ours | Saving | Our error | HpBandSter's |")
    print("|---|---|---|---|---|---|---|")
    outcomes = {}
    for name in arguments.tasks:
        outcomes[name] = each = run_task(name, arguments)
        print(
            f"| {name}{' (set aside)' * TASKS[name].set_aside} | {each.best_peer} "
            f"| {each.needed(each.peers[each.best_peer]):.1f} | {each.needed(each.ours):.1f} "
            f"| {each.saving:.2f} | {beside_hpbandster(each)} |",
            flush=True,
        )
    print("\n| Tasks | Over each task's best peer | Over the best one peer | Over HpBandSter |")
    print("|---|---|---|---|")
    groups = {
        "Set aside": lambda entry: entry.set_aside,
        "Real tables": lambda entry: entry.kind == "real",
        "Real tables set aside": lambda entry: entry.kind == "real" and entry.set_aside,
        "All": lambda entry: True,
    }
    for title, belongs in groups.items():
        if chosen := [each for name, each in outcomes.items() if belongs(TASKS[name])]:
            summarise(title, chosen, arguments.peers)


if __name__ == "__main__":
    main()
