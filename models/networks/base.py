"""What training and prediction ask of a network."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hpo.models.corpus.texts import Indices, Texts
from hpo.models.networks.word_table import WordTable
from hpo.models.task import Config, Examples, Task


@dataclass(frozen=True)
class Batch:
    tokens: Tensor  # (documents, longest text), int32
    lengths: Tensor  # (documents,), int32; a text may be empty


@dataclass(frozen=True)
class Progress:
    step: int
    total_steps: int  # of a run to the horizon, whatever this job's budget is


@dataclass(frozen=True)
class Evidence:
    """What in a text led to a label, or to one of its ancestors."""

    node: str
    kind: Literal["attention", "phrases"]
    spans: list[tuple[int, int, float]]  # first token, the token after the last, and weight


class Network(nn.Module, ABC):
    """Every config has `learning_rate`, `batch_size`, `sequence_length` and `embedding_size`."""

    # Whether a training batch should hold texts of about one length, to save on padding.
    batches_by_length: ClassVar[bool] = False
    # The most tokens, padding included, in a batch to be ranked.
    ranking_tokens: ClassVar[int] = 1 << 20
    # Random word vectors are uniform within this distance of zero.
    vector_scale: ClassVar[float] = 0.05

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__()
        self.config = config
        self.task = task
        self.labels = task.labels  # what `rank` chooses from; a network may append more
        self.word_table = WordTable(len(task.words), config["embedding_size"], self.vector_scale)

    @abstractmethod
    def loss(self, batch: Batch, targets: Tensor, progress: Progress) -> Tensor:
        """The mean over the batch's documents."""

    @abstractmethod
    def rank(self, batch: Batch, top: int) -> tuple[Tensor, Tensor]:
        """Indices into `labels`, best first, and their probabilities: both (documents, top).

        `top` is at most the number of labels. A row never depends on the rest of the batch.
        """

    @abstractmethod
    def explain(self, batch: Batch, labels: Tensor) -> list[list[Evidence]]:
        """For each document, the evidence for its entry of `labels`, from the top level down."""

    def prepare(self, examples: Examples) -> None:
        """Sets first weights that depend on the data. The word vectors are in place by now."""

    def learning_rates(self, total_steps: int) -> NDArray[np.float64]:
        return np.full(total_steps, float(self.config["learning_rate"]))

    @property
    def device(self) -> torch.device:
        return self.word_table.weight.device

    def batch(self, texts: Texts, documents: Indices) -> Batch:
        chosen = texts.take(documents).cut(self.config["sequence_length"])
        return Batch(
            torch.from_numpy(chosen.padded(len(self.task.words))).to(self.device),
            torch.from_numpy(chosen.lengths.astype(np.int32)).to(self.device),
        )
