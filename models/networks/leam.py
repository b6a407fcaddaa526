"""LEAM (Wang et al., 2018): words are weighted by how near their phrase lies to some label."""

from math import ceil

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding, normalize, pad

from hpo.models.corpus.texts import PADDING
from hpo.models.kernels.products import linear
from hpo.models.model import Evidence
from hpo.models.networks.base import Batch, Progress, never_empty, word_mask
from hpo.models.networks.flat import FlatNetwork
from hpo.models.networks.label_embeddings import label_embeddings
from hpo.models.networks.label_tree import LabelTree
from hpo.models.task import Config, Examples, Task

_LONGEST_STRETCH = 128


class Leam(FlatNetwork):
    batches_by_length = True

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__(config, task)
        size, labels, hidden = config["embedding_size"], len(task.labels), config["hidden_size"]
        self.label_embeddings = nn.Parameter(torch.zeros(labels, size))
        width = 2 * config["window_radius"] + 1
        self.window = nn.Parameter(torch.full((width,), width**-0.5))
        self.label_biases = nn.Parameter(torch.zeros(labels))
        self.head = nn.Sequential(
            nn.Dropout(config["dropout"]),
            nn.Linear(size, hidden),
            nn.ReLU(),
            nn.Linear(hidden, labels),
        )

    def prepare(self, examples: Examples) -> None:
        super().prepare(examples)
        tree = LabelTree([self.task.scheme.path(label) for label in self.labels])
        nodes = label_embeddings(tree, self.task, examples, self.word_table.weight.data)
        self.label_embeddings.data = nodes[tree.paths.amax(dim=1)]  # a leaf has the highest number

    def forward(self, batch: Batch) -> Tensor:
        words, attention = self._attend(batch)
        logits: Tensor = self.head((words * attention[:, :, None]).sum(dim=1))
        return logits

    def loss(self, batch: Batch, targets: Tensor, progress: Progress) -> Tensor:
        """Each label's embedding should itself be classed as that label."""
        own = torch.arange(len(self.labels), device=self.device)
        anchoring = cross_entropy(self.head(self.label_embeddings).float(), own)
        weight: float = self.config["label_penalty"]
        return super().loss(batch, targets, progress) + weight * anchoring

    def explain(self, batch: Batch, labels: Tensor) -> list[list[Evidence]]:
        rows = zip(self._attend(batch)[1].tolist(), batch.lengths.tolist(), labels, strict=True)
        return [
            [Evidence(self.labels[label], "attention", [(i, i + 1, row[i]) for i in range(length)])]
            for row, length, label in rows
        ]

    def _attend(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Word vectors (documents, longest text, size), and their weights."""
        vectors, rows = self.word_table(batch.tokens)
        # The window is linear, so it may run over the unit vectors before they meet the labels.
        phrases = self._phrases(normalize(vectors, dim=1), rows)
        labels = normalize(self.label_embeddings, dim=1)
        with torch.no_grad():  # only the nearest label has a gradient
            nearest = linear(phrases, labels, self.label_biases).argmax(dim=2)
        cosines = (phrases * embedding(nearest, labels)).sum(dim=2)
        scores = (cosines + embedding(nearest, self.label_biases[:, None])[:, :, 0]).relu()
        attention = scores.masked_fill(~word_mask(never_empty(batch)), -torch.inf).softmax(dim=1)
        return embedding(rows, vectors), attention

    def _phrases(self, vectors: Tensor, rows: Tensor) -> Tensor:
        """The window's sum around each word. For a stretch of words it is one banded product."""
        radius, length = self.config["window_radius"], rows.shape[1]
        stretch = ceil(length / ceil(length / _LONGEST_STRETCH))
        reach = stretch + 2 * radius
        rows = pad(rows, (radius, radius + -length % stretch)).unfold(1, reach, stretch)
        band = pad(self.window, (stretch - 1, stretch - 1)).unfold(0, reach, 1).flip(0)
        words = embedding(rows.flatten(0, 1), vectors, padding_idx=PADDING)
        # Left to broadcast the band itself, PyTorch would transpose all the words.
        phrases = band.expand(len(words), -1, -1) @ words
        return phrases.view(len(rows), -1, vectors.shape[1])[:, :length]
