"""ULMFiT (Howard and Ruder, 2018): an AWD-LSTM learns the language, and then the labels."""

import json
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import batch_norm, cross_entropy, dropout, embedding, pad

from hpo.errors import InputError
from hpo.models.corpus.texts import FIRST_WORD, PADDING, UNKNOWN
from hpo.models.corpus.tokens import Vocabulary
from hpo.models.devices import recurrent_precision
from hpo.models.model import Learner, Start
from hpo.models.model_folder import TASK, WEIGHTS
from hpo.models.networks.base import Batch, Progress, never_empty, word_mask
from hpo.models.networks.flat import FlatNetwork
from hpo.models.networks.sequences import mean_pool
from hpo.models.task import Config, Examples, Task
from hpo.models.training import Trainer

# The published rates. `dropout_scale` multiplies them all.
_ON_WORDS, _ON_INPUTS, _ON_WEIGHTS, _BETWEEN_LAYERS, _ON_OUTPUTS = 0.05, 0.4, 0.5, 0.3, 0.4
_RATE_RATIO = 2.6  # between a layer's learning rate and that of the one below
_STRETCH = 70  # words that the language model reads at a time


class _BatchNorm(nn.BatchNorm1d):
    def forward(self, input: Tensor) -> Tensor:
        if len(input) > 1:
            return super().forward(input)
        # An epoch's last batch may be one text, which has no variance of its own.
        return batch_norm(input, self.running_mean, self.running_var, self.weight, self.bias)


class Ulmfit(FlatNetwork):
    batches_by_length = True
    vector_scale = 0.1

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__(config, task)
        size, hidden = config["embedding_size"], config["hidden_size"]
        widths = [size, *[config["units"]] * (config["layers"] - 1), size]
        self.lstms = nn.ModuleList(nn.LSTM(*pair, batch_first=True) for pair in pairwise(widths))
        self.word_biases = nn.Parameter(torch.zeros(FIRST_WORD + len(task.words)))
        self.head = nn.Sequential(
            _BatchNorm(3 * size),
            nn.Dropout(_ON_OUTPUTS * config["dropout_scale"]),
            nn.Linear(3 * size, hidden),
            nn.ReLU(),
            _BatchNorm(hidden),
            nn.Linear(hidden, len(task.labels)),
        )
        self.learns_language = False

    @property
    def pretraining_epochs(self) -> int:
        return int(self.config["language_epochs"])

    @classmethod
    def start(cls, config: Config, task: Task, examples: Examples, start: Start) -> Learner:
        network = cls.prepared(config, task, examples, start)
        if start.pretrained:
            network._take_language(start.pretrained)
        return _TwoStages(network.to(start.device), examples, start)

    def learning_rates(self, total_steps: int) -> NDArray[np.float64]:
        stage = "language_learning_rate" if self.learns_language else "learning_rate"
        ratio: float = self.config[stage] / self.config["learning_rate"]
        return ratio * super().learning_rates(total_steps)

    def rate_factor(self, name: str) -> float:
        group, *rest = name.split(".")
        if self.learns_language or group == "head":
            return 1.0
        return _RATE_RATIO ** ((int(rest[0]) if group == "lstms" else -1) - len(self.lstms))

    def forward(self, batch: Batch, frozen: int = 0) -> Tensor:
        """`frozen` counts from the word vectors up."""
        batch = never_empty(batch)
        with torch.set_grad_enabled(torch.is_grad_enabled() and not frozen):
            vectors, rows = self.word_table(batch.tokens)
        hidden, is_word = self._encode(vectors, rows, frozen), word_mask(batch)
        last = hidden[torch.arange(len(hidden), device=self.device), batch.lengths - 1]
        largest = hidden.masked_fill(~is_word[:, :, None], -torch.inf).amax(dim=1)
        logits: Tensor = self.head(torch.cat([last, largest, mean_pool(hidden, is_word)], dim=1))
        return logits

    def loss(self, batch: Batch, targets: Tensor, progress: Progress) -> Tensor:
        if self.learns_language:
            return self._language_loss(batch)
        groups, thawed_by = 1 + len(self.lstms), self.config["unfreezing"] * progress.total_steps
        frozen = (
            groups - int(groups * progress.step / thawed_by) if progress.step < thawed_by else 0
        )
        return self.cross_entropy(self(batch, frozen), targets)

    def _language_loss(self, batch: Batch) -> Tensor:
        """The softmax is over the batch's own words, with the word vectors as its weights."""
        tokens = pad(batch.tokens, (0, -batch.tokens.shape[1] % _STRETCH + 1))
        vectors, rows = self.word_table(tokens)
        present = tokens.new_zeros(len(vectors)).index_put_((rows,), tokens)
        stretches = rows.unfold(1, _STRETCH + 1, _STRETCH).flatten(0, 1)
        hidden, following = self._encode(vectors, stretches[:, :-1]), stretches[:, 1:]
        is_word = following != PADDING
        biases = self.word_biases[present].masked_fill(present == PADDING, -1e4)
        logits = self._drop_features(hidden, _ON_OUTPUTS)[is_word] @ vectors.T + biases
        total = cross_entropy(logits.float(), following[is_word].long(), reduction="sum")
        loss: Tensor = total / is_word.sum().clamp(min=1)
        return loss

    def _encode(self, vectors: Tensor, rows: Tensor, frozen: int = 0) -> Tensor:
        hidden = embedding(rows, vectors * self._drop(torch.ones_like(vectors[:, :1]), _ON_WORDS))
        for group, lstm in enumerate(self.lstms, 1):
            with torch.set_grad_enabled(torch.is_grad_enabled() and group >= frozen):
                hidden = self._drop_features(hidden, _BETWEEN_LAYERS if group > 1 else _ON_INPUTS)
                recurrent = self._drop(lstm.get_parameter("weight_hh_l0"), _ON_WEIGHTS)
                with recurrent_precision(hidden.device):
                    hidden = functional_call(lstm, {"weight_hh_l0": recurrent}, hidden)[0]
        return hidden

    def _drop(self, values: Tensor, rate: float) -> Tensor:
        return dropout(values, rate * self.config["dropout_scale"], self.training)

    def _drop_features(self, hidden: Tensor, rate: float) -> Tensor:
        """The same ones at every word."""
        return hidden * self._drop(torch.ones_like(hidden[:, :1]), rate)

    def _take_language(self, folder: Path) -> None:
        try:
            weights, words = load_file(folder / WEIGHTS), json.loads((folder / TASK).read_bytes())
            own = {name.removeprefix("lstms."): each for name, each in weights.items()}
            self.lstms.load_state_dict({k: v for k, v in own.items() if k[0].isdigit()})
        except (OSError, RuntimeError) as error:
            raise InputError(
                "parameters.pretrained is no saved ulmfit model of this embedding_size, units and "
                "layers. Give the sizes that it was trained with."
            ) from error
        theirs = Vocabulary(words["words"]).encode(self.task.words, 1).padded(len(words["words"]))
        shared = np.flatnonzero(theirs[:, 0] > UNKNOWN)
        for name in ("word_table.weight", "word_biases"):
            self.get_parameter(name).data[FIRST_WORD + shared] = weights[name][theirs[shared, 0]]


