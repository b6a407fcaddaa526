"""The very deep CNN over characters (Conneau et al., 2017), with max pooling between its stages."""

import numpy as np
import torch
from torch import Tensor, nn

from hpo.models.corpus.texts import PADDING, Indices
from hpo.models.networks.base import Batch
from hpo.models.networks.flat import FlatNetwork
from hpo.models.task import Config, Passages, Task

_BLOCKS = {9: (1, 1, 1, 1), 17: (2, 2, 2, 2), 29: (5, 5, 2, 2)}  # in each stage, by depth
_KEPT = 8  # the largest activations of each channel
# Characters share rows by their code point's remainder, so alphabets need no list.
_CHARACTER_ROWS = 4096


class _Block(nn.Module):
    def __init__(self, inputs: int, channels: int, shortcut: bool) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv1d(inputs, channels, 3, padding=1, bias=False),
            nn.BatchNorm1d(channels),
            nn.ReLU(),
            nn.Conv1d(channels, channels, 3, padding=1, bias=False),
            nn.BatchNorm1d(channels),
            nn.ReLU(),
        )
        self.shortcut: nn.Module | None = None
        if shortcut:
            self.shortcut = nn.Identity() if inputs == channels else nn.Conv1d(inputs, channels, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.layers(inputs)
        return outputs + self.shortcut(inputs) if self.shortcut else outputs


class Vdcnn(FlatNetwork):
    ranking_tokens = 1 << 16

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__(config, task)
        size, channels, hidden = config["character_size"], config["channels"], config["hidden_size"]
        self.characters = nn.Embedding(1 + _CHARACTER_ROWS, size, padding_idx=PADDING)
        self.stages = nn.Sequential(nn.Conv1d(size, channels, 3, padding=1))
        for stage, blocks in enumerate(_BLOCKS[config["depth"]]):
            if stage:
                self.stages.append(nn.MaxPool1d(3, stride=2, padding=1))
            for _ in range(blocks):
                inputs, channels = channels, config["channels"] << stage
                self.stages.append(_Block(inputs, channels, config["shortcuts"]))
        self.head = nn.Sequential(
            nn.Linear(_KEPT * channels, hidden),
            nn.ReLU(),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Linear(hidden, len(task.labels)),
        )

    def token_counts(self, texts: Passages) -> Indices:
        return np.full(len(texts), self.config["sequence_length"])

    def batch(self, texts: Passages, documents: Indices) -> Batch:
        """Every text is padded to the full length, so its batch-mates change nothing."""
        length = self.config["sequence_length"]
        starts = [text[:length].lower()[:length] for text in texts.take(documents).written()]
        rows = np.full((len(starts), length), PADDING, np.int32)
        for row, text in zip(rows, starts, strict=True):
            points = np.frombuffer(text.encode("utf-32-le", "replace"), "<u4")
            row[: len(points)] = 1 + points % _CHARACTER_ROWS
        lengths = torch.tensor([len(text) for text in starts], dtype=torch.int32)
        return Batch(torch.from_numpy(rows).to(self.device), lengths.to(self.device))

    def forward(self, batch: Batch) -> Tensor:
        features = self.stages(self.characters(batch.tokens).transpose(1, 2))
        # By size: the order of their places would turn on how ties among padding are broken.
        logits: Tensor = self.head(features.topk(_KEPT).values.flatten(1))
        return logits
