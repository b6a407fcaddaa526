"""Kim's convolutional network: word vectors, parallel convolutions, a maximum, a softmax."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from hpo.models.kernels.windows import window_maxima
from hpo.models.model import Evidence
from hpo.models.networks.base import Batch
from hpo.models.networks.flat import FlatNetwork
from hpo.models.task import Config, Task


class KimCnn(FlatNetwork):
    ranking_tokens = 1 << 22
    vector_scale = 0.25  # as Kim drew the words that word2vec lacked

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__(config, task)
        first, count, filters = config["region_size"], config["region_count"], config["filters"]
        size = config["embedding_size"]
        # For each width: (width, filters, size), drawn as `nn.Conv1d` draws its weights.
        self.taps = nn.ParameterList(
            torch.empty(width, filters, size).uniform_(-1, 1).div_((width * size) ** 0.5)
            for width in range(first, first + count)
        )
        self.bias = nn.Parameter(torch.zeros(count * filters))
        self.dropout = nn.Dropout(config["dropout"])
        self.output = nn.Linear(count * filters, len(task.labels))

    def features(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each filter's activation, and where its window begins: both (documents, filters)."""
        vectors, words = self.word_table(batch.tokens)
        found = [window_maxima(vectors, taps, words, batch.lengths) for taps in self.taps]
        maxima, starts = (torch.cat(parts, dim=1) for parts in zip(*found, strict=True))
        return (maxima + self.bias).relu(), starts

    def forward(self, batch: Batch) -> Tensor:
        logits: Tensor = self.output(self.dropout(self.features(batch)[0]))
        return logits.float()

    def label_weights(self) -> Tensor:
        """(labels, filters): what each filter adds to each label's logit."""
        return self.output.weight

    def explain(self, batch: Batch, labels: Tensor) -> list[list[Evidence]]:
        """A phrase's weight is what its filters add to the label's logit, over the mean label's."""
        features, starts = self.features(batch)
        weights = self.label_weights()
        gains = features * (weights[labels] - weights.mean(dim=0))
        widths = [len(taps) for taps in self.taps for _ in range(taps.shape[1])]
        explained = []
        for document, length in enumerate(batch.lengths.tolist()):
            phrases: dict[tuple[int, int], float] = defaultdict(float)
            windows = zip(starts[document].tolist(), widths, gains[document].tolist(), strict=True)
            for start, width, gain in windows:
                if gain and start + width > 0:  # else the winning window held no word
                    phrases[max(start, 0), min(start + width, length)] += gain
            spans = [(*phrase, weight) for phrase, weight in phrases.items()]
            explained.append([Evidence(self.labels[labels[document]], "phrases", spans)])
        return explained
