"""The patent classifier of Risch and Krestel (2018): a bidirectional GRU over word vectors."""

from torch import Tensor, nn

from hpo.models.networks.base import Batch, word_mask
from hpo.models.networks.flat import FlatNetwork
from hpo.models.networks.sequences import BidirectionalGru, mean_pool
from hpo.models.task import Config, Task


class Gru(FlatNetwork):
    batches_by_length = True

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__(config, task)
        self.dropout = nn.Dropout(config["dropout"])
        self.gru = BidirectionalGru(config["embedding_size"], config["units"])
        self.output = nn.Linear(2 * config["units"], len(task.labels))

    def forward(self, batch: Batch) -> Tensor:
        words = self.word_table.embed(batch.tokens)  # (documents, longest text, size)
        words = words * self.dropout(words.new_ones(len(words), 1, words.shape[2]))
        pooled = mean_pool(self.gru(words, batch.lengths), word_mask(batch))
        logits: Tensor = self.output(self.dropout(pooled))
        return logits
