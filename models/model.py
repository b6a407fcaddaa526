"""What studies, retraining and prediction ask of a model. Importing this does not load PyTorch.

A model is a `Network`, which the one training loop trains, or a `Fitted`, which has no epochs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from hpo.errors import InputError
from hpo.models.corpus.texts import Indices
from hpo.models.task import Config, Examples, Passages, Task
from hpo.models.vectors.store import Vectors

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Evidence:
    """What in a text led to a label, or to one of its ancestors."""

    node: str
    kind: Literal["attention", "phrases"]
    spans: list[tuple[int, int, float]]  # first token, the token after the last, and weight


@dataclass(frozen=True, kw_only=True)
class Start:
    """How a run begins."""

    horizon: int  # the epochs that schedules span, however many of them are trained
    seed: int
    device: str = "cpu"
    vectors: Vectors | None = None  # without them, word vectors start at random
    pretrained: Path | None = None  # the folder that the parameter of that name stands for
    warn: Callable[[str], None] = print


class Ranker(ABC):
    """What prediction needs."""

    def __init__(self, config: Config, task: Task) -> None:
        self.config = config
        self.task = task
        self.labels = task.labels  # what `rank_texts` chooses from; a model may append more

    @abstractmethod
    def rank_texts(self, texts: Passages, top: int) -> tuple[Indices, Floats]:
        """Indices into `labels`, best first, and their probabilities: both (texts, top).

        `top` is at most the number of labels. A row never depends on the other texts.
        """

    def explain_texts(self, texts: Passages, labels: Indices) -> list[list[Evidence]]:
        """For each text, the evidence for its entry of `labels`, from the top level down."""
        raise cannot_explain()

    @property
    def pretraining_epochs(self) -> int:
        """Passes over the texts that count as part of the first epoch."""
        return 0

    def lowered_precision(self) -> AbstractContextManager[object]:
        """Within it, ranking may be as rough as training is."""
        return nullcontext()

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Writes what was learnt. The config and the task are saved for it."""


class Model(Ranker):
    """Its task has as many words as its config's `vocabulary_size`, or none."""

    needed_parameters: ClassVar[tuple[str, ...]] = ("sequence_length",)
    has_epochs: ClassVar[bool] = True
    # On a model of the user's own, its `hpo.spaces.parameters.Entry`.
    entry: ClassVar[Any] = None

    @classmethod
    @abstractmethod
    def start(cls, config: Config, task: Task, examples: Examples, start: Start) -> "Learner":
        """A new model, ready for its first epoch."""

    @classmethod
    @abstractmethod
    def load(cls, config: Config, task: Task, folder: Path, device: str | None) -> Self:
        """With no device named, on the best that there is."""


class Learner(Protocol):
    """Trains a model, and can be paused on the way."""

    @property
    def model(self) -> Model:
        """As it should predict after the last whole epoch."""

    @property
    def epochs_done(self) -> int: ...

    @property
    def epochs_trained(self) -> float:
        """With the share of the epoch under way."""

    def train_epoch(self, should_stop: Callable[[], bool] = ...) -> float | None:
        """Finishes the current epoch and returns its mean loss, or None if stopped on the way."""

    def save(self, folder: Path) -> None: ...

    def restore(self, folder: Path) -> None:
        """Resumes from the folder's checkpoint, if it has one."""


@runtime_checkable
class Snapshotting(Protocol):
    """A learner whose checkpoints need not hold it up."""

    def snapshot(self) -> Callable[[Path], None]:
        """Does later what `save` would do now."""


def cannot_explain() -> InputError:
    return InputError(
        "This kind of model cannot point to the words behind a label. Predict without "
        "explanations, or use a model that gives them, such as kim-cnn, ral or linear-svm."
    )
