"""Networks that score every label at once."""

from abc import abstractmethod

from torch import Tensor, nn

from hpo.models.networks.base import Batch, Network, Progress


class FlatNetwork(Network):
    @abstractmethod
    def forward(self, batch: Batch) -> Tensor:
        """Logits: (documents, labels)."""

    def loss(self, batch: Batch, targets: Tensor, progress: Progress) -> Tensor:
        return self.cross_entropy(self(batch), targets)

    def cross_entropy(self, logits: Tensor, targets: Tensor) -> Tensor:
        smoothing = self.config.get("label_smoothing", 0.0)
        return nn.functional.cross_entropy(logits.float(), targets, label_smoothing=smoothing)

    def rank(self, batch: Batch, top: int) -> tuple[Tensor, Tensor]:
        probabilities, labels = self(batch).float().softmax(dim=1).topk(top)
        return labels, probabilities
