"""Models without epochs. One is fitted in one go, has a single rung, and is saved as arrays."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from hpo.models.corpus.texts import Indices
from hpo.models.model import Floats, Model, Start
from hpo.models.model_folder import WEIGHTS
from hpo.models.ranking import rank_in_slices
from hpo.models.task import Config, Examples, Passages, Task

_TEXTS_FOR_LOSS = 1000


class Fitted(Model):
    has_epochs = False

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__(config, task)
        self.arrays: dict[str, NDArray[Any]] = {}  # all that was learnt

    @abstractmethod
    def fit(self, examples: Examples, start: Start) -> Iterator[float]:
        """Fills `arrays`. Yields the share done now and then, which shows that it is alive."""

    @abstractmethod
    def probabilities(self, texts: Passages) -> Floats:
        """(texts, labels)"""

    @classmethod
    def start(cls, config: Config, task: Task, examples: Examples, start: Start) -> "Fitter":
        return Fitter(cls(config, task), examples, start)

    def rank_texts(self, texts: Passages, top: int) -> tuple[Indices, Floats]:
        return rank_in_slices(self.probabilities, texts, top)

    def save(self, folder: Path) -> None:
        arrays = {name: np.ascontiguousarray(each) for name, each in self.arrays.items()}
        save_file(arrays, folder / WEIGHTS)

    @classmethod
    def load(cls, config: Config, task: Task, folder: Path, device: str | None) -> Self:
        model = cls(config, task)
        model.arrays = load_file(folder / WEIGHTS)
        return model


class Fitter:
    """The fit counts as one epoch. It can pause, but has no checkpoint: a lost one starts over."""

    def __init__(self, model: Fitted, examples: Examples, start: Start) -> None:
        self.model = model
        self.epochs_done = 0
        self.epochs_trained = 0.0
        self._examples = examples
        self._fitting = model.fit(examples, start)

    def train_epoch(self, should_stop: Callable[[], bool] = lambda: False) -> float | None:
        for share in self._fitting:
            self.epochs_trained = min(share, 0.999)
            if should_stop():
                return None
        self.epochs_done += 1
        self.epochs_trained = self.epochs_done
        targets = self._examples.targets
        some = np.arange(0, len(targets), -(-len(targets) // _TEXTS_FOR_LOSS))
        chances = self.model.probabilities(self._examples.texts.take(some))
        return log_loss(chances, targets[some])

    def save(self, folder: Path) -> None:
        pass

    def restore(self, folder: Path) -> None:
        pass


def log_loss(probabilities: Floats, targets: Indices) -> float:
    chances = probabilities[np.arange(len(targets)), targets]
    return float(-np.log(chances.clip(min=np.finfo(np.float32).tiny), dtype=np.float64).mean())
