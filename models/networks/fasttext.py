"""fastText (Joulin et al., 2017): a softmax over the mean vector of a text's words and bigrams."""

import torch
from torch import Tensor, nn

from hpo.models.corpus.texts import FIRST_WORD, PADDING
from hpo.models.networks.base import Batch
from hpo.models.networks.flat import FlatNetwork
from hpo.models.networks.word_table import WordTable
from hpo.models.task import Config, Task

_MIXER = 116_049_371  # fastText's own


class FastText(FlatNetwork):
    ranking_tokens = 1 << 19

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__(config, task)
        self.output = nn.Linear(config["embedding_size"], len(task.labels))

    def new_word_table(self, size: int) -> WordTable:
        return WordTable(len(self.task.words) + self.config["bigram_buckets"], size, 1 / size)

    def forward(self, batch: Batch) -> Tensor:
        tokens = batch.tokens
        if buckets := self.config["bigram_buckets"]:
            hashes = (tokens[:, :-1].long() * _MIXER + tokens[:, 1:]) % buckets
            bigrams = (FIRST_WORD + len(self.task.words) + hashes).int()
            tokens = torch.cat([tokens, bigrams * (tokens[:, 1:] != PADDING)], dim=1)
        vectors, rows = self.word_table(tokens)
        sums = nn.functional.embedding_bag(rows, vectors, mode="sum")
        logits: Tensor = self.output(sums / (tokens != PADDING).sum(1, keepdim=True).clamp(min=1))
        return logits
