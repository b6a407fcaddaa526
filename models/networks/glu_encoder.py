"""Gated convolutions over a batch's texts, laid end to end so that no padding is computed."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, embedding_bag, glu, pad

from hpo.models.kernels.products import linear

# oneDNN compiles a kernel for each new shape, so the line's length is a multiple of this.
_LINE_MULTIPLE = 128


class GluEncoder(nn.Module):
    """Each text lies between zeros. Layers after the first add their input to their output."""

    def __init__(self, size: int, filters: int, kernel: int, depth: int) -> None:
        super().__init__()
        # Each is (values then gates, kernel, inputs). A gate near 1/2 quarters the variance.
        self.taps = nn.ParameterList(
            torch.randn(2 * filters, kernel, inputs) * (gain / (kernel * inputs)) ** 0.5
            for inputs, gain in [(size, 4), *[(filters, 1)] * (depth - 1)]
        )
        self.biases = nn.Parameter(torch.zeros(depth, 2 * filters))

    def forward(self, vectors: Tensor, words: Tensor, is_word: Tensor) -> tuple[Tensor, Tensor]:
        """Features (line, filters), and each word's place on the line (documents, longest text).

        vectors: (distinct words, size), whose row 0 is zero
        words, is_word: (documents, longest text); `words` are rows of `vectors`
        """
        kernel = self.taps[0].shape[1]
        gap = kernel // 2
        is_laid = pad(is_word, (gap, 0), value=True)  # a gap comes before each text
        places = (is_laid.flatten().cumsum(0, dtype=torch.int32) - 1).view_as(is_laid)[:, gap:]
        length = -(-(int(places[-1, -1]) + 1) // _LINE_MULTIPLE) * _LINE_MULTIPLE
        line, is_text = words.new_zeros(length), is_word.new_zeros(length, 1)
        line[places[is_word]] = words[is_word]
        is_text[places[is_word]] = True

        features = glu(self._first_layer(vectors, line))
        for taps, bias in zip(list(self.taps)[1:], self.biases[1:], strict=True):
            features = features * is_text
            # As a channels-last image one row high, which needs no reordering.
            image, weight = (
                features[None, None].permute(0, 3, 1, 2),
                taps[:, None].permute(0, 3, 1, 2),
            )
            convolved = conv2d(image, weight, bias, padding=(0, gap))
            features = features + glu(convolved.permute(0, 2, 3, 1).flatten(0, 2)[:length])
        return features, places.contiguous()

    def _first_layer(self, vectors: Tensor, line: Tensor) -> Tensor:
        taps, bias = self.taps[0], self.biases[0]
        outputs, kernel, _ = taps.shape
        windows = pad(line, (kernel // 2, (kernel - 1) // 2)).unfold(0, kernel, 1)
        if torch.is_grad_enabled():
            inputs = vectors.index_select(0, windows.flatten()).view(len(line), -1)
            return linear(inputs, taps.flatten(1), bias)
        # Texts repeat their words, so only the distinct ones are multiplied by each tap. Going
        # backward, the scattered sums would cost more than that saves.
        table = linear(
            vectors, taps.transpose(0, 1).flatten(0, 1), pad(bias, (0, (kernel - 1) * outputs))
        )
        entries = windows * kernel + torch.arange(kernel, dtype=line.dtype, device=line.device)
        return embedding_bag(entries, table.view(-1, outputs), mode="sum")
