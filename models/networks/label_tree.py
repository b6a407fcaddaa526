"""The hierarchy of a task's labels, as tensors that a decoder walks."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from hpo.models.label_paths import STOP, NodePath, leaves_and_nodes
from hpo.models.task import Task

ROOT = 0
NO_NODE = -1


def titled_labels(task: Task) -> list[str]:
    """Labels with a title and no training document: leaves as deep as some label that has one."""
    paths = {name: task.scheme.path(name) for name in (*task.labels, *task.titles)}
    depths = {len(paths[label]) for label in task.labels}
    taken = {*task.labels, *(node for path in paths.values() for node in path[:-1])}
    return sorted(name for name in task.titles if name not in taken and len(paths[name]) in depths)


class LabelTree(nn.Module):
    """Each label is one leaf. Nodes are numbered level by level, so siblings are consecutive."""

    paths: Tensor  # (labels, depth): the nodes below the root, then NO_NODE
    first_child: Tensor  # (nodes,)
    child_count: Tensor  # (nodes,)
    label_at: Tensor  # (nodes,), meaningful at the leaves

    def __init__(self, label_paths: list[NodePath]) -> None:
        super().__init__()
        leaves, nodes = leaves_and_nodes(label_paths)
        number = {path: index for index, path in enumerate(nodes)}
        self.names = [path[-1] if path else STOP for path in nodes]
        # For each node, the nodes above it, the root aside.
        self.ancestors = [[number[path[:end]] for end in range(1, len(path))] for path in nodes]

        depth = len(nodes[-1])
        rows = [[*self.ancestors[number[leaf]], number[leaf]] for leaf in leaves]
        parents = [above for row in rows for above in pairwise([ROOT, *row])]
        counts = torch.tensor([parent for parent, _ in set(parents)]).bincount(minlength=len(nodes))
        label_at = torch.zeros(len(nodes), dtype=torch.int64)
        label_at[[row[-1] for row in rows]] = torch.arange(len(rows))
        tables = {
            "paths": torch.tensor([row + [NO_NODE] * (depth - len(row)) for row in rows]),
            "first_child": 1 + counts.cumsum(0) - counts,
            "child_count": counts,
            "label_at": label_at,
        }
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)

    def __len__(self) -> int:
        return len(self.names)

    def children_of(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """Children of inner nodes, and which are real: both (nodes, most children).

        The first child stands in for those that a node lacks.
        """
        counts = self.child_count[nodes, None]
        places = torch.arange(int(counts.max()), device=nodes.device)
        is_real = places < counts
        return self.first_child[nodes, None] + places * is_real, is_real
