"""The objective of `hpo retrain` and `hpo compare`: it trains a model, and keeps it."""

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
from hpo.workers.job import RunningJob
from hpo.workers.text import Recipe, clear_checkpoint, load_model_code, train_to_budget

MODEL_FOLDER = "model"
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
class ModelPlan:
    recipe: Recipe
    description: dict[str, Any]  # what the model will say of itself
    draw: Draw | None = None  # without one, every training document
    # With a limit, even an infinite one, the training is timed and the model states its cost.
    most_seconds: float | None = None


@dataclass(frozen=True)
class Retraining:
    plans: dict[int, ModelPlan]  # by trial

    def __call__(self, job: RunningJob) -> float:
        plan = self.plans[job.trial]
        corpus = Corpus(job.inputs / plan.recipe.corpus)
        documents = plan.draw.of(corpus).train if plan.draw else np.arange(corpus.training_count)
        load_model_code(plan.recipe.model)  # before the clock starts
        began = time.monotonic()
        trainer = plan.recipe.trainer(job, documents)
        if plan.most_seconds is not None:
            trainer = _Timed(trainer, time.monotonic() - began, plan.most_seconds)
            trainer.restore(job.folder)
        try:
            if not train_to_budget(job, trainer, score_epoch=lambda loss: loss):
                return math.nan
        except _OutOfTime:
            print(f"Out of time after {trainer.epochs_trained:.2f} epochs")
        description = dict(plan.description)
        if isinstance(trainer, _Timed):
            description["cost"] = {"seconds": trainer.seconds, "epochs": trainer.epochs_trained}
        Classifier(trainer.model, description).save(job.folder / MODEL_FOLDER)
        clear_checkpoint(job.folder)
        return job.curve[-1].score if job.curve else 0.0


class _OutOfTime(Exception):
    pass


class _Timed:
    """A learner whose clock is saved with its checkpoint, and stands still between attempts."""

    def __init__(self, learner: Learner, seconds: float, most_seconds: float) -> None:
        self.seconds = seconds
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
            self.seconds += float((folder / _SECONDS).read_text())
