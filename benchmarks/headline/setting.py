"""What all three tools are given: the files, the space, the split and the accuracies to reach."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hpo.models.corpus.building import build_corpus
from hpo.models.corpus.source import Source
from hpo.models.corpus.splits import Split, draw_split
from hpo.models.corpus.store import Corpus
from hpo.models.metrics import score
from hpo.models.ranking import rank_texts
from hpo.models.starting import new_trainer
from hpo.spaces.building import build_space, fixed_config
from hpo.spaces.encoding import Config
from hpo.spaces.kim_cnn import KIM_CNN
from hpo.workers.cache import inputs_folder

# Fixed before any tool ran. The commonest label gets 10.5%, and a config tuned by hand about 28%.
TARGETS = (0.20, 0.25)
MAX_EPOCHS = 27
SPACE = build_space(KIM_CNN, {}).searched


def training_file(data: Path) -> Path:
    return (data / "patents/fulltext/train.jsonl.gz").resolve()


@dataclass(frozen=True)
class Setting:
    data: Path
    seed: int  # of the split too, as in a study

    @cached_property
    def corpus(self) -> Corpus:
        source = Source((str(training_file(self.data)),), "subclass")
        return build_corpus(source, None, inputs_folder())

    @cached_property
    def split(self) -> Split:
        return draw_split(self.corpus, "subsets", fraction=0.2, seed=self.seed)


class ExactNetwork:
    """hpo's Kim CNN, which learns what the textbook's does."""

    def __init__(self, setting: Setting, config: Config, seed: int) -> None:
        self.setting, self.config = setting, fixed_config(KIM_CNN, config)
        self.trainer = new_trainer(
            "kim-cnn",
            self.config,
            setting.corpus,
            setting.split.train,
            horizon=MAX_EPOCHS,
            seed=seed,
        )

    def train_epoch(self) -> float:
        """Returns the validation accuracy."""
        if not np.isfinite(self.trainer.train_epoch()):
            return 0.0
        corpus, documents = self.setting.corpus, self.setting.split.validation
        with self.trainer.model.lowered_precision():
            guesses = rank_texts(self.trainer.model, corpus.texts.take(documents), 1)[0]
        truths = [corpus.labels_of(document) for document in documents]
        return score("accuracy", guesses, truths, corpus.scheme)
