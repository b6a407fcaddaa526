"""What a report needs to know of a model's parameters, and cannot tell from their space."""

from typing import Any

from hpo.models.corpus.store import Corpus
from hpo.spaces.parameters import Parameters

_GROUPS = {"regions": ["region_size", "region_count"]}  # the paper's "regions size" is both


def parameter_facts(parameters: Parameters, corpus: Corpus) -> dict[str, Any]:
    longest, words = int(corpus.texts.lengths.max()), len(corpus.word_counts)
    return {
        "groups": _GROUPS,
        "legal": {name: [each.least, each.below] for name, each in parameters.items()},
        "ceilings": {
            "sequence_length": [longest, f"the longest text has {longest:,} words"],
            "vocabulary_size": [words, f"the texts have {words:,} different words"],
        },
    }
