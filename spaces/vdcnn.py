"""The sizes of Conneau et al. (2017). The rate is ours, for Adam."""

from hpo.spaces import shared
from hpo.spaces.parameters import Choices, Entry, Parameter

ENTRY = Entry(
    {
        **shared.adam(3e-4, (3e-5, 3e-3), 128, (32, 128)),
        "depth": Parameter(9, Choices((9, 17, 29)), allowed=(9, 17, 29)),
        "shortcuts": Parameter(False, Choices((False, True))),
        # Of the first stage; each of three more doubles them.
        "channels": Parameter(64, Choices((32, 64))),
        "hidden_size": Parameter(2048, Choices((512, 1024, 2048))),
        "character_size": Parameter(16),
        "sequence_length": Parameter(1024, least=64),  # in characters
        **shared.SMOOTHING,
        **shared.WEIGHTS_AND_LABELS,
    },
    epochs=15,
)
