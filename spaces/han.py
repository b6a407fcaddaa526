"""The sizes of Yang et al. (2016). The rate is ours, for Adam."""

from hpo.spaces.parameters import (
    WEIGHTS_AND_LABELS,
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
        "learning_rate": positive(2e-3, Range(2e-4, 1e-2, log=True)),
        "batch_size": batch_size(64, Range(16, 128, log=True)),
        "units": Parameter(50, Choices((50, 100, 200))),  # in each direction
        "dropout": rate(0.0, Range(0.0, 0.5)),
        "sentence_length": Parameter(50),  # a longer sentence is read in pieces
        "vocabulary_size": Parameter(50_000),
        "sequence_length": Parameter(1500, Range(300, 2500)),
        **word_vectors("word2vec", 200, spread=0.6),
        "label_smoothing": rate(0.0),
        **WEIGHTS_AND_LABELS,
    },
    epochs=10,
)
