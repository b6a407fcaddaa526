"""Our choices for the Transformer of Risch, Garda and Krestel (2020)."""

from hpo.spaces.parameters import Choices, Entry, Parameter, Parameters, Range, positive, rate
from hpo.spaces.ral import PATH_DECODER

RAL_TRANSFORMER: Parameters = {
    "encoder_layers": Parameter(6, Range(1, 6), least=0),
    "decoder_layers": Parameter(6, Range(1, 6)),
    "heads": Parameter(8, Choices((2, 4, 8))),
    "head_size": Parameter(32, Choices((16, 32, 64))),  # the width is heads x head_size
    "feedforward_ratio": Parameter(4, Choices((1, 2, 4))),
    "learning_rate": positive(5e-4, Range(1e-4, 3e-3, log=True)),
    "dropout": rate(0.1, Range(0.0, 0.4)),
    "warmup": rate(0.05),  # the share of the run over which the learning rate rises
    **PATH_DECODER,
}

ENTRY = Entry(RAL_TRANSFORMER, "lca_f1", epochs=5)
