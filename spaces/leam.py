"""The choices of Wang et al. (2018), with vectors from the training texts in place of GloVe."""

from hpo.spaces import shared
from hpo.spaces.parameters import Choices, Entry, Parameter, Range, rate

ENTRY = Entry(
    {
        **shared.adam(1e-3, (2e-4, 1e-2), 100, (32, 256)),
        "dropout": rate(0.5, Range(0.0, 0.6)),
        "window_radius": Parameter(25, Range(0, 50), least=0),
        "hidden_size": Parameter(300, Choices((150, 300, 600))),
        "label_penalty": Parameter(1.0, Range(0.0, 2.0), least=0),
        "vocabulary_size": Parameter(100_000),
        "sequence_length": Parameter(300),
        **shared.word_vectors("fasttext", 300, spread=0.6),
        **shared.SMOOTHING,
        **shared.TRAINING,
    },
    epochs=20,
)
