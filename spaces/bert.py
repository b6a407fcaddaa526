"""Fine-tuning as Devlin et al. (2019) advise, with a faster rate for the new layer."""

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
        "pretrained": Parameter(
            "google-bert/bert-base-uncased"
        ),  # on the Hugging Face hub, or a folder
        "fine_tune": Parameter(
            True
        ),  # if not, each text is encoded once and only the softmax learns
        "learning_rate": Parameter(
            3e-5, Range(1e-5, 1e-4, log=True), least=1e-12, needs="fine_tune", log=True
        ),
        "head_learning_rate": positive(1e-3, Range(1e-4, 1e-2, log=True)),
        "batch_size": batch_size(32, Choices((16, 32))),
        "dropout": rate(0.1, Range(0.0, 0.4)),
        "sequence_length": Parameter(256, least=8),  # in the encoder's tokens
        "mean_pooling": Parameter(False),  # or else the first token stands for the text
        "title_weight": Parameter(0.0, least=0),  # how far a label's weights start along its title
        "label_smoothing": rate(0.0),
        **WEIGHTS_AND_LABELS,
        "warmup": rate(0.1),
        "learning_rate_decay": rate(0.99),
    },
    epochs=3,
)
