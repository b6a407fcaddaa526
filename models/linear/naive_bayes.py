"""Multinomial naive Bayes on sublinear TF-IDF."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from hpo.models.corpus.texts import Indices
from hpo.models.linear.base import LinearModel


class NaiveBayes(LinearModel):
    bytes_a_weight = 40  # scikit-learn holds several tables in float64

    def fit_rows(self, rows: csr_array, targets: Indices, seed: int) -> Iterator[float]:
        from sklearn.naive_bayes import MultinomialNB  # slow to import

        # It needs only each label's sum, and would make a dense table of documents x labels.
        seen, places, sizes = np.unique(targets, return_inverse=True, return_counts=True)
        members = csr_array((np.ones(len(places), np.float32), (places, np.arange(len(places)))))
        bayes = MultinomialNB(alpha=self.config["smoothing"], class_prior=sizes / sizes.sum())
        bayes.fit(members @ rows, seen)
        # Taking each word's mean away changes no probability, and lets the rest be told in float32.
        logs = bayes.feature_log_prob_
        self.arrays["weights"][:, seen] = (logs - logs.mean(axis=0)).T
        self.arrays["biases"][:] = -np.inf
        self.arrays["biases"][seen] = bayes.class_log_prior_
        yield 1.0
