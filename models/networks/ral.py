"""Read, Attend and Label (Risch, Garda and Krestel, 2020): an LSTM that attends to the words."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hpo.models.kernels.attention import Attended, attend, mean_values
from hpo.models.networks.base import Batch, Progress, word_mask
from hpo.models.networks.glu_encoder import GluEncoder
from hpo.models.networks.path_decoder import PathDecoder, State, Step
from hpo.models.task import Config, Task

# In the paper's run (k = 13,000 for 300,000 steps), half of the labels fed are true this far in.
_SAMPLING_MIDPOINT = 0.415


@dataclass(frozen=True)
class _Memory:
    texts: Attended
    recurrent_mask: Tensor  # (documents, cell size): one draw of dropout serves all steps


class Ral(PathDecoder[_Memory]):
    def __init__(self, config: Config, task: Task) -> None:
        cell, attention = config["cell_size"], config["attention_size"]
        super().__init__(config, task, cell)
        features = size = config["embedding_size"]
        self.encoder = None
        if depth := config["encoder_depth"]:
            features = config["encoder_filters"]
            self.encoder = GluEncoder(size, features, config["encoder_kernel"], depth)
        self.first_state = nn.Linear(features, 2 * cell)  # hidden state, then cell
        self.keys = nn.Linear(features, attention, bias=False)
        self.queries = nn.Linear(cell, attention, bias=False)
        self.scorer = nn.Parameter(torch.empty(attention).uniform_(-1, 1) / attention**0.5)
        # The LSTM's gates, in the order of `nn.LSTMCell`: from context and state, and from label.
        self.shared_gates = nn.Linear(features + cell, 4 * cell)
        self.label_gates = nn.Linear(size, 4 * cell, bias=False)
        self.recurrent_dropout = nn.Dropout(config["recurrent_dropout"])

    def teacher_share(self, progress: Progress) -> float:
        if not (self.training and self.config["scheduled_sampling"]):
            return 1.0
        midpoint = _SAMPLING_MIDPOINT * progress.total_steps
        k = midpoint + 1
        for _ in range(8):  # Newton's method on k ln k = midpoint
            k = (k + midpoint) / (1 + math.log(k))
        return k / (k + math.exp(progress.step / k))

    def read(self, batch: Batch) -> tuple[_Memory, State]:
        # Without an encoder, every use of a word shares one row of features, and one key.
        features, rows = self.word_table(batch.tokens)
        features, is_word = self.dropout(features), word_mask(batch)
        if self.encoder:
            features, rows = self.encoder(features, rows, is_word)
        keys = self.keys(features)
        texts = Attended(keys.float(), features.float(), rows, batch.lengths)
        hidden, cell = self.first_state(mean_values(texts)).float().tanh().chunk(2, dim=1)
        return _Memory(texts, self.recurrent_dropout(torch.ones_like(hidden))), (hidden, cell)

    def advance(
        self, memory: _Memory, state: State, rows: Tensor, documents: Tensor, inputs: Tensor
    ) -> Step:
        # Attention follows from the state before the label is fed, so sibling paths share it.
        distinct, shared = rows.unique(return_inverse=True)
        readers = torch.empty_like(distinct).scatter_(0, shared, documents)
        hidden = state[0].index_select(0, distinct)
        contexts, attention = attend(memory.texts, self.queries(hidden), readers, self.scorer)
        both = torch.cat([self.dropout(contexts), hidden * memory.recurrent_mask[readers]], dim=1)
        gates = self.shared_gates(both).index_select(0, shared) + self.label_gates(inputs)
        admit, keep, candidate, emit = gates.float().chunk(4, dim=1)
        cell = keep.sigmoid() * state[1].index_select(0, rows) + admit.sigmoid() * candidate.tanh()
        hidden = emit.sigmoid() * cell.tanh()
        return Step((hidden, cell), hidden, attention[shared])
