"""What RAL and its Transformer variant share: a label is generated as a path down the tree."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from hpo.models.model import Evidence
from hpo.models.networks.base import Batch, Network, Progress, never_empty, word_mask
from hpo.models.networks.beam_search import beam_search
from hpo.models.networks.label_embeddings import label_embeddings
from hpo.models.networks.label_tree import NO_NODE, ROOT, LabelTree, titled_labels
from hpo.models.task import Config, Examples, Task

Memory = TypeVar("Memory")
State = tuple[Tensor, ...]

# Paths are scored against the children of all their nodes in one product, this many at a time.
_PATHS_SCORED_TOGETHER = 512


@dataclass(frozen=True)
class Step:
    state: State  # each has a row for each path
    outputs: Tensor  # (paths, output size)
    attention: Tensor  # (paths, longest text)


class PathDecoder(Network, Generic[Memory]):
    batches_by_length = True
    ranking_tokens = 1 << 13

    def __init__(self, config: Config, task: Task, output_size: int) -> None:
        super().__init__(config, task)
        self.labels = [*task.labels, *titled_labels(task)]
        self.tree = LabelTree([task.scheme.path(label) for label in self.labels])
        nodes, size = len(self.tree), config["embedding_size"]
        self.label_embeddings = nn.Parameter(torch.zeros(nodes, size))
        self.dropout = nn.Dropout(config["dropout"])
        self.to_word_space = nn.Linear(output_size, size, bias=False)
        self.node_weights = nn.Parameter(torch.zeros(nodes, output_size))
        self.node_biases = nn.Parameter(torch.zeros(nodes))

    @abstractmethod
    def read(self, batch: Batch) -> tuple[Memory, State]:
        """What the decoder attends to, and each document's first state. No text is empty."""

    @abstractmethod
    def advance(
        self, memory: Memory, state: State, rows: Tensor, documents: Tensor, inputs: Tensor
    ) -> Step:
        """Continues `rows` of the state, each with a label embedding. `documents` ascends."""

    def teacher_share(self, progress: Progress) -> float:
        """The chance that training feeds a step the true label above it."""
        return 1.0

    def prepare(self, examples: Examples) -> None:
        super().prepare(examples)
        vectors = self.word_table.weight.data
        self.label_embeddings.data = label_embeddings(self.tree, self.task, examples, vectors)

    def loss(self, batch: Batch, targets: Tensor, progress: Progress) -> Tensor:
        paths = self.tree.paths[targets]
        steps = self._follow(batch, paths, self.teacher_share(progress))
        # Level by level, as the steps are.
        is_node = paths.T != NO_NODE
        parents = nn.functional.pad(paths, (1, -1), value=ROOT).T[is_node]
        outputs = self.dropout(torch.cat([step.outputs for step in steps]))
        places = paths.T[is_node] - self.tree.first_child[parents]
        return -self._choices(outputs, parents).gather(1, places[:, None]).sum() / len(targets)

    def rank(self, batch: Batch, top: int) -> tuple[Tensor, Tensor]:
        batch = never_empty(batch)
        memory, state = self.read(batch)

        def extend(rows: Tensor, documents: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor]:
            nonlocal state
            step = self.advance(memory, state, rows, documents, self.label_embeddings[nodes])
            state = step.state
            return self._choices(step.outputs, nodes), step.attention

        width, penalty = max(top, self.config["beam_width"]), self.config["coverage_penalty"]
        labels, totals = beam_search(self.tree, extend, word_mask(batch), width, penalty)
        return labels[:, :top], totals[:, :top].exp()

    def explain(self, batch: Batch, labels: Tensor) -> list[list[Evidence]]:
        paths, lengths = self.tree.paths[labels], batch.lengths.tolist()
        explained: list[list[Evidence]] = [[] for _ in lengths]
        for nodes, step in zip(paths.T, self._follow(batch, paths, 1.0), strict=False):
            documents = (nodes != NO_NODE).nonzero()[:, 0].tolist()
            for document, weights in zip(documents, step.attention.tolist(), strict=True):
                spans = [(place, place + 1, weights[place]) for place in range(lengths[document])]
                if name := self.tree.names[nodes[document]]:  # else the choice was to stop
                    explained[document].append(Evidence(name, "attention", spans))
        return explained

    def _follow(self, batch: Batch, paths: Tensor, teacher_share: float) -> list[Step]:
        """A step for each level, with a row for each document whose path reaches that level."""
        memory, state = self.read(never_empty(batch))
        rows = documents = torch.arange(len(paths), device=paths.device)
        parents = fed = torch.full_like(documents, ROOT)
        steps = []
        for level in paths.T:
            rows = (level[documents] != NO_NODE).nonzero()[:, 0]
            if not len(rows):
                break
            documents = documents[rows]
            inputs = nn.functional.embedding(fed[rows], self.label_embeddings)
            steps.append(self.advance(memory, state, rows, documents, inputs))
            state, fed = steps[-1].state, level[documents]
            if teacher_share < 1:
                with torch.no_grad():
                    best = self._choices(steps[-1].outputs, parents[rows]).argmax(dim=1)
                is_taught = torch.rand(len(paths), device=paths.device)[documents] < teacher_share
                fed = torch.where(is_taught, fed, self.tree.first_child[parents[rows]] + best)
            parents = level[documents]
        return steps

    def _choices(self, outputs: Tensor, parents: Tensor) -> Tensor:
        """Log-probabilities of each parent's children: (paths, most children), filled with -inf."""
        children, is_real = self.tree.children_of(parents)
        features = torch.cat([outputs, self.to_word_space(outputs)], dim=1)
        logits = []
        for first in range(0, len(parents), _PATHS_SCORED_TOGETHER):
            some = slice(first, first + _PATHS_SCORED_TOGETHER)
            is_needed = torch.zeros(len(self.tree), dtype=torch.bool, device=outputs.device)
            is_needed[children[some]] = True
            nodes, columns = is_needed.nonzero()[:, 0], is_needed.cumsum(0) - 1
            tables = (self.node_weights, self.label_embeddings)
            weights = torch.cat([table.index_select(0, nodes) for table in tables], dim=1)
            # In float32, since oneDNN would compile a bfloat16 kernel for every count of nodes.
            with torch.autocast(outputs.device.type, enabled=False):
                scores = torch.addmm(self.node_biases[nodes], features[some].float(), weights.T)
            logits.append(scores.gather(1, columns[children[some]]))
        return torch.cat(logits).masked_fill(~is_real, -torch.inf).log_softmax(dim=1)
