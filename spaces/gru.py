"""The GRU of Risch and Krestel (2018), on the vectors that RAL's comparison gave it."""

from hpo.spaces import shared
from hpo.spaces.parameters import Choices, Entry, Parameter, Range, rate

ENTRY = Entry(
    {
        **shared.adam(1e-3, (2e-4, 1e-2), 256, (32, 256)),
        "units": Parameter(256, Choices((64, 128, 256, 512))),  # in each direction
        "dropout": rate(0.1, Range(0.0, 0.5)),
        "vocabulary_size": Parameter(100_000),
        "sequence_length": Parameter(300),
        **shared.word_vectors("fasttext", 100, spread=0.6),
        **shared.SMOOTHING,
        **shared.TRAINING,
    },
    epochs=15,
)
