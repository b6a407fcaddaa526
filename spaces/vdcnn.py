"""The sizes of Conneau et al. (2017). The rate is ours, for Adam."""

from hpo.spaces.parameters import (
    WEIGHTS_AND_LABELS,
    Choices,
    Entry,
    Parameter,
    Range,
    batch_size,
    positive,
    rate,
)

ENTRY = Entry(
    {
        "learning_rate": positive(3e-4, Range(3e-5, 3e-3, log=True)),
        "batch_size": batch_size(128, Range(32, 128, log=True)),
        "depth": Parameter(9, Choices((9, 17, 29)), allowed=(9, 17, 29)),
        "shortcuts": Parameter(False, Choices((False, True))),
        "channels": Parameter(
            64, Choices((32, 64))
        ),  # of the first stage; each of three more doubles them
        "hidden_size": Parameter(2048, Choices((512, 1024, 2048))),
        "character_size": Parameter(16),
        "sequence_length": Parameter(1024, least=64),  # in characters
        "label_smoothing": rate(0.0),
        **WEIGHTS_AND_LABELS,
    },
    epochs=15,
)
