"""Kim's defaults, and the ranges of Abdelgawad et al. (2019), table 4."""

from collections.abc import Mapping
from typing import Any

from hpo.spaces import shared
from hpo.spaces.parameters import Entry, Parameter, Parameters, Range, rate

KIM_CNN: Parameters = {
    **shared.adam(1e-3, (1e-5, 9e-3), 50, (16, 256)),
    "dropout": rate(0.5, Range(0.1, 0.6)),
    "vocabulary_size": Parameter(20_000, Range(10_000, 60_000)),
    "region_size": Parameter(3, Range(1, 15)),
    "region_count": Parameter(3, Range(1, 3)),  # consecutive widths, from region_size up
    "filters": Parameter(100, Range(500, 3000)),  # for each width
    "sequence_length": Parameter(1500, Range(300, 2500)),
    **shared.word_vectors("random", 300),
    **shared.SMOOTHING,
    **shared.TRAINING,
}

_EXTENDED: Parameters = {
    **shared.word_vectors("fasttext", 100),
    "vector_spread": Parameter(0.3, Range(0.1, 0.8, log=True), least=0),
    "word_dropout": rate(0.4, Range(0.0, 0.6)),
    "label_smoothing": rate(0.1, Range(0.0, 0.3)),
    "other_labels": rate(0.3, Range(0.0, 0.5)),
    "averaging": rate(0.3),
}


def epoch_cost(config: Mapping[str, Any]) -> float:
    """A rough fit to measured epochs. Long texts and large batches repeat their words."""
    count = config["region_count"]
    taps = config["filters"] * count * (config["region_size"] + (count - 1) / 2)
    weights = (taps + 1500) * config["embedding_size"]  # the rest of a step is as 1,500 taps
    return float(weights * config["sequence_length"] ** 0.3 / config["batch_size"] ** 0.4)


ENTRY = Entry(KIM_CNN, epochs=10, extended=_EXTENDED, cost=epoch_cost)
