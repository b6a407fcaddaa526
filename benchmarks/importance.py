"""How accurate, how honest and how fast importance is. docs/benchmarks.md has the method."""

import argparse
import tempfile
import time
from dataclasses import asdict
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from ConfigSpace import ConfigurationSpace, Float

import hpo
from benchmarks import known_shares
from benchmarks.known_shares import Problem
from hpo.analysis.cross_check import package_shares
from hpo.search.limits import Limits
from hpo.spaces.encoding import decode, encode, sample
from hpo.spaces.stored import space_to_plain
from hpo.store import StoredAttempt, writing_store
from hpo.workers.job import Point, Result


def random_results(problem: Problem, count: int, seed: int):
    rng = np.random.default_rng(seed)
    configs = [decode(problem.space, row) for row in sample(problem.space, count, rng)]
    return configs, np.array([*map(problem.loss, configs)]) + rng.normal(0, problem.noise, count)


def optimiser_jobs(problem: Problem, count: int, seed: int, max_budget: int = 1):
    """A budget shifts every loss alike, so the shares are the same at each."""
    rng = np.random.default_rng(seed)
    optimizer = hpo.Optimizer(problem.space, min_budget=1, max_budget=max_budget, seed=seed)
    for _ in range(count):
        job = optimizer.ask()
        loss = problem.loss(job.config) + 1 / job.budget + rng.normal(0, problem.noise)
        optimizer.tell(job, loss, seconds=job.cost)
        yield job, loss


def optimiser_results(problem: Problem, count: int, seed: int):
    jobs, losses = zip(*optimiser_jobs(problem, count, seed), strict=True)
    return [job.config for job in jobs], np.array(losses)


def write_study(folder: Path, space: ConfigurationSpace, ended) -> None:
    notes = {"state": "finished", "optimizer": "async-bohb", "metric": "loss"}
    notes |= {"direction": "minimize", "budget_unit": "epochs", "limits": asdict(Limits())}
    clocks = [0.0] * 8
    with (
        writing_store(folder, notes | {"space": space_to_plain(space)}) as store,
        store.transaction(),
    ):
        for job, loss in ended:
            epochs = range(1, int(job.budget) + 1)
            curve = tuple(Point(epoch, loss + 1 / epoch - 1 / job.budget, 1) for epoch in epochs)
            result = Result(status="ok", score=loss, start=job.start, seconds=job.cost, curve=curve)
            worker = int(np.argmin(clocks))
            clocks[worker] += job.cost
            store.add_job(job)
            store.add_attempt(StoredAttempt(job, f"w{worker}", result, True, clocks[worker]))


def our_shares(space, configs, losses, effects):
    found = hpo.importance(space, configs, losses, intervals=False)
    return np.array([found.pairs[e] if len(e) == 2 else found.main[e[0]] for e in effects])


def peer_shares(space, configs, losses, effects):
    return np.array(package_shares(space, encode(space, configs), losses, effects))


def row(*cells) -> None:
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def accuracy(options) -> None:
    row("Function", "Results", "Chosen", "Our error", "fanova's", "Ratio")
    cases = [(200, "at random", random_results), (1000, "at random", random_results)]
    cases.append((200, "by the optimiser", optimiser_results))
    for problem in known_shares.ishigami(), known_shares.sobol_g(), known_shares.mixed():
        truth = list(problem.shares.values())
        for count, chosen, results in cases:
            errors = []
            for seed in range(options.seeds or 3):
                given = problem.space, *results(problem, count, seed), list(problem.shares)
                errors.append([np.abs(f(*given) - truth).sum() for f in (our_shares, peer_shares)])
            ours, theirs = np.mean(errors, axis=0)
            row(problem.name, f"{count:,}", chosen, ours, theirs, f"{ours / theirs:.2f}")


def read_table(path: Path):
    """The last epoch of each config. A diverged run takes the loss of the worst twentieth."""
    table = np.load(path)
    frame = pd.DataFrame(table["X"].astype(float), columns=table["names"])
    given, space = ConfigurationSpace.from_json(path.with_name("space.json")), ConfigurationSpace()
    for name in frame:
        if name.startswith("beta"):  # drawn log-uniformly in 1 - beta
            frame[name] = (1 - frame[name]).clip(lower=1e-7)
        is_log = given[name].log or name.startswith("beta")
        ends = 0.999 * frame[name].min(), 1.001 * frame[name].max()  # ConfigSpace rounds them
        space.add(Float(name, ends, log=is_log))
    losses = table["error"][:, -1].astype(float)
    worst = np.nanquantile(losses, 0.95)
    return space, frame, np.nan_to_num(losses, nan=worst).clip(max=worst)


