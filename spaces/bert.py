"""Fine-tuning as Devlin et al. (2019) advise, with a faster rate for the new layer."""

from hpo.spaces import shared
from hpo.spaces.parameters import Choices, Entry, Parameter, Range, positive, rate

ENTRY = Entry(
    {
        # On the Hugging Face hub, or a folder.
        "pretrained": Parameter("google-bert/bert-base-uncased"),
        # If not, each text is encoded once and only the softmax learns.
        "fine_tune": Parameter(True),
        "learning_rate": Parameter(
            3e-5, Range(1e-5, 1e-4, log=True), least=1e-12, needs="fine_tune", log=True
        ),
        "head_learning_rate": positive(1e-3, Range(1e-4, 1e-2, log=True)),
        "batch_size": Parameter(32, Choices((16, 32)), log=True),
        "dropout": rate(0.1, Range(0.0, 0.4)),
        "sequence_length": Parameter(256, least=8),  # in the encoder's tokens
        "mean_pooling": Parameter(False),  # or else the first token stands for the text
        "title_weight": Parameter(0.0, least=0),  # how far a label's weights start along its title
        **shared.SMOOTHING,
        **shared.WEIGHTS_AND_LABELS,
        "warmup": rate(0.1),
        "learning_rate_decay": rate(0.99),
    },
    epochs=3,
)
