"""The patent classifier of Risch and Krestel (2018): a bidirectional GRU over word vectors."""

from torch import Tensor, nn

from hpo.models.networks.base import Batch, never_empty
from hpo.models.networks.flat import FlatNetwork
from hpo.models.networks.sequences import BidirectionalGru, Packing
from hpo.models.task import Config, Task


class Gru(FlatNetwork):
    batches_by_length = True

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__(config, task)
        self.dropout = nn.Dropout(config["dropout"])
        self.gru = BidirectionalGru(config["embedding_size"], config["units"])
        self.output = nn.Linear(2 * config["units"], len(task.labels))

    def forward(self, batch: Batch) -> Tensor:
        packing = Packing(never_empty(batch).lengths)
        words = self.word_table.embed(batch.tokens[packing.owners, packing.places])
        # A text loses the same features at every word.
        kept = self.dropout(words.new_ones(len(batch.tokens), words.shape[1]))
        pooled = packing.mean(self.gru(words * kept[packing.owners], packing))
        logits: Tensor = self.output(self.dropout(pooled))
        return logits
