"""A linear SVM for each label against the rest, on sublinear TF-IDF."""

import warnings
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hpo.models.corpus.texts import Indices
from hpo.models.linear.base import LinearModel

_NEVER = -2.0  # the score of a label without a row: well past the margin


class LinearSvm(LinearModel):
    def fit_rows(self, rows: csr_array, targets: Indices, seed: int) -> Iterator[float]:
        rows = rows.astype(np.float64)
        # One at a time: scikit-learn's own loop cannot pause, and holds all weights in float64.
        for label in range(self.columns):
            self.fit_column(label, rows, targets == label, seed)
            yield (label + 1) / self.columns

    def fit_column(
        self, column: int, rows: csr_array, is_positive: NDArray[np.bool_], seed: int
    ) -> None:
        from sklearn.exceptions import ConvergenceWarning  # slow to import
        from sklearn.svm import LinearSVC

        if is_positive.all() or not is_positive.any():
            self.arrays["biases"][column] = 1 if is_positive.any() else _NEVER
            return
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm = LinearSVC(C=self.config["cost"], tol=0.01, dual=True, random_state=seed % 2**32)
            svm.fit(rows, is_positive)
        self.arrays["weights"][:, column] = svm.coef_[0]
        self.arrays["biases"][column] = svm.intercept_[0]
