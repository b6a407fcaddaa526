"""Running a model over many texts."""

import numpy as np

from hpo.models.model import Floats, Ranker
from hpo.models.task import Passages


def rank_texts(model: Ranker, texts: Passages, top: int) -> tuple[list[list[str]], Floats]:
    """Each text's `top` labels, best first, and their probabilities."""
    labels, probabilities = model.rank_texts(texts, min(top, len(model.labels)))
    return np.array(model.labels, dtype=object)[labels].tolist(), probabilities
