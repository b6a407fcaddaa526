"""The hierarchical attention network (Yang et al., 2016): words to sentences, then to a text."""

import re
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from hpo.models.corpus.texts import Indices, Texts
from hpo.models.corpus.tokens import Vocabulary
from hpo.models.networks.base import Batch
from hpo.models.networks.flat import FlatNetwork
from hpo.models.networks.sequences import BidirectionalGru, attention_pool
from hpo.models.task import Config, Passages, Task

_SENTENCE = re.compile(r".+?(?:[.!?;](?=\s)|[。！？；]|$)", re.MULTILINE)


@dataclass(frozen=True)
class _Sentences(Batch):
    """A row for each sentence."""

    counts: Tensor  # (documents,), each at least 1


class _Level(nn.Module):
    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.gru = BidirectionalGru(inputs, units)
        self.scorer = nn.Sequential(
            nn.Linear(2 * units, 2 * units), nn.Tanh(), nn.Linear(2 * units, 1, bias=False)
        )

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        hidden = self.gru(inputs, lengths)
        is_real = torch.arange(inputs.shape[1], device=inputs.device) < lengths[:, None]
        return attention_pool(hidden, self.scorer(hidden)[:, :, 0], is_real)


class Han(FlatNetwork):
    batches_by_length = True

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__(config, task)
        units = config["units"]
        self.vocabulary = Vocabulary(task.words)
        self.words = _Level(config["embedding_size"], units)
        self.sentences = _Level(2 * units, units)
        self.dropout = nn.Dropout(config["dropout"])
        self.output = nn.Linear(2 * units, len(task.labels))

    def batch(self, texts: Passages, documents: Indices) -> Batch:
        split = [self._sentences(text) for text in texts.take(documents).written()]
        sentences = [sentence for text in split for sentence in text]
        lengths = np.array([len(sentence) for sentence in sentences])
        joined = Texts(np.concatenate(sentences), lengths.cumsum() - lengths, lengths)
        rows = self.as_batch(joined, len(self.task.words))
        counts = torch.tensor([len(text) for text in split], device=self.device)
        return _Sentences(rows.tokens, rows.lengths.clamp(min=1), counts)

    def forward(self, batch: Batch) -> Tensor:
        assert isinstance(batch, _Sentences)
        sentences = self.words(self.dropout(self.word_table.embed(batch.tokens)), batch.lengths)
        texts = nn.utils.rnn.pad_sequence(sentences.split(batch.counts.tolist()), batch_first=True)
        logits: Tensor = self.output(self.dropout(self.sentences(texts, batch.counts)))
        return logits

    def _sentences(self, text: str) -> list[np.ndarray]:
        """A long one goes in pieces, and an empty text has one sentence without a word."""
        left, longest = self.config["sequence_length"], self.config["sentence_length"]
        found: list[np.ndarray] = []
        for sentence in _SENTENCE.finditer(text):
            ids = self.vocabulary.encode([sentence[0]], left).tokens
            found += [ids[first : first + longest] for first in range(0, len(ids), longest)]
            if not (left := left - len(ids)):
                break
        return found or [np.zeros(0, np.int32)]
