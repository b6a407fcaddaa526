"""The word vectors that every network starts from."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from hpo.models.corpus.texts import FIRST_WORD, PADDING, UNKNOWN
from hpo.models.devices import is_accelerator

# oneDNN compiles a kernel for each new shape, so the distinct words come in multiples of this.
_ROW_MULTIPLE = 64


class WordTable(nn.Module):
    """A vector for each word id. Padding's is zero and stays so."""

    def __init__(self, words: int, size: int, scale: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(FIRST_WORD + words, size).uniform_(-scale, scale))
        self.weight.data[PADDING] = 0
        # Where the vocabulary holds every training word, this one is never trained, and at full
        # size it would be noise in each new text. Zero would have no direction for a cosine.
        self.weight.data[UNKNOWN] *= 0.01
        # An optimiser that sets this is told of each row before it is read, and gets a sparse
        # gradient.
        self.before_lookup: Callable[[Tensor], None] | None = None

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The vectors of the distinct words, padding's first, and `tokens` as rows of those."""
        present = torch.zeros(len(self.weight), dtype=torch.bool, device=tokens.device)
        present.index_fill_(0, tokens.flatten().long(), True)[PADDING].fill_(True)
        if is_accelerator(tokens.device):
            # Counting them would make the host wait, so unused words fill up to the most possible.
            distinct = (~present).byte().argsort(stable=True)[: tokens.numel() + 1]
        else:
            present[(~present).nonzero()[: -int(present.sum()) % _ROW_MULTIPLE]] = True
            distinct = present.nonzero()[:, 0]
        if self.before_lookup:
            self.before_lookup(distinct)
        vectors = nn.functional.embedding(
            distinct, self.weight, padding_idx=PADDING, sparse=self.before_lookup is not None
        )
        return vectors, (present.cumsum(0, dtype=torch.int32) - 1)[tokens]

    def embed(self, tokens: Tensor) -> Tensor:
        """Each token's vector, along a new last axis."""
        vectors, rows = self(tokens)
        return nn.functional.embedding(rows, vectors)
