"""The very deep CNN over characters (Conneau et al., 2017), with max pooling between its stages."""

import numpy as np
from torch import Tensor, nn

from hpo.models.corpus.texts import PADDING, Indices
from hpo.models.devices import to_device
from hpo.models.networks.base import Batch
from hpo.models.networks.flat import FlatNetwork
from hpo.models.task import Config, Passages, Task

_BLOCKS = {9: (1, 1, 1, 1), 17: (2, 2, 2, 2), 29: (5, 5, 2, 2)}  # in each stage, by depth
_KEPT = 8  # the largest activations of each channel
# Characters share rows by their code point's remainder, so alphabets need no list.
_CHARACTER_ROWS = 4096


def _convolution(inputs: int, channels: int, *, bias: bool = False) -> nn.Conv2d:
    """A text is a channels-last image one row high, which needs no reordering."""
    return nn.Conv2d(inputs, channels, (1, 3), padding=(0, 1), bias=bias)


class _Block(nn.Module):
    def __init__(self, inputs: int, channels: int, shortcut: bool) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _convolution(inputs, channels),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
            _convolution(channels, channels),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
        )
        self.shortcut: nn.Module | None = None
        if shortcut:
            self.shortcut = nn.Identity() if inputs == channels else nn.Conv2d(inputs, channels, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.layers(inputs)
        return outputs + self.shortcut(inputs) if self.shortcut else outputs


class Vdcnn(FlatNetwork):
    ranking_tokens = 1 << 16

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__(config, task)
        size, channels, hidden = config["character_size"], config["channels"], config["hidden_size"]
        self.characters = nn.Embedding(1 + _CHARACTER_ROWS, size, padding_idx=PADDING)
        self.stages = nn.Sequential(_convolution(size, channels, bias=True))
        for stage, blocks in enumerate(_BLOCKS[config["depth"]]):
            if stage:
                self.stages.append(nn.MaxPool2d((1, 3), stride=(1, 2), padding=(0, 1)))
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
        lengths = np.array([len(text) for text in starts], np.int32)
        return Batch(to_device(rows, self.device), to_device(lengths, self.device))

    def forward(self, batch: Batch) -> Tensor:
        features = self.stages(self.characters(batch.tokens[:, None]).permute(0, 3, 1, 2))
        # By size: the order of their places would turn on how ties among padding are broken.
        logits: Tensor = self.head(features.contiguous().topk(_KEPT).values.flatten(1))
        return logits
