"""What the training loop asks of a network, and how a network is a model."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from hpo.models.corpus.texts import FIRST_WORD, PADDING, UNKNOWN, Indices, Texts
from hpo.models.devices import fast_precision, is_accelerator, to_device
from hpo.models.kernels.products import speed_up_linear_layers
from hpo.models.memory import is_out_of_memory
from hpo.models.model import Evidence, Floats, Learner, Model, Start, cannot_explain
from hpo.models.model_folder import WEIGHTS
from hpo.models.networks.word_table import WordTable
from hpo.models.task import Config, Examples, Passages, Task
from hpo.models.vectors import SCALING_WORDS

# Bounds the tensors that have a row for each document, however short the texts are.
_MOST_RANKED = 2048


@dataclass(frozen=True)
class Batch:
    tokens: Tensor  # (documents, longest text), int32
    lengths: Tensor  # (documents,), int32; a text may be empty


@dataclass(frozen=True)
class Progress:
    step: int
    total_steps: int  # of a run to the horizon, whatever this job's budget is


class Network(nn.Module, Model):
    """A config with `embedding_size` gives it a `word_table`."""

    needed_parameters = ("sequence_length", "learning_rate", "batch_size")
    # Whether a training batch should hold texts of about one length, to save on padding.
    batches_by_length: ClassVar[bool] = False
    # The most tokens, padding included, in a batch to be ranked.
    ranking_tokens: ClassVar[int] = 1 << 14
    # Random word vectors are uniform within this distance of zero.
    vector_scale: ClassVar[float] = 0.17  # which makes them as long as trained ones

    def __init__(self, config: Config, task: Task) -> None:
        nn.Module.__init__(self)
        Model.__init__(self, config, task)
        if size := config.get("embedding_size"):
            self.word_table = self.new_word_table(size)

    def new_word_table(self, size: int) -> WordTable:
        return WordTable(len(self.task.words), size, self.vector_scale)

    @abstractmethod
    def loss(self, batch: Batch, targets: Tensor, progress: Progress) -> Tensor:
        """The mean over the batch's documents."""

    @abstractmethod
    def rank(self, batch: Batch, top: int) -> tuple[Tensor, Tensor]:
        """As `rank_texts`, for one batch."""

    def explain(self, batch: Batch, labels: Tensor) -> list[list[Evidence]]:
        """As `explain_texts`, for one batch."""
        raise cannot_explain()

    def prepare(self, examples: Examples) -> None:
        """Sets first weights that depend on the data. The word vectors are in place by now."""
        if spread := self.config.get("vector_spread"):
            vectors = self.word_table.weight.data
            vectors *= spread / vectors[UNKNOWN:SCALING_WORDS].square().mean().sqrt()

    def targets(self, examples: Examples, documents: Indices) -> Indices:
        """What `loss` is given: a new array with a row for each document."""
        return examples.targets[documents]

    def rate_factor(self, name: str) -> float:
        """What the learning rate is multiplied by for the weights of that name."""
        return 1.0

    def learning_rates(self, total_steps: int) -> NDArray[np.float64]:
        decay: float = self.config.get("learning_rate_decay", 0)
        warmup: float = self.config.get("warmup", 0)
        rising = np.minimum(1, np.arange(1, total_steps + 1) / max(1, warmup * total_steps))
        rate: float = self.config["learning_rate"]
        return rate * np.linspace(1, 1 - decay, total_steps) * rising

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def splits_batches(self) -> bool:
        """Whether a batch's gradient is the weighted mean of its parts'."""
        return not any(isinstance(each, nn.modules.batchnorm._BatchNorm) for each in self.modules())

    def batch(self, texts: Passages, documents: Indices) -> Batch:
        chosen = texts.take(documents).cut(self.config["sequence_length"])
        return self.as_batch(chosen, len(self.task.words))

    def as_batch(self, texts: Texts, vocabulary_size: int) -> Batch:
        return Batch(
            to_device(texts.padded(vocabulary_size), self.device),
            to_device(texts.lengths.astype(np.int32), self.device),
        )

    @classmethod
    def start(cls, config: Config, task: Task, examples: Examples, start: Start) -> Learner:
        from hpo.models.training import Trainer

        network = cls.prepared(config, task, examples, start).to(start.device)
        return Trainer(network, examples, horizon=start.horizon, seed=start.seed)

    @classmethod
    def prepared(cls, config: Config, task: Task, examples: Examples, start: Start) -> Self:
        if start.vectors:
            config = config | {"embedding_size": start.vectors.size}
        torch.manual_seed(start.seed)
        network = cls.new(config, task, start)
        if start.vectors:
            table = network.word_table.weight.detach().numpy()
            start.vectors.fill(table[FIRST_WORD:][: len(task.words)])
        network.prepare(examples)
        return network

    @classmethod
    def new(cls, config: Config, task: Task, start: Start) -> Self:
        """To be trained."""
        return cls(config, task)

    @classmethod
    def blank(cls, config: Config, task: Task, folder: Path) -> Self:
        """To take the weights that are saved in `folder`."""
        return cls(config, task)

    @torch.no_grad()
    def rank_texts(self, texts: Passages, top: int) -> tuple[Indices, Floats]:
        labels = np.empty((len(texts), top), np.int64)
        probabilities = np.empty((len(texts), top), np.float32)
        self.eval()
        batches = list(self.similar_lengths(texts))
        for documents in batches:
            try:
                best, chances = self.rank(self.batch(texts, documents), top)
            except (MemoryError, RuntimeError) as error:
                if len(documents) == 1 or not is_out_of_memory(error):
                    raise
                batches += np.array_split(documents, 2)
            else:
                labels[documents], probabilities[documents] = best.cpu(), chances.float().cpu()
        return labels, probabilities

    def similar_lengths(self, texts: Passages) -> Iterator[Indices]:
        """Batches for ranking."""
        lengths = self.token_counts(texts)
        longest_first = np.argsort(-lengths, kind="stable")
        while len(longest_first):
            count = self.ranking_tokens // max(1, lengths[longest_first[0]])
            yield longest_first[: (count := np.clip(count, 1, _MOST_RANKED))]
            longest_first = longest_first[count:]

    def token_counts(self, texts: Passages) -> Indices:
        """About how many tokens `batch` makes of each text."""
        return texts.cut(self.config["sequence_length"]).lengths

    @torch.no_grad()
    def explain_texts(self, texts: Passages, labels: Indices) -> list[list[Evidence]]:
        self.eval()
        batch = self.batch(texts, np.arange(len(texts)))
        return self.explain(batch, torch.from_numpy(labels).to(self.device))

    def lowered_precision(self) -> torch.autocast:
        return fast_precision(self.device)

    def save(self, folder: Path) -> None:
        weights = {name: each.cpu().contiguous() for name, each in self.state_dict().items()}
        save_file(weights, folder / WEIGHTS)

    @classmethod
    def load(cls, config: Config, task: Task, folder: Path, device: str | None) -> Self:
        with torch.random.fork_rng(devices=[]):  # the caller's random numbers are theirs
            network = cls.blank(config, task, folder)
        speed_up_linear_layers(network)
        network.load_state_dict(load_file(folder / WEIGHTS))
        return network.to(device or ("cuda" if torch.cuda.is_available() else "cpu"))


def word_mask(batch: Batch) -> Tensor:
    """(documents, longest text): false at padding."""
    return torch.arange(batch.tokens.shape[1], device=batch.tokens.device) < batch.lengths[:, None]


def never_empty(batch: Batch) -> Batch:
    """An empty text is read as one word of padding, so that there is something to attend to."""
    return Batch(batch.tokens, batch.lengths.clamp(min=1))


def drop_words(batch: Batch, rate: float) -> Batch:
    """Closes up the texts, which makes the step cheaper too."""
    is_kept = word_mask(batch) & (
        torch.rand(batch.tokens.shape, device=batch.tokens.device) >= rate
    )
    lengths = is_kept.sum(dim=1, dtype=torch.int32)
    if is_accelerator(lengths.device):  # where a shape that depends on chance makes the host wait
        kept_first = (~is_kept).byte().argsort(dim=1, stable=True)
        return Batch(batch.tokens.masked_fill(~is_kept, PADDING).gather(1, kept_first), lengths)
    shape = (len(lengths), max(1, int(lengths.max())))
    shorter = Batch(batch.tokens.new_full(shape, PADDING), lengths)
    shorter.tokens[word_mask(shorter)] = batch.tokens[is_kept]
    return shorter
