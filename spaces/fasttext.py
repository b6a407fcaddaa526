"""The fastText tool's sizes, with its paper's bigrams. The rates are ours, for Adam."""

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
        "learning_rate": positive(0.02, Range(1e-3, 0.1, log=True)),
        "batch_size": batch_size(64, Range(16, 256, log=True)),
        "bigram_buckets": Parameter(200_000, Choices((0, 50_000, 200_000, 1_000_000)), least=0),
        "vocabulary_size": Parameter(100_000, Range(10_000, 200_000, log=True), log=True),
        "sequence_length": Parameter(1500, Range(300, 2500)),
        **word_vectors("random", 100),
        "label_smoothing": rate(0.0),
        **TRAINING,
        "learning_rate_decay": rate(0.99),
    },
    epochs=5,
)
