"""The hierarchical attention network (Yang et al., 2016): words to sentences, then to a text."""

import re
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from hpo.models.corpus.texts import Indices, Texts
from hpo.models.corpus.tokens import tokenize
from hpo.models.devices import to_device
from hpo.models.networks.base import Batch, never_empty
from hpo.models.networks.flat import FlatNetwork
from hpo.models.networks.sequences import BidirectionalGru, Packing
from hpo.models.task import Config, Passages, Task

_SENTENCE = re.compile(r"(?:[^.!?;。！？；\n]+|[.!?;](?=\S))++")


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

    def forward(self, inputs: Tensor, packing: Packing) -> Tensor:
        hidden = self.gru(inputs, packing)
        return packing.attend(hidden, self.scorer(hidden)[:, 0])


class Han(FlatNetwork):
    batches_by_length = True

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__(config, task)
        units = config["units"]
        self.words = _Level(config["embedding_size"], units)
        self.sentences = _Level(2 * units, units)
        self.dropout = nn.Dropout(config["dropout"])
        self.output = nn.Linear(2 * units, len(task.labels))

    def batch(self, texts: Passages, documents: Indices) -> Batch:
        chosen = texts.take(documents).cut(self.config["sequence_length"])
        split = list(map(self._sentence_ends, chosen.written(), chosen.lengths.tolist()))
        counts = np.array([len(ends) for ends in split])
        lengths = np.concatenate([np.diff(ends, prepend=0) for ends in split])
        starts = chosen.starts.repeat(counts) + np.concatenate(split) - lengths
        rows = self.as_batch(Texts(chosen.tokens, starts, lengths), len(self.task.words))
        return _Sentences(rows.tokens, rows.lengths, to_device(counts, self.device))

    def forward(self, batch: Batch) -> Tensor:
        assert isinstance(batch, _Sentences)
        packing = Packing(never_empty(batch).lengths)
        words = self.word_table.embed(batch.tokens[packing.owners, packing.places])
        sentences = self.words(self.dropout(words), packing)

        packing, firsts = Packing(batch.counts), batch.counts.cumsum(0) - batch.counts
        texts = self.sentences(sentences[firsts[packing.owners] + packing.places], packing)
        logits: Tensor = self.output(self.dropout(texts))
        return logits

    def _sentence_ends(self, text: str, words: int) -> list[int]:
        """Counted in words. A long sentence goes in pieces, and an empty text has an empty one."""
        longest, ends, done = self.config["sentence_length"], [], 0
        for sentence in _SENTENCE.finditer(text):
            start, done = done, min(words, done + len(tokenize(sentence[0])))
            ends += [min(end, done) for end in range(start + longest, done + longest, longest)]
            if done == words:
                break
        return ends or [0]
