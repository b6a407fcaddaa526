"""Prints what each change to a config does, on a validation fifth of its training data.

For example: python -m benchmarks.ablations best.toml parameters.dropout=0 model.embeddings=random
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ConfigSpace import ConfigurationSpace

from hpo.errors import InputError
from hpo.models.corpus.splits import draw_split
from hpo.models.metrics import score
from hpo.models.ranking import rank_texts
from hpo.models.starting import new_trainer
from hpo.models.task import Passages
from hpo.models.vectors.store import Vectors
from hpo.preparing import model_entry, prepare_data, prepare_recipe
from hpo.spaces.building import ModelSpace, fixed_config
from hpo.study_file import parse_change, read_study_file
from hpo.workers.cache import inputs_folder

METRICS = ("accuracy", "three_guesses", "lca_f1")


def validate(path: Path, changes: dict[str, Any], seed: int) -> list[float]:
    """The scores after the last epoch."""
    file = read_study_file(path, changes)
    entry, data = model_entry(file), prepare_data(file)
    config, corpus = fixed_config(entry.parameters, file.overrides), data.corpus
    epochs = file.training.epochs or entry.epochs or 1
    horizon = max(epochs, file.training.horizon or 0)
    recipe = prepare_recipe(file, data, ModelSpace(ConfigurationSpace(), config, {}), horizon)
    inputs, split = inputs_folder(), draw_split(corpus, "holdout", fraction=0.2, seed=0)
    trainer = new_trainer(
        recipe.model,
        config,
        corpus,
        split.train,
        horizon=horizon,
        seed=seed,
        titles=data.titles,
        vectors=next((Vectors(inputs / each) for each in recipe.vectors.values()), None),
        pretrained=next((inputs / each for each in recipe.pretrained.values()), None),
    )
    for _ in range(epochs):
        trainer.train_epoch()
    with trainer.model.lowered_precision():
        guesses, _ = rank_texts(trainer.model, Passages.of_corpus(corpus, split.validation), 3)
    truths = [corpus.labels_of(document) for document in split.validation]
    return [score(metric, guesses, truths, corpus.scheme) for metric in METRICS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("rows", nargs="*", help="KEY=VALUE, or several with spaces between")
    parser.add_argument("--set", action="append", default=[], help="a change to every row")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    torch.set_num_threads(1)

    print(f"Per cent: the mean of {arguments.seeds} seeds (lowest to highest)\n")
    print(f"| Change | {' | '.join(METRICS)} |\n|---|{'---|' * len(METRICS)}")
    for row in ["", *arguments.rows]:
        try:
            changes = dict(map(parse_change, [*arguments.set, *row.split()]))
            runs = [validate(arguments.config, changes, seed) for seed in range(arguments.seeds)]
        except InputError as error:
            parser.error(str(error))
        scores = 100 * np.array(runs).T
        cells = [f"{each.mean():.1f} ({each.min():.1f} to {each.max():.1f})" for each in scores]
        print(f"| {row or 'None'} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
