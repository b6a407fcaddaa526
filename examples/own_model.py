"""A model of your own: a deep averaging network (Iyyer et al., 2015).

    PYTHONPATH=examples hpo run examples/own-model.toml --out runs/own

The module must be importable wherever the model trains or predicts.
"""

from torch import Tensor, nn

from hpo.models.networks.base import Batch
from hpo.models.networks.flat import FlatNetwork
from hpo.models.task import Config, Task
from hpo.spaces import shared
from hpo.spaces.parameters import Choices, Entry, Parameter, Range, positive, rate


class DeepAveraging(FlatNetwork):
    entry = Entry(
        {
            "learning_rate": positive(3e-3, Range(3e-4, 3e-2, log=True)),
            "hidden_size": Parameter(300, Choices((100, 300, 1000))),
            "dropout": rate(0.2, Range(0.0, 0.5)),
            "batch_size": Parameter(64),
            "vocabulary_size": Parameter(30_000),
            "sequence_length": Parameter(500),
            **shared.word_vectors("random", 100),  # these give the network its `word_table`
            **shared.TRAINING,  # word dropout, averaged weights and so on, which the loop does
        },
        epochs=10,
    )

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__(config, task)
        self.layers = nn.Sequential(
            nn.Linear(config["embedding_size"], config["hidden_size"]),
            nn.ReLU(),
            nn.Dropout(config["dropout"]),
            nn.Linear(config["hidden_size"], len(task.labels)),
        )

    def forward(self, batch: Batch) -> Tensor:
        sums = self.word_table.embed(batch.tokens).sum(dim=1)  # padding's vector is zero
        return self.layers(sums / batch.lengths.clamp(min=1)[:, None])
