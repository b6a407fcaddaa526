"""The hSVM of Abdelgawad et al. (2019): linear SVMs among the children of each node of the tree."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np
import snowballstemmer
from scipy.sparse import csr_array

from hpo.errors import InputError, suggest
from hpo.models.corpus.texts import Indices, Texts
from hpo.models.corpus.tokens import Vocabulary, tokenize
from hpo.models.label_paths import leaves_and_nodes
from hpo.models.linear.linear_svm import LinearSvm
from hpo.models.model import Evidence, Floats, cannot_explain
from hpo.models.ranking import in_slices
from hpo.models.task import Config, Passages, Task

_TEXTS_FOR_STEMS = 50_000


class HierarchicalSvm(LinearSvm):
    def __init__(self, config: Config, task: Task) -> None:
        super().__init__(config, task)
        language, languages = config["language"], snowballstemmer.algorithms()
        if language not in languages:
            raise InputError(f"language cannot be {language!r}. {suggest(language, languages)}")
        self._stem = lru_cache(1 << 18)(snowballstemmer.stemmer(language).stemWord)

        paths = [task.scheme.path(label) for label in task.labels]
        if task.scheme.kind == "patent":  # the first choice is among classes
            paths = [path[1:] or path for path in paths]
        paths, (_, *nodes) = leaves_and_nodes(paths)  # a column for each node but the root
        column = {node: index for index, node in enumerate(nodes)}
        pairs = [
            (column[path[: depth + 1]], label)
            for label, path in enumerate(paths)
            for depth in range(len(path))
        ]
        self._is_below = csr_array((np.ones(len(pairs), np.float32), tuple(np.array(pairs).T)))
        parents = [column.get(node[:-1], -1) for node in nodes]
        _, self._firsts, self._sizes = np.unique(parents, return_index=True, return_counts=True)

    @property
    def columns(self) -> int:
        return int(self._sizes.sum())

    def choose_terms(self, texts: Passages) -> int:
        counts: Counter[str] = Counter()
        for some in in_slices(min(len(texts), _TEXTS_FOR_STEMS), 1024):
            for text in texts.take(some).written():
                counts.update(self._stems(text))
        stems = [stem for stem, _ in counts.most_common(self.config["stems"])] or ["none"]
        self.arrays["stems"] = np.frombuffer(" ".join(stems).encode(), np.uint8)
        return len(stems)

    def term_ids(self, texts: Passages) -> Texts:
        return self._vocabulary.encode([" ".join(self._stems(text)) for text in texts.written()])

    def term_weights(self, counts: csr_array, targets: Indices) -> Floats:
        """Redundancy: how far a stem's spread over the texts is from an even one."""
        terms = counts.shape[1]
        totals = np.bincount(counts.indices, counts.data, terms)
        shares = counts.data / totals[counts.indices]
        entropies = -np.bincount(counts.indices, shares * np.log(shares), terms)
        return np.where(totals, np.log(counts.shape[0]) - entropies, 0).astype(np.float32)

    def fit_rows(self, rows: csr_array, targets: Indices, seed: int) -> Iterator[float]:
        for first, size in zip(self._firsts, self._sizes, strict=True):
            is_below = self._is_below[first : first + size].toarray() > 0  # (children, labels)
            reaching = np.flatnonzero(is_below.any(axis=0)[targets])
            own_rows = rows[reaching].astype(np.float64)
            for column, labels in enumerate(is_below, first):
                self.fit_column(column, own_rows, labels[targets[reaching]], seed)
                yield (column + 1) / self.columns

    def normalise(self, scores: Floats) -> Floats:
        """The product of the softmaxes along each label's path."""
        totals = np.logaddexp.reduceat(scores, self._firsts, axis=1).repeat(self._sizes, axis=1)
        probabilities: Floats = np.exp((scores - totals) @ self._is_below)
        return probabilities

    def explain_texts(self, texts: Passages, labels: Indices) -> list[list[Evidence]]:
        raise cannot_explain()

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.arrays["stems"].tobytes().decode().split())

    def _stems(self, text: str) -> list[str]:
        """A text's sections are its lines."""
        starts = (line[: self.config["section_characters"]] for line in text.split("\n"))
        return list(map(self._stem, tokenize("\n".join(starts))[: self.config["sequence_length"]]))
