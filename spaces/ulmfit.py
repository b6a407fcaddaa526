"""The choices of Howard and Ruder (2018)."""

from hpo.spaces import shared
from hpo.spaces.parameters import Choices, Entry, Parameter, Range, positive, rate

ENTRY = Entry(
    {
        # The classifier's last layers'.
        "learning_rate": positive(0.01, Range(1e-3, 3e-2, log=True)),
        "language_learning_rate": positive(0.004, Range(1e-3, 1e-2, log=True)),
        "language_epochs": Parameter(5, least=0),
        "pretrained": Parameter(""),  # a saved ulmfit model, whose language model is taken up
        "batch_size": Parameter(64, Range(16, 64, log=True), log=True),
        "dropout_scale": Parameter(1.0, Range(0.1, 1.2), least=0, below=2),
        "unfreezing": rate(0.4, Range(0.0, 0.6)),  # the share of the run until every layer learns
        "layers": Parameter(3),
        "units": Parameter(1150),
        "hidden_size": Parameter(50, Choices((50, 200, 800))),
        "embedding_size": Parameter(400),
        "vocabulary_size": Parameter(30_000),
        "sequence_length": Parameter(400),
        **shared.SMOOTHING,
        "warmup": rate(0.1),
        "learning_rate_decay": rate(31 / 32),
    },
    epochs=10,
)
