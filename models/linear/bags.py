"""Texts as sparse rows of term weights."""

import numpy as np
from scipy.sparse import csr_array

from hpo.models.corpus.texts import FIRST_WORD, Texts
from hpo.models.model import Floats


def count_terms(texts: Texts, terms: int) -> csr_array:
    """(texts, terms): how often each of the most frequent terms occurs."""
    ids = texts.padded(terms) - FIRST_WORD
    is_known = ids >= 0
    ends = np.r_[0, is_known.sum(axis=1).cumsum()].astype(np.int32)
    counts = csr_array((np.ones(ends[-1], np.float32), ids[is_known], ends), (len(ids), terms))
    counts.sum_duplicates()
    return counts.copy()  # which frees the room that the repeats took


def inverse_frequencies(counts: csr_array) -> Floats:
    """scikit-learn's smoothed idf, and 0 for a term that no text has."""
    texts_with = np.bincount(counts.indices, minlength=counts.shape[1])
    idf = 1 + np.log((1 + counts.shape[0]) / (1 + texts_with))
    return np.where(texts_with, idf, 0).astype(np.float32)


def weigh(counts: csr_array, term_weights: Floats) -> csr_array:
    """(1 + log count) x the term's weight, in rows of length 1."""
    rows = counts.copy()
    rows.data = (1 + np.log(rows.data)) * term_weights[rows.indices]
    lengths = np.sqrt((rows * rows).sum(axis=1))
    rows.data /= np.repeat(np.where(lengths, lengths, 1), np.diff(rows.indptr))
    return rows
