"""The GRU of Risch and Krestel (2018), on the vectors that RAL's comparison gave it."""

from hpo.spaces.parameters import (
    TRAINING,
    Choices,
    Entry,
    Parameter,
    Range,
    batch_size,
    positive,
    rate,
    word_vectors,
)

ENTRY = Entry(
    {
        "learning_rate": positive(1e-3, Range(2e-4, 1e-2, log=True)),
        "batch_size": batch_size(256, Range(32, 256, log=True)),
        "units": Parameter(256, Choices((64, 128, 256, 512))),  # in each direction
        "dropout": rate(0.1, Range(0.0, 0.5)),
        "vocabulary_size": Parameter(100_000),
        "sequence_length": Parameter(300),
        **word_vectors("fasttext", 100, spread=0.6),
        "label_smoothing": rate(0.0),
        **TRAINING,
    },
    epochs=15,
)
