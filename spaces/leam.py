"""The choices of Wang et al. (2018), with vectors from the training texts in place of GloVe."""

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
        "batch_size": batch_size(100, Range(32, 256, log=True)),
        "dropout": rate(0.5, Range(0.0, 0.6)),
        "window_radius": Parameter(25, Range(0, 50), least=0),
        "hidden_size": Parameter(300, Choices((150, 300, 600))),
        "label_penalty": Parameter(1.0, Range(0.0, 2.0), least=0),
        "vocabulary_size": Parameter(100_000),
        "sequence_length": Parameter(300),
        **word_vectors("fasttext", 300, spread=0.6),
        "label_smoothing": rate(0.0),
        **TRAINING,
    },
    epochs=20,
)