def binned_shares(frame: pd.DataFrame, losses: np.ndarray) -> np.ndarray:
    """Main shares with no model: the variance between 20 bins, less what chance gives."""
    shares = []
    for name in frame:
        bins = pd.qcut(frame[name], 20, duplicates="drop", labels=False)
        within = losses - pd.Series(losses).groupby(bins).transform("mean")
        shares.append(1 - (within**2).sum() / (len(losses) - bins.nunique()) / losses.var(ddof=1))
    return np.clip(shares, 0, 1)


def tables(options) -> None:
    row("Table", "Method", "Against its own figures for the whole table", "Against the bins")
    for path in options.tables:
        space, frame, losses = read_table(path)
        configs, effects = frame.to_dict("records"), [(name,) for name in frame]
        for method, shares in ("ours", our_shares), ("fanova", peer_shares):
            references = [shares(space, configs, losses, effects), binned_shares(frame, losses)]
            errors = []
            for seed in range(options.seeds or 5):
                some = np.random.default_rng(seed).choice(len(losses), 200, replace=False)
                found = shares(space, [configs[each] for each in some], losses[some], effects)
                errors.append(np.abs(found - references).sum(axis=1))
            row(path.stem, method, *np.mean(errors, axis=0))


def calibration(options) -> None:
    def at_random(problem, seed):
        return hpo.importance(problem.space, *random_results(problem, (30, 60)[seed % 2], seed))

    def in_a_study(problem, seed):
        with tempfile.TemporaryDirectory() as folder:
            write_study(Path(folder), problem.space, optimiser_jobs(problem, 70, seed, 9))
            return hpo.load_study(folder).importance()

    problems = [known_shares.noisy_cliff(), known_shares.sobol_g(), known_shares.mixed()]
    noise, seeds = known_shares.pure_noise(), range(options.seeds or 100)
    row("Results", "Intervals that hold", "Median width", "Idle over the floor", "Ranked", "Noise")
    for name, estimate in ("Random", at_random), ("The optimiser's", in_a_study):
        held, widths, over, ranked = [], [], [], 0
        for seed in seeds:
            problem = problems[seed % len(problems)]
            found = estimate(problem, seed)
            ranked += found.reliable
            for parameter, (low, high) in found.intervals.items():
                share = problem.shares.get((parameter,), 0)
                if share >= 0.01:  # an interval that starts at 0 holds the others too easily
                    held.append(low <= share <= high)
                    widths.append(high - low)
                elif not share:
                    over.append(found.main[parameter] > found.noise_floor)
        fooled = sum(estimate(noise, seed).reliable for seed in seeds)
        row(
            name,
            f"{sum(held)} of {len(held)} ({np.mean(held):.0%})",
            f"{np.median(widths):.2f}",
            f"{sum(over)} of {len(over)}",
            *(f"{count} of {len(seeds)}" for count in (ranked, fooled)),
        )


def timed(task, repeats: int = 1) -> float:
    """The least CPU seconds."""
    seconds = []
    for _ in range(repeats):
        began = time.process_time()
        task()
        seconds.append(time.process_time() - began)
    return min(seconds)


def speed(options) -> None:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    problem = known_shares.ishigami()
    space, (configs, losses) = problem.space, random_results(problem, options.results, 0)
    given = space, configs, losses, [*combinations(space, 1), *combinations(space, 2)]
    ranges = dict.fromkeys(space, optuna.distributions.FloatDistribution(0, 1))
    study = optuna.create_study()
    study.add_trials(
        optuna.create_trial(params=config, distributions=ranges, value=loss)
        for config, loss in zip(configs, losses, strict=True)
    )
    evaluator = optuna.importance.FanovaImportanceEvaluator(seed=0)
    row("Method", "CPU seconds", "Times ours")
    row("Ours: main effects and all pairs", ours := timed(lambda: our_shares(*given), 3), 1)
    for name, task in [
        ("Optuna's fANOVA: main effects", lambda: evaluator.evaluate(study)),
        ("fanova: main effects and all pairs", lambda: peer_shares(*given)),
    ]:
        row(name, seconds := timed(task), f"{seconds / ours:.0f}")


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, tables, calibration, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("tables", nargs="*", type=Path, help=".npz files of learning curves")
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--results", type=int, default=1000, help="for the part speed")
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()