class _TwoStages:
    """The language model's epochs all count as part of the first, so each rung has a classifier."""

    def __init__(self, network: Ulmfit, examples: Examples, start: Start) -> None:
        self.model = network
        self._examples = examples
        self._start = start
        self._language_epochs = network.pretraining_epochs
        self._labels: Trainer | None = None

    @property
    def epochs_done(self) -> int:
        return self._labels.epochs_done if self._labels else 0

    @property
    def epochs_trained(self) -> float:
        before = self._language_epochs
        if not self._labels:
            return self._language.epochs_trained / (before + 1)
        trained = self._labels.epochs_trained
        return trained if trained >= 1 else (before + trained) / (before + 1)

    def train_epoch(self, should_stop: Callable[[], bool] = lambda: False) -> float | None:
        if not self._labels:
            while self._language.epochs_done < self._language_epochs:
                if self._language.train_epoch(should_stop) is None:
                    return None
            self._labels = self._label_trainer()
        return self._labels.train_epoch(should_stop)

    def save(self, folder: Path) -> None:
        has_begun = self._labels and self._labels.epochs_trained
        (self._labels if self._labels and has_begun else self._language).save(folder)

    def restore(self, folder: Path) -> None:
        (labels := self._label_trainer()).restore(folder)
        if labels.epochs_trained:
            self._labels = labels
        else:
            self._language.restore(folder)

    # A network answers to the trainer that was made last, so each is made when its turn comes.
    @cached_property
    def _language(self) -> Trainer:
        self.model.learns_language = True
        horizon, seed = max(1, self._language_epochs), self._start.seed
        return Trainer(self.model, self._examples, horizon=horizon, seed=seed + 1, name="language")

    def _label_trainer(self) -> Trainer:
        self.model.learns_language = False
        horizon, seed = self._start.horizon, self._start.seed
        return Trainer(self.model, self._examples, horizon=horizon, seed=seed)
