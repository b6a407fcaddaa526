"""Prints what the encoder, scheduled sampling and in-domain vectors each change for RAL.

Scores are on a validation fifth of the training abstracts, after the last epoch.
"""

import argparse
import tempfile
import tomllib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch

from benchmarks.ral import read_abstracts
from hpo.errors import InputError
from hpo.models.corpus.splits import draw_split
from hpo.models.corpus.store import Corpus
from hpo.models.metrics import score
from hpo.models.ranking import rank_texts
from hpo.models.starting import new_trainer
from hpo.models.task import Config
from hpo.models.vectors.preparing import prepare_vectors
from hpo.spaces.building import fixed_config
from hpo.spaces.ral import RAL

METRICS = ("accuracy", "lca_f1")
SEEDS = (0, 1, 2)


def read_settings(settings: list[str]) -> tuple[Config, int]:
    """A whole config and the epochs, from exported configs and key=value pairs, in that order."""
    values: Config = {"epochs": 5}
    for setting in settings:
        key, is_pair, value = setting.partition("=")
        if is_pair:
            try:
                values |= tomllib.loads(setting)
            except tomllib.TOMLDecodeError:  # text without quotes
                values[key] = value
        else:
            exported = tomllib.loads(Path(setting).read_text())
            given = exported.get("model", {}) | exported.get("training", {})
            values |= {name: given[name] for name in given if name in (*RAL, "epochs")}
            values |= exported.get("parameters", {})
    epochs = values.pop("epochs")
    return fixed_config(RAL, values), epochs


def changes(config: Config, data: Path) -> dict[str, Config]:
    """Each switches one thing, to whichever side the config is not on."""
    depth, sampling = 0 if config["encoder_depth"] else 2, not config["scheduled_sampling"]
    files = {path.name: {"embeddings": str(path)} for path in data.glob("vectors/*.gz")}
    return {
        "As given": {},
        f"encoder_depth = {depth}": {"encoder_depth": depth},
        f"scheduled_sampling = {str(sampling).lower()}": {"scheduled_sampling": sampling},
        "Random vectors": {"embeddings": "random"},
        **files,
    }


def validate(
    corpus: Corpus, titles: dict[str, str], epochs: int, config: Config, seed: int
) -> list[float]:
    torch.set_num_threads(1)
    vectors = None
    if config["embeddings"] != "random":
        size, words, cache = (
            config["embedding_size"],
            config["vocabulary_size"],
            corpus.folder.parent,
        )
        vectors = prepare_vectors(corpus, config["embeddings"], size=size, words=words, cache=cache)
    split = draw_split(corpus, "holdout", fraction=0.2, seed=0)
    trainer = new_trainer(
        "ral",
        config,
        corpus,
        split.train,
        horizon=epochs,
        seed=seed,
        titles=titles,
        vectors=vectors,
    )
    for _ in range(epochs):
        trainer.train_epoch()
    guesses, _ = rank_texts(trainer.network, corpus.texts.take(split.validation), 1)
    truths = [corpus.labels_of(document) for document in split.validation]
    return [score(metric, guesses, truths, corpus.scheme) for metric in METRICS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("settings", nargs="*", help="a config file, or key=value such as epochs=8")
    parser.add_argument("--processes", type=int, default=2)
    arguments = parser.parse_args()
    try:
        config, epochs = read_settings(arguments.settings)
    except (InputError, OSError) as error:
        parser.error(str(error))

    print(f"{epochs} epochs of {config}")
    print(f"Per cent: the mean of {len(SEEDS)} seeds (lowest to highest)\n")
    print(f"| Variant | {' | '.join(METRICS)} |\n|---|{'---|' * len(METRICS)}")
    with (
        tempfile.TemporaryDirectory() as cache,
        ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool,
    ):
        run = partial(validate, *read_abstracts(arguments.data, Path(cache)), epochs)
        runs = {
            name: [pool.submit(run, config | change, seed) for seed in SEEDS]
            for name, change in changes(config, arguments.data).items()
        }
        for name, futures in runs.items():
            scores = 100 * np.array([future.result() for future in futures]).T
            cells = [f"{each.mean():.1f} ({each.min():.1f} to {each.max():.1f})" for each in scores]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
