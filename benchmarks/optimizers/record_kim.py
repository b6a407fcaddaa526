"""Records the table of Kim CNN curves: random configs on 20% subsets of the abstracts.

The space is the paper's, scaled down until a core trains a config in seconds.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks.optimizers.tables import KIM_FIXED, KIM_SPACE, KIM_TABLE
from benchmarks.ral import read_abstracts
from hpo.models.corpus.splits import draw_split
from hpo.models.devices import fast_precision
from hpo.models.metrics import score
from hpo.models.ranking import rank_texts
from hpo.models.starting import new_trainer
from hpo.spaces import encoding
from hpo.spaces.building import fixed_config
from hpo.spaces.kim_cnn import KIM_CNN

EPOCHS = 16


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--configs", type=int, default=400)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    rows = encoding.sample(KIM_SPACE, arguments.configs, np.random.default_rng(0))
    configs = [encoding.decode(KIM_SPACE, row) for row in rows]
    errors, seconds = np.full((2, len(configs), EPOCHS), np.nan, np.float32)
    with tempfile.TemporaryDirectory() as cache:
        corpus, _ = read_abstracts(arguments.data, Path(cache))
        split = draw_split(corpus, "subsets", fraction=0.2, seed=0)
        texts = corpus.texts.take(split.validation)
        truths = [corpus.labels_of(document) for document in split.validation]
        for trial in [0, *range(len(configs))]:  # the first pass compiles the kernels
            config = fixed_config(KIM_CNN, KIM_FIXED | configs[trial])
            trainer = new_trainer(
                "kim-cnn", config, corpus, split.train, horizon=EPOCHS, seed=trial
            )
            for epoch in range(EPOCHS):
                began = time.process_time()
                trainer.train_epoch()
                with fast_precision(trainer.network.device):
                    guesses = rank_texts(trainer.network, texts, 1)[0]
                errors[trial, epoch] = 1 - score("accuracy", guesses, truths, corpus.scheme)
                seconds[trial, epoch] = time.process_time() - began
            print(f"{trial}: {errors[trial].min():.3f} in {seconds[trial].sum():.1f} s", flush=True)
    values = [[config[name] for name in KIM_SPACE] for config in configs]
    np.savez_compressed(KIM_TABLE, names=list(KIM_SPACE), X=values, error=errors, seconds=seconds)


if __name__ == "__main__":
    main()
