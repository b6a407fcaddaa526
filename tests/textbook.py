"""Kim CNN as a textbook writes it: the tests' oracle, and the benchmarks' baseline."""

import torch
from torch import nn


class TextbookKimCnn(nn.Module):
    """Starts from a copy of one of our networks' weights."""

    def __init__(self, ours):
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(
            ours.word_table.weight.detach().clone(), freeze=False, padding_idx=0
        )
        self.convolutions = nn.ModuleList()
        for taps, bias in zip(ours.taps, ours.bias.chunk(len(ours.taps)), strict=True):
            width, filters, size = taps.shape
            convolution = nn.Conv1d(size, filters, width, padding=width)
            convolution.load_state_dict({"weight": taps.permute(1, 2, 0), "bias": bias})
            self.convolutions.append(convolution)
        self.dropout = nn.Dropout(ours.dropout.p)
        self.output = nn.Linear(ours.output.in_features, ours.output.out_features)
        self.output.load_state_dict(ours.output.state_dict())

    def forward(self, tokens):
        vectors = self.embedding(tokens).transpose(1, 2)  # (documents, size, length)
        maxima = [convolution(vectors).max(dim=2).values for convolution in self.convolutions]
        return self.output(self.dropout(torch.cat(maxima, dim=1).relu()))
