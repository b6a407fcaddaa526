"""The fastText tool's sizes, with its paper's bigrams. The rates are ours, for Adam."""

from hpo.spaces import shared
from hpo.spaces.parameters import Choices, Entry, Parameter, Range, rate

ENTRY = Entry(
    {
        **shared.adam(0.02, (1e-3, 0.1), 64, (16, 256)),
        "bigram_buckets": Parameter(200_000, Choices((0, 50_000, 200_000, 1_000_000)), least=0),
        "vocabulary_size": Parameter(100_000, Range(10_000, 200_000, log=True), log=True),
        "sequence_length": Parameter(1500, Range(300, 2500)),
        **shared.word_vectors("random", 100),
        **shared.SMOOTHING,
        **shared.TRAINING,
        "learning_rate_decay": rate(0.99),
    },
    epochs=5,
)
