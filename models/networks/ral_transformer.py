"""RAL's Transformer variant: self-attention reads the words, and generates the path."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, scaled_dot_product_attention

from hpo.models.networks.base import Batch, word_mask
from hpo.models.networks.path_decoder import PathDecoder, State, Step
from hpo.models.task import Config, Task
from hpo.models.vectors import SCALE

_LONGEST_WAVE = 10_000


@dataclass(frozen=True)
class _Memory:
    projected: list[Tensor]  # for each layer: (keys then values, documents, heads, text, head size)
    is_word: Tensor  # (documents, 1, 1, longest text)


class RalTransformer(PathDecoder[_Memory]):
    """Layers normalise their inputs, which trains steadily over a wide range of learning rates."""

    def __init__(self, config: Config, task: Task) -> None:
        width = config["heads"] * config["head_size"]
        super().__init__(config, task, width)
        self.from_word_space = nn.Linear(config["embedding_size"], width)
        # Words then weigh a little more than their positions.
        spread = 1 / ((config["vector_spread"] or SCALE) * config["embedding_size"] ** 0.5)
        nn.init.normal_(self.from_word_space.weight, std=spread)
        self.encoder = nn.ModuleList(_EncoderLayer(config) for _ in range(config["encoder_layers"]))
        self.decoder = nn.ModuleList(_DecoderLayer(config) for _ in range(config["decoder_layers"]))
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def read(self, batch: Batch) -> tuple[_Memory, State]:
        vectors, words = self.word_table(batch.tokens)
        hidden = embedding(words, self.from_word_space(vectors))  # (documents, text, width)
        hidden = self.dropout(hidden + self._positions(0, words.shape[1]))
        is_word = word_mask(batch)[:, None, None]
        for layer in self.encoder:
            hidden = layer(hidden, is_word)
        hidden, heads = self.encoder_norm(hidden), self.config["heads"]
        layers = [each for each in self.decoder if isinstance(each, _DecoderLayer)]
        projected = [_split_heads(layer.text_projection(hidden), 2, heads) for layer in layers]
        # For each layer, the keys and values of the path so far: (paths, steps, 2 x width).
        nothing = projected[0].new_zeros(len(hidden), 0, 2 * hidden.shape[2])
        return _Memory(projected, is_word), (nothing,) * len(layers)

    def advance(
        self, memory: _Memory, state: State, rows: Tensor, documents: Tensor, inputs: Tensor
    ) -> Step:
        depth = state[0].shape[1]
        hidden = self.dropout(self.from_word_space(inputs) + self._positions(depth, depth + 1))
        histories = []
        for layer, history, texts in zip(self.decoder, state, memory.projected, strict=True):
            hidden, longer, attention = layer(
                hidden, history.index_select(0, rows), texts, memory.is_word, documents
            )
            histories.append(longer)
        return Step(tuple(histories), self.decoder_norm(hidden), attention)

    def _positions(self, first: int, end: int) -> Tensor:
        """(positions, width): sines and cosines in turn."""
        width = self.from_word_space.out_features
        columns = torch.arange(width, device=self.device)
        frequencies = _LONGEST_WAVE ** (-(columns - columns % 2) / width)
        angles = torch.arange(first, end, device=self.device)[:, None] * frequencies
        return torch.where(columns % 2 == 0, angles.sin(), angles.cos())


class _Layer(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.heads = config["heads"]
        self.width = width = self.heads * config["head_size"]
        inner = config["feedforward_ratio"] * width
        self.own_projection = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.own_output = nn.Linear(width, width)
        self.feedforward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, inner), nn.ReLU(), nn.Linear(inner, width)
        )
        self.dropout = nn.Dropout(config["dropout"])


class _EncoderLayer(_Layer):
    def forward(self, hidden: Tensor, is_word: Tensor) -> Tensor:
        queries, keys, values = _split_heads(self.own_projection(hidden), 3, self.heads)
        mixed = _self_attention(queries, keys, values, is_word)
        hidden = hidden + self.dropout(self.own_output(mixed.transpose(1, 2).flatten(2)))
        return torch.add(hidden, self.dropout(self.feedforward(hidden)))


class _DecoderLayer(_Layer):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        width = self.width
        self.text_queries = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.text_projection = nn.Linear(width, 2 * width)
        self.text_output = nn.Linear(width, width)

    def forward(
        self, hidden: Tensor, history: Tensor, texts: Tensor, is_word: Tensor, documents: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """One step of each path: its output, its longer history, and the heads' mean attention."""
        query, latest = self.own_projection(hidden[:, None]).tensor_split([self.width], dim=2)
        history = torch.cat([history, latest], dim=1)
        keys, values = _split_heads(history, 2, self.heads)
        mixed = _self_attention(_split_heads(query, 1, self.heads)[0], keys, values)
        hidden = hidden + self.dropout(self.own_output(mixed.flatten(1)))

        # A document's paths sit side by side, so that its keys are not copied for each.
        seats = torch.arange(len(documents), device=hidden.device)
        seats = seats - torch.searchsorted(documents, documents)
        query = self.text_queries(hidden)
        seated = query.new_zeros(len(is_word), int(seats.max()) + 1, self.width)
        seated[documents, seats] = query / (self.width // self.heads) ** 0.5
        scores = _split_heads(seated, 1, self.heads)[0] @ texts[0].mT
        # (documents, heads, seats, text)
        weights = scores.float().masked_fill(~is_word, -torch.inf).softmax(dim=3)
        mixed = (weights @ texts[1])[documents, :, seats]
        hidden = hidden + self.dropout(self.text_output(mixed.flatten(1)))
        hidden = hidden + self.dropout(self.feedforward(hidden))
        return hidden, history, weights.detach().mean(dim=1)[documents, seats]


def _split_heads(joined: Tensor, parts: int, heads: int) -> Tensor:
    """From (rows, length, parts x width) to (parts, rows, heads, length, head size)."""
    return torch.unflatten(joined, 2, (parts, heads, -1)).permute(2, 0, 3, 1, 4)


def _self_attention(
    queries: Tensor, keys: Tensor, values: Tensor, is_word: Tensor | None = None
) -> Tensor:
    if queries.is_cpu:  # where PyTorch's backward pass is much slower in bfloat16
        queries, keys, values = queries.float(), keys.float(), values.float()
    with torch.autocast("cpu", enabled=False):
        return scaled_dot_product_attention(queries, keys, values, is_word)
