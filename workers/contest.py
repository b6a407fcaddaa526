"""The objective of a comparison: it trains a model against the clock, and keeps it."""

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hpo.models.classifier import Classifier
from hpo.models.corpus.splits import Split, draw_split
from hpo.models.corpus.store import Corpus
from hpo.models.model import Learner, Model
from hpo.models.registry import model_class
from hpo.workers.job import RunningJob
from hpo.workers.text import MODEL_FOLDER, Recipe, clear_checkpoint, train_to_budget

_SECONDS = "seconds"


@dataclass(frozen=True)
class Draw:
    """The first draw of a study's split."""

    kind: str
    fraction: float
    seed: int

    def of(self, corpus: Corpus) -> Split:
        return draw_split(corpus, self.kind, fraction=self.fraction, seed=self.seed)


@dataclass(frozen=True)
class Contest:
    entrants: dict[int, tuple[Recipe, dict[str, Any]]]  # by trial, with the model's description
    draw: Draw | None  # without one, every training document
    most_seconds: float  # for a model with epochs: one without is of no use until it is whole

    def __call__(self, job: RunningJob) -> float:
        recipe, description = self.entrants[job.trial]
        corpus = Corpus(job.inputs / recipe.corpus)
        documents = self.draw.of(corpus).train if self.draw else np.arange(corpus.training_count)
        most_seconds = self.most_seconds if model_class(recipe.model).has_epochs else math.inf
        began = time.monotonic()  # with the libraries loaded
        trainer = _Timed(recipe.trainer(job, documents), most_seconds)
        trainer.restore(job.folder)
        trainer.seconds += time.monotonic() - began
        try:
            if not train_to_budget(job, trainer, score_epoch=lambda loss: loss):
                return math.nan
        except _OutOfTime:
            print(f"Out of time after {trainer.epochs_trained:.2f} epochs")
        cost = {"seconds": trainer.seconds, "epochs": trainer.epochs_trained}
        Classifier(trainer.model, description | {"cost": cost}).save(job.folder / MODEL_FOLDER)
        clear_checkpoint(job.folder)
        return job.curve[-1].score if job.curve else 0.0


class _OutOfTime(Exception):
    pass


class _Timed:
    """A learner whose clock is saved with its checkpoint, and stands still between attempts."""

    def __init__(self, learner: Learner, most_seconds: float) -> None:
        self.seconds = 0.0
        self._learner = learner
        self._polls = itertools.count()
        self._most_seconds = most_seconds

    @property
    def model(self) -> Model:
        return self._learner.model

    @property
    def epochs_done(self) -> int:
        return self._learner.epochs_done

    @property
    def epochs_trained(self) -> float:
        return self._learner.epochs_trained

    def train_epoch(self, should_stop: Callable[[], bool] = lambda: False) -> float | None:
        began = time.monotonic()

        def should_pause() -> bool:
            nonlocal began
            # A network's first step loads or compiles kernels, for whichever model comes first.
            if next(self._polls) == 1 and self.model.has_epochs:
                began = time.monotonic()
            return should_stop() or self.seconds + time.monotonic() - began > self._most_seconds

        loss = self._learner.train_epoch(should_pause)
        self.seconds += time.monotonic() - began
        if loss is None and self.seconds > self._most_seconds:
            raise _OutOfTime
        return loss

    def save(self, folder: Path) -> None:
        self._learner.save(folder)
        (folder / _SECONDS).write_text(str(self.seconds))

    def restore(self, folder: Path) -> None:
        """The recipe has restored the learner. If that starts over, so does the clock."""
        if self.epochs_trained:
            self.seconds = float((folder / _SECONDS).read_text())
