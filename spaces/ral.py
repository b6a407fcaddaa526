"""The choices of Risch, Garda and Krestel (2020), section 4.3."""

from hpo.spaces import shared
from hpo.spaces.parameters import Choices, Entry, Parameter, Parameters, Range, positive, rate

_SIZES = Choices((128, 256, 512))

PATH_DECODER: Parameters = {
    "beam_width": Parameter(8),
    "coverage_penalty": Parameter(0.0, least=0),
    "batch_size": Parameter(32, log=True),
    "vocabulary_size": Parameter(100_000),
    "sequence_length": Parameter(300),
    **shared.word_vectors("fasttext", 100, spread=0.6),
    **shared.TRAINING,
}

RAL: Parameters = {
    "cell_size": Parameter(256, _SIZES),
    "attention_size": Parameter(256, _SIZES),
    "recurrent_dropout": rate(0.2, Choices((0.0, 0.1, 0.2, 0.3))),
    "encoder_depth": Parameter(2, Choices((0, 1, 2, 3)), least=0),  # 0 is no encoder
    "encoder_filters": Parameter(256, _SIZES, needs="encoder_depth"),
    "encoder_kernel": Parameter(3, needs="encoder_depth"),
    "scheduled_sampling": Parameter(True, Choices((True, False))),
    "learning_rate": positive(1e-3),
    "dropout": rate(0.0),  # not in the paper
    **PATH_DECODER,
}

_EXTENDED: Parameters = {
    "learning_rate": positive(5e-3, Range(5e-4, 1e-2, log=True)),
    "dropout": rate(0.2, Range(0.0, 0.4)),
    "word_dropout": rate(0.3, Range(0.0, 0.6)),
    "other_labels": rate(0.3, Range(0.0, 0.5)),
    "averaging": rate(0.3),
}

ENTRY = Entry(RAL, "lca_f1", epochs=5, extended=_EXTENDED)
