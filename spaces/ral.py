"""The choices of Risch, Garda and Krestel (2020), section 4.3, and ours for their Transformer."""

from hpo.spaces.parameters import Choices, Parameter, Parameters, Range, learning_rate, rate

_SIZES = Choices((128, 256, 512))

_SHARED: Parameters = {
    "beam_width": Parameter(8),
    "coverage_penalty": Parameter(0.0, least=0),
    "batch_size": Parameter(32, log=True),
    "vocabulary_size": Parameter(100_000),
    "sequence_length": Parameter(300),
    "embeddings": Parameter("fasttext"),
    "embedding_size": Parameter(100),
    # Not in the paper, and off by default. A small corpus needs them.
    "word_dropout": rate(0.0),
    "learning_rate_decay": rate(0.0),  # the share of the rate that is gone by the last step
}

RAL: Parameters = {
    "cell_size": Parameter(256, _SIZES),
    "attention_size": Parameter(256, _SIZES),
    "recurrent_dropout": rate(0.2, Choices((0.0, 0.1, 0.2, 0.3))),
    "encoder_depth": Parameter(2, Choices((0, 1, 2, 3)), least=0),  # 0 is no encoder
    "encoder_filters": Parameter(256, _SIZES, needs="encoder_depth"),
    "encoder_kernel": Parameter(3, needs="encoder_depth"),
    "scheduled_sampling": Parameter(True, Choices((True, False))),
    "learning_rate": learning_rate(1e-3),
    "dropout": rate(0.0),  # not in the paper
    **_SHARED,
}

RAL_TRANSFORMER: Parameters = {
    "encoder_layers": Parameter(6, Range(1, 6), least=0),
    "decoder_layers": Parameter(6, Range(1, 6)),
    "heads": Parameter(8, Choices((2, 4, 8))),
    "head_size": Parameter(32, Choices((16, 32, 64))),  # the width is heads x head_size
    "feedforward_ratio": Parameter(4, Choices((1, 2, 4))),
    "learning_rate": learning_rate(5e-4, Range(1e-4, 3e-3, log=True)),
    "dropout": rate(0.1, Range(0.0, 0.4)),
    "warmup": rate(0.05),  # the share of the run over which the learning rate rises
    **_SHARED,
}
