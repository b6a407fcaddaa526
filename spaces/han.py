"""The sizes of Yang et al. (2016). The rate is ours, for Adam."""

from hpo.spaces import shared
from hpo.spaces.parameters import Choices, Entry, Parameter, Range, rate

ENTRY = Entry(
    {
        **shared.adam(2e-3, (2e-4, 1e-2), 64, (16, 128)),
        "units": Parameter(50, Choices((50, 100, 200))),  # in each direction
        "dropout": rate(0.0, Range(0.0, 0.5)),
        "sentence_length": Parameter(50),  # a longer sentence is read in pieces
        "vocabulary_size": Parameter(50_000),
        "sequence_length": Parameter(1500, Range(300, 2500)),
        **shared.word_vectors("word2vec", 200, spread=0.6),
        **shared.SMOOTHING,
        **shared.WEIGHTS_AND_LABELS,
    },
    epochs=10,
)
