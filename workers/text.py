"""Training a text model within a job, and the objective that scores a config by it.

The master builds an objective and never calls it, so a model's code is imported only by workers.
"""

import hashlib
import json
import math
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from hpo.models import metrics
from hpo.models.corpus.splits import Split, draw_split
from hpo.models.corpus.store import Corpus
from hpo.models.corpus.texts import Indices
from hpo.models.model import Learner, Snapshotting
from hpo.models.ranking import rank_texts
from hpo.models.registry import model_class
from hpo.models.starting import new_trainer
from hpo.models.task import Passages
from hpo.models.vectors.store import Vectors
from hpo.workers.attempt import describe
from hpo.workers.job import RunningJob, Stopped
from hpo.workers.libraries import loading_libraries

_NAMING_FILES = ("embeddings", "pretrained")
_LEAST_S_BETWEEN_SAVES = 20
_WORK_PER_SAVE = 30  # so that saving takes at most a thirtieth of a job

_open_corpus = lru_cache(maxsize=4)(Corpus)


@cache
def load_model_code(name: str) -> None:
    with loading_libraries():
        model_class(name)


def vectors_key(config: Mapping[str, Any]) -> str:
    return f"{config.get('embeddings')} {config.get('embedding_size')}"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """All that training needs beside a job."""

    model: str
    fixed: dict[str, Any]  # completes a job's config
    corpus: str  # a folder among the inputs
    vectors: dict[str, str]  # folders among the inputs, by `vectors_key`
    titles: dict[str, str]
    horizon: int
    pretrained: dict[str, str] = field(default_factory=dict)  # folders, by that parameter's value

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys([self.corpus, *self.vectors.values(), *self.pretrained.values()])
        )

    def identity(self) -> dict[str, Any]:
        """What a resumed run must share with its start. Files count by content, not by path."""
        titles = hashlib.sha256(json.dumps(self.titles, sort_keys=True).encode()).hexdigest()
        return {
            "model.name": self.model,
            "the data's fingerprint": self.corpus,
            # Trained vectors count by method, since processors round them differently.
            "the vectors": sorted(
                folder if Path(key).is_absolute() else key for key, folder in self.vectors.items()
            ),
            "the label titles' fingerprint": titles[:16],
            "parameters": {
                name: each for name, each in self.fixed.items() if name not in _NAMING_FILES
            },
        } | (
            {"the pretrained weights": sorted(self.pretrained.values())} if self.pretrained else {}
        )

    def trainer(self, job: RunningJob, documents: Indices) -> Learner:
        load_model_code(self.model)
        config = self.fixed | job.config
        vectors = self.vectors.get(vectors_key(config))
        pretrained = self.pretrained.get(config.get("pretrained", ""))
        trainer = new_trainer(
            self.model,
            config,
            _open_corpus(job.inputs / self.corpus),
            documents,
            horizon=self.horizon,
            seed=job.seed,
            device=job.device,
            titles=self.titles,
            vectors=Vectors(job.inputs / vectors) if vectors else None,
            pretrained=job.inputs / pretrained if pretrained else None,
            warn=job.warn,
        )
        trainer.restore(job.folder)
        return trainer


@dataclass(frozen=True)
class Run:
    """A model in training, and the texts that it is validated on."""

    trainer: Learner
    texts: Passages
    truths: list[tuple[str, ...]]
    metric: str

    def score(self, some: Indices) -> float:
        model = self.trainer.model
        with model.lowered_precision():
            guesses = rank_texts(model, self.texts.take(some), metrics.guesses_needed(self.metric))
        truths = [self.truths[each] for each in some.tolist()]
        return metrics.score(self.metric, guesses[0], truths, model.task.scheme)


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """A job's score is its best epoch so far, on the validation side of its draw."""

    recipe: Recipe
    baseline: Recipe | None = None  # for the jobs of that purpose
    metric: str
    split: str
    fraction: float
    seed: int

    def __call__(self, job: RunningJob) -> float:
        run = self.begin(job)
        if not train_to_budget(job, run.trainer, lambda _: run.score(np.arange(len(run.texts)))):
            return math.nan
        if job.budget < self._recipe_of(job).horizon:
            _save(job, run.trainer)
        else:
            clear_checkpoint(job.folder)
        return max(point.score for point in job.curve)

    def begin(self, job: RunningJob) -> Run:
        recipe = self._recipe_of(job)
        folder = job.inputs / recipe.corpus
        split, truths = _draw(folder, self.split, self.fraction, self.seed, job.draw)
        texts = Passages.of_corpus(_open_corpus(folder), split.validation)
        return Run(recipe.trainer(job, split.train), texts, truths, self.metric)

    def _recipe_of(self, job: RunningJob) -> Recipe:
        return self.baseline if self.baseline and job.purpose == "baseline" else self.recipe


@lru_cache(maxsize=4)
def _draw(
    folder: Path, kind: str, fraction: float, seed: int, draw: int
) -> tuple[Split, list[tuple[str, ...]]]:
    corpus = _open_corpus(folder)
    split = draw_split(corpus, kind, fraction=fraction, seed=seed, draw=draw)
    return split, [corpus.labels_of(document) for document in split.validation]


def train_to_budget(
    job: RunningJob, trainer: Learner, score_epoch: Callable[[float], float]
) -> bool:
    """Trains up to the job's budget, unless it diverges."""
    save_at = time.monotonic() + _LEAST_S_BETWEEN_SAVES

    def should_pause() -> bool:
        return job.should_stop() or time.monotonic() > save_at

    with ThreadPoolExecutor(1) as writer:  # which finishes its work before the job goes on
        while trainer.epochs_done < job.budget:
            loss = trainer.train_epoch(should_pause)
            if loss is None:
                began = time.monotonic()
                writer.submit(lambda: None).result()  # the last one is written
                if job.should_stop():
                    _save(job, trainer)
                    raise Stopped
                if job.device != "cpu" and isinstance(trainer, Snapshotting):
                    writer.submit(_write, job, trainer.snapshot(), trainer.epochs_trained)
                else:  # a copy would double the memory, and its writer would take a core
                    _save(job, trainer)
                save_at = began + max(
                    _LEAST_S_BETWEEN_SAVES, _WORK_PER_SAVE * (time.monotonic() - began)
                )
            elif math.isfinite(loss):
                job.report(trainer.epochs_done, score := score_epoch(loss))
                print(f"epoch {trainer.epochs_done}: training loss {loss:.4f}, score {score:.4f}")
            else:
                return False
    return True


def _save(job: RunningJob, trainer: Learner) -> None:
    _write(job, trainer.save, trainer.epochs_trained)


def _write(job: RunningJob, save: Callable[[Path], None], epochs: float) -> None:
    try:
        save(job.folder)
    except OSError as error:  # the score is still good
        job.warn(f"A checkpoint could not be saved: {describe(error)}")
    else:
        job.keep(epochs)


def clear_checkpoint(folder: Path) -> None:
    for file in folder.iterdir():
        if file.is_file():
            file.unlink()
