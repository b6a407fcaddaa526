"""What the linear models share: a cap on memory, and probabilities that mean what they say."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.special import softmax

from hpo.errors import InputError
from hpo.models.corpus.texts import FIRST_WORD, Indices, Texts
from hpo.models.fitted import Fitted, log_loss
from hpo.models.linear.bags import count_terms, inverse_frequencies, weigh
from hpo.models.model import Evidence, Floats, Start
from hpo.models.ranking import in_slices
from hpo.models.task import Examples, Passages

# Peak bytes for each distinct term of each text: our counts and rows, and liblinear's copies.
_BYTES_AN_ENTRY = 48
_BYTES_A_TEXT = 100
_TEXTS_MEASURED = 2000
_TEXTS_COUNTED_TOGETHER = 512
# The temperature is fitted on a fifth of this many texts, by a model of the rest.
_CALIBRATION_TEXTS = 5000
_LEAST_CALIBRATION_TEXTS = 50
_TEMPERATURES = np.geomspace(1 / 16, 4, 25)
_USUAL_TEMPERATURE = 0.2


class LinearModel(Fitted):
    """Scores are `rows @ weights + biases`. Every config has `memory_gb`."""

    bytes_a_weight: ClassVar[int] = 4  # at the peak of the fit

    @abstractmethod
    def fit_rows(self, rows: csr_array, targets: Indices, seed: int) -> Iterator[float]:
        """Fills `weights` and `biases`, which hold zeros. Some labels may have no row."""

    @property
    def columns(self) -> int:
        """How many scores a text gets."""
        return len(self.labels)

    def term_ids(self, texts: Passages) -> Texts:
        return texts.cut(self.config["sequence_length"])

    def choose_terms(self, texts: Passages) -> int:
        """How many terms there are."""
        return len(self.task.words)

    def term_weights(self, counts: csr_array, targets: Indices) -> Floats:
        return inverse_frequencies(counts)

    def normalise(self, scores: Floats) -> Floats:
        """From scores over their temperature to each label's probability."""
        probabilities: Floats = softmax(scores, axis=1)
        return probabilities

    def fit(self, examples: Examples, start: Start) -> Iterator[float]:
        order = np.random.default_rng(start.seed).permutation(len(examples.targets))
        terms, texts = self._within_memory(examples.texts.take(order), start)
        counts, targets = self._counts(texts, terms), examples.targets[order]
        some = min(len(texts), _CALIBRATION_TEXTS)
        first_share = some / (some + len(texts))
        temperature = _USUAL_TEMPERATURE
        if some >= _LEAST_CALIBRATION_TEXTS:
            fitted = some - some // 5
            for share in self._fit_counts(counts[:fitted], targets[:fitted], start.seed):
                yield first_share * share
            is_seen = np.isin(targets[fitted:some], targets[:fitted])
            if len(held_out := np.arange(fitted, some)[is_seen]):
                temperature = self._best_temperature(counts[held_out], targets[held_out])
        for share in self._fit_counts(counts, targets[: len(texts)], start.seed):
            yield first_share + (1 - first_share) * share
        self.arrays["weights"] /= temperature
        self.arrays["biases"] /= temperature

    def probabilities(self, texts: Passages) -> Floats:
        return self.normalise(self._scores(self._counts(texts)))

    def explain_texts(self, texts: Passages, labels: Indices) -> list[list[Evidence]]:
        """A word's weight is what it adds to the label's logit, over the mean label's."""
        weights, rows = self.arrays["weights"], weigh(self._counts(texts), self.arrays["terms"])
        explained = []
        for text, ids in enumerate(self.term_ids(texts).padded(len(weights)) - FIRST_WORD):
            row, firsts = rows[[text]], dict(zip(*np.unique(ids, return_index=True), strict=True))
            own = weights[row.indices]
            gains = row.data * (own[:, labels[text]] - own.mean(axis=1))
            places = [int(firsts[term]) for term in row.indices]
            spans = [(at, at + 1, gain) for at, gain in zip(places, gains.tolist(), strict=True)]
            explained.append([Evidence(self.labels[labels[text]], "phrases", spans)])
        return explained

    def _counts(self, texts: Passages, terms: int | None = None) -> csr_array:
        terms = terms or len(self.arrays["terms"])
        slices = in_slices(len(texts), _TEXTS_COUNTED_TOGETHER)
        parts = [count_terms(self.term_ids(texts.take(some)), terms) for some in slices]
        return vstack(parts, format="csr")

    def _scores(self, counts: csr_array) -> Floats:
        rows = weigh(counts, self.arrays["terms"])
        scores: Floats = rows @ self.arrays["weights"] + self.arrays["biases"]
        return scores

    def _fit_counts(self, counts: csr_array, targets: Indices, seed: int) -> Iterator[float]:
        self.arrays |= {
            "terms": self.term_weights(counts, targets),
            "weights": np.zeros((counts.shape[1], self.columns), np.float32),
            "biases": np.zeros(self.columns, np.float32),
        }
        return self.fit_rows(weigh(counts, self.arrays["terms"]), targets, seed)

    def _best_temperature(self, counts: csr_array, targets: Indices) -> float:
        scores = self._scores(counts)
        losses = [log_loss(self.normalise(scores / each), targets) for each in _TEMPERATURES]
        return float(_TEMPERATURES[np.argmin(losses)])

    def _within_memory(self, shuffled: Passages, start: Start) -> tuple[int, Passages]:
        """The weights get up to half of `memory_gb`, and the texts the rest."""
        limit = self.config["memory_gb"] * 1e9
        bytes_a_term = self.columns * self.bytes_a_weight
        every_term = self.choose_terms(shuffled)
        terms = min(every_term, max(1, int(limit / 2 / bytes_a_term)))
        measured = shuffled.take(np.arange(min(len(shuffled), _TEXTS_MEASURED)))
        entries = self._counts(measured, terms).nnz / len(measured)
        room = int((limit - terms * bytes_a_term) / (entries * _BYTES_AN_ENTRY + _BYTES_A_TEXT))
        count = min(len(shuffled), room)
        if count < 1:
            raise InputError(f"memory_gb = {limit / 1e9:g} leaves no room for the model. Raise it.")
        if terms < every_term or count < len(shuffled):
            start.warn(
                f"To stay within memory_gb = {limit / 1e9:g}, the linear model learns from "
                f"{count:,} of {len(shuffled):,} documents and {terms:,} of {every_term:,} words."
            )
        return terms, shuffled.take(np.arange(count))
