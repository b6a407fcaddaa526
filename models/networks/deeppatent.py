"""DeepPatent (Li et al., 2018): a Kim CNN with a sigmoid for each label, taught all of a text's."""

import numpy as np
import torch
from torch import Tensor, nn

from hpo.models.corpus.texts import Indices
from hpo.models.networks.base import Batch, Progress
from hpo.models.networks.kim_cnn import KimCnn
from hpo.models.task import Examples


class DeepPatent(KimCnn):
    def prepare(self, examples: Examples) -> None:
        """From each label's share, or the first epochs would go on learning to say no."""
        super().prepare(examples)
        shares = np.bincount(examples.targets, minlength=len(self.labels)) / len(examples.targets)
        self.output.bias.data = torch.from_numpy(shares).float().logit(eps=1e-6)

    def targets(self, examples: Examples, documents: Indices) -> Indices:
        """(documents, labels): 1 at each of a document's labels."""
        marks = np.zeros((len(documents), len(self.labels)), np.int64)
        for row, document in zip(marks, documents, strict=True):
            row[[examples.targets[document], *examples.other_targets(document)]] = 1
        return marks

    def loss(self, batch: Batch, targets: Tensor, progress: Progress) -> Tensor:
        total = nn.functional.binary_cross_entropy_with_logits(
            self(batch), targets.float(), reduction="sum"
        )
        return total / len(targets)

    def rank(self, batch: Batch, top: int) -> tuple[Tensor, Tensor]:
        logits, labels = self(batch).topk(top)
        return labels, logits.sigmoid()
