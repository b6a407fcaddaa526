"""A simulated successive-halving study, with a score whose causes are known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ConfigSpace import Categorical, ConfigurationSpace, Float, Integer, OrdinalHyperparameter

from hpo.analysis.comparisons import Entrant, compare
from hpo.analysis.failures import Mishap, group_failures
from hpo.analysis.tables import StudyTables
from hpo.spaces.encoding import decode, sample

JOB_COLUMNS = "job trial origin purpose draw start budget status score error worker seconds"


def classifier_space():
    space = ConfigurationSpace()
    space.add(
        Float("learning_rate", (1e-5, 1e-2), log=True),
        OrdinalHyperparameter("batch_size", [32, 64, 128, 256]),
        Float("dropout", (0.0, 0.8)),
        Integer("filters", (64, 2048), log=True),
        Integer("region_size", (2, 7)),
        Integer("sequence_length", (64, 1500)),
        Integer("vocabulary_size", (5000, 100_000), log=True),
        Categorical("embeddings", ["random", "word2vec", "fasttext"]),
    )
    return space


def accuracy(config, budget):
    rate = np.exp(-((np.log10(config["learning_rate"]) + 2.9) ** 2) / 1.6)
    size = 0.45 + 0.04 * np.log2(config["filters"] / 64) - 0.15 * config["dropout"] ** 2
    return rate * size * (1 - 0.6 * budget**-0.7) + 0.04 * (config["embeddings"] != "random")


def simulate(
    trials=90,
    *,
    space=None,
    score=accuracy,
    rungs=(1, 3, 9, 27),
    noise=0.01,
    error=lambda trial, config: None,
    seed=0,
    references=None,
    **fields,
):
    """Odd trials stand in for an optimiser's: each is the best of four candidates."""
    rng = np.random.default_rng(seed)
    space = space or classifier_space()
    sign = 1 if fields.get("direction") == "minimize" else -1
    configs, jobs, curves = {}, [], []
    for trial in range(trials):
        candidates = [decode(space, row) for row in sample(space, 4 if trial % 2 else 1, rng)]
        configs[trial] = min(candidates, key=lambda config: sign * score(config, rungs[-1]))

    def run(trial, start, budget, purpose="search", draw=0):
        message, best = error(trial, configs[trial]), np.nan
        status = "ok" if message is None else "diverged" if "diverged" in message else "failed"
        if message is None:
            for epoch in range(start + 1, budget + 1):
                best = score(configs[trial], epoch) + rng.normal(0, noise)
                curves.append((trial, purpose, draw, float(epoch), best))
        origin, seconds = "model" if trial % 2 else "random", 4.0 * (budget - start)
        job = (trial, origin, purpose, draw, start, float(budget), status, best, message)
        jobs.append((len(jobs), *job, "local-0", seconds))
        return best

    alive = list(configs)
    for start, budget in zip((0, *rungs), rungs, strict=False):
        scores = {trial: run(trial, start, budget) for trial in alive}
        leaders = sorted(
            (t for t in alive if scores[t] == scores[t]), key=lambda t: sign * scores[t]
        )
        alive = leaders[: max(3, len(leaders) // 3)]
    finals = [
        Entrant(f"trial {t}", t, tuple(run(t, 0, rungs[-1], "finalist", d) for d in (1, 2, 3)))
        for t in alive[:3]
    ]
    finals.sort(key=lambda each: sign * each.mean)
    entrants = dict(zip(["winner", "runner_up", "place_3"], finals, strict=False))
    for role, scores in (references or {}).items():
        entrants[role] = Entrant(f"the {role}", -1, scores)
    rivals = {role: each for role, each in entrants.items() if role not in ("winner", "place_3")}
    best = finals[0].trial if finals else None
    table = pd.DataFrame(jobs, columns=JOB_COLUMNS.split())
    defaults = {
        "folder": Path("/runs/patent-abstracts"),
        "state": "finished",
        "optimizer": "async-bohb",
        "metric": "accuracy",
        "direction": "maximize",
        "budget_unit": "epochs",
        "space": space,
        "fixed": {"region_count": 3},
        "configs": configs,
        "jobs": table.assign(finished_s=table["seconds"].cumsum() / 2),
        "curves": pd.DataFrame(curves, columns=["trial", "purpose", "draw", "budget", "score"]),
        "best_trial": best,
        "best_score": finals[0].mean if finals else None,
        "best_budget": None if best is None else float(rungs[-1]),
        "best_draws": () if best is None else (1, 2, 3),
        "elapsed_s": float(table["seconds"].sum() / 2),
        "failures": group_failures(
            Mishap(job.trial, job.error) for job in table.dropna(subset="error").itertuples()
        ),
        "entrants": entrants,
        "comparisons": compare([*entrants.values()], rivals, sign, fields.get("metric", "accuracy"))
        if rivals
        else {},
        "facts": {"Data": "8,991 simulated documents, 40 labels", "Model": "kim-cnn"},
    }
    return StudyTables(**defaults | fields)


@pytest.fixture(scope="session", name="simulate")
def simulate_fixture():
    return simulate
