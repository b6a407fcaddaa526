"""Our reading of Tree-CNN: a Kim CNN with a head for each level, under one loss.

Coarse goes before fine: a node's logit is its own head's plus its parent's.
"""

import torch
from torch import Tensor, nn

from hpo.models.networks.base import Batch, Progress
from hpo.models.networks.kim_cnn import KimCnn
from hpo.models.task import Config, Task


class TreeCnn(KimCnn):
    nodes: Tensor  # (upper levels, labels): each label's node, numbered within its level

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__(config, task)
        paths = [task.scheme.path(label) for label in task.labels]
        nodes = torch.zeros(max(map(len, paths)) - 1, len(paths), dtype=torch.int64)
        self.upper_heads = nn.ModuleList()
        for depth, row in enumerate(nodes):
            numbers: dict[tuple[str, ...], int] = {}  # a shallower label stands for itself
            row[:] = torch.tensor([numbers.setdefault(p[: depth + 1], len(numbers)) for p in paths])
            self.upper_heads.append(nn.Linear(self.output.in_features, len(numbers)))
        self.register_buffer("nodes", nodes, persistent=False)

    def forward(self, batch: Batch) -> Tensor:
        return self._levels(batch)[-1]

    def loss(self, batch: Batch, targets: Tensor, progress: Progress) -> Tensor:
        *upper, last = self._levels(batch)
        loss = self.cross_entropy(last, targets)
        for logits, nodes in zip(upper, self.nodes, strict=True):
            loss = loss + self.config["level_weight"] * self.cross_entropy(logits, nodes[targets])
        return loss

    def label_weights(self) -> Tensor:
        weights: Tensor = self.output.weight
        for head, nodes in zip(self.upper_heads, self.nodes, strict=True):
            weights = weights + head.get_parameter("weight")[nodes]
        return weights

    def _levels(self, batch: Batch) -> list[Tensor]:
        """Logits (documents, nodes of the level), from the top level down to the labels."""
        features = self.dropout(self.features(batch)[0])
        inherited = features.new_zeros(len(features), len(self.labels), dtype=torch.float32)
        levels = []
        for head, nodes in zip(self.upper_heads, self.nodes, strict=True):
            own = head(features).float()
            each_label = torch.arange(len(nodes), device=nodes.device)
            a_label_below = nodes.new_zeros(own.shape[1]).scatter_reduce(
                0, nodes, each_label, "amax"
            )
            levels.append(own + inherited.index_select(1, a_label_below))
            # The gradient of `[:, nodes]` would vary with the order in which threads add.
            inherited = levels[-1].index_select(1, nodes)
        return [*levels, self.output(features).float() + inherited]
