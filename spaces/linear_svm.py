"""scikit-learn's defaults, on the words that Abdelgawad et al. (2019) read of each text."""

from hpo.spaces.parameters import Entry, Parameter, Parameters, Range, positive

BAG_OF_WORDS: Parameters = {
    "vocabulary_size": Parameter(200_000, Range(10_000, 200_000, log=True), log=True),
    "sequence_length": Parameter(1500, Range(300, 10_000, log=True), log=True),
    "memory_gb": positive(8.0),
}

ENTRY = Entry({"cost": positive(1.0, Range(0.03, 30, log=True)), **BAG_OF_WORDS})
