"""Scores of ranked guesses against true labels. Each is a fraction, and higher is better."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from hpo.errors import InputError, suggest
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.source import PATENT_LEVELS

Labels = Sequence[Sequence[str]]  # for each document: guesses best first, or truths main first
Marks = NDArray[np.float64]  # one for each document that a metric counts

_TOP_K = re.compile(r"top_([1-9][0-9]{0,5})_accuracy")
_NUMBERED_LEVEL = re.compile(r"level_([1-9][0-9]?)_accuracy(?:_given_parent)?")
_GIVEN_PARENT = "_given_parent"


class Marking:
    """Marks each document. What several metrics share is worked out once."""

    def __init__(self, guesses: Labels, truths: Labels, scheme: LabelScheme) -> None:
        self.scheme = scheme
        self.path = cache(scheme.path)
        self._documents = list(zip(guesses, truths, strict=True))

    def score(self, name: str) -> float:
        if name == "macro_f1":
            return self._macro_f1()
        marks = self.marks(name)
        return float(marks.mean()) if len(marks) else 0.0

    def marks(self, name: str) -> Marks:
        """What a metric is the mean of. Macro F1, a mean over labels, has none."""
        if name in _MEANS:
            return _MEANS[name](self)
        if _TOP_K.fullmatch(name):
            return self.hits(guesses_needed(name))
        depth = _depth_named(name, self.scheme)
        counted = self.true_depths > depth
        if not counted.any():
            raise InputError(f"{name} needs labels of {depth + 1} levels, and none is so deep.")
        if name.endswith(_GIVEN_PARENT):
            counted &= self.right_depths >= depth
        return (self.right_depths[counted] > depth).astype(np.float64)

    def hits(self, guesses: int, truths: int | None = 1) -> Marks:
        """Whether one of the first `guesses` is among the first `truths` labels."""
        found = [not set(g[:guesses]).isdisjoint(t[:truths]) for g, t in self._documents]
        return np.array(found, np.float64)

    @cached_property
    def paths(self) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
        """Each document's main label and first guess, from the top level down."""
        return [(self.path(t[0]), self.path(g[0]) if g else ()) for g, t in self._documents]

    @cached_property
    def true_depths(self) -> NDArray[np.int64]:
        return np.array([len(true) for true, _ in self.paths], np.int64)

    @cached_property
    def right_depths(self) -> NDArray[np.int64]:
        """For how many levels the first guess follows the main label."""
        return np.array([shared_depth(*pair) for pair in self.paths], np.int64)

    @cached_property
    def lca(self) -> Marks:
        """(documents, 3): precision, recall and F1. No guess at all scores zero."""
        measure = cache(self._lca_of)
        rows = [measure(g[0], *t) if g else (0, 0, 0) for g, t in self._documents]
        return np.array(rows, np.float64).reshape(-1, 3)

    def _lca_of(self, guess: str, *truths: str) -> tuple[float, float, float]:
        guess_path = (None, *self.path(guess))  # None is the root
        guessed: set[str | None] = set()
        true: set[str | None] = set()
        for truth in truths:
            true_path = (None, *self.path(truth))
            ancestor = shared_depth(guess_path, true_path) - 1
            guessed.update(guess_path[ancestor:])
            true.update(true_path[ancestor:])
        shared = len(guessed & true)
        return shared / len(guessed), shared / len(true), 2 * shared / (len(guessed) + len(true))

    def _macro_f1(self) -> float:
        """Over the labels that are some document's main label or first guess."""
        mentions = Counter(label for g, t in self._documents for label in (t[0], *g[:1]))
        right = Counter(t[0] for g, t in self._documents if t[0] in g[:1])
        return sum(2 * count / mentions[label] for label, count in right.items()) / len(mentions)


_MEANS: dict[str, Callable[[Marking], Marks]] = {
    "accuracy": lambda marking: marking.hits(1),
    "three_guesses": lambda marking: marking.hits(3),
    "all_categories": lambda marking: marking.hits(1, truths=None),
    "all_categories_top3": lambda marking: marking.hits(1, truths=3),
    "lca_precision": lambda marking: marking.lca[:, 0],
    "lca_recall": lambda marking: marking.lca[:, 1],
    "lca_f1": lambda marking: marking.lca[:, 2],
}
HEADLINES = tuple(_MEANS)


def score(name: str, guesses: Labels, truths: Labels, scheme: LabelScheme) -> float:
    return Marking(guesses, truths, scheme).score(name)


def check_metric(name: str, scheme: LabelScheme) -> None:
    if name not in (*HEADLINES, "macro_f1") and not _TOP_K.fullmatch(name):
        _depth_named(name, scheme)


def guesses_needed(name: str) -> int:
    """How many of each document's guesses the metric looks at."""
    if top := _TOP_K.fullmatch(name):
        return int(top[1])
    return 3 if name == "three_guesses" else 1


def level_metrics(scheme: LabelScheme, depth: int) -> tuple[str, ...]:
    """The names of a level's accuracy and, below the top, of that given the level above."""
    name = re.sub(r"\W+", "_", scheme.level_name(depth).lower()) + "_accuracy"
    return (name, name + _GIVEN_PARENT) if depth else (name,)


def shared_depth(one: Sequence[str | None], other: Sequence[str | None]) -> int:
    return sum(takewhile(bool, (a == b for a, b in zip(one, other, strict=False))))


def _depth_named(name: str, scheme: LabelScheme) -> int:
    if scheme.kind == "patent":
        levels = PATENT_LEVELS.index(scheme.level) + 1
    elif scheme.kind == "flat" or scheme.level_names:
        levels = len(scheme.level_names) or 1
    else:  # paths are as deep as they are written
        numbered = _NUMBERED_LEVEL.fullmatch(name)
        levels = max(3, int(numbered[1]) if numbered else 0)
    depths = {each: depth for depth in range(levels) for each in level_metrics(scheme, depth)}
    if name not in depths:
        known = [*HEADLINES, "macro_f1", "top_5_accuracy", *depths]
        raise InputError(f"{name!r} is not a metric for these labels. {suggest(name, known)}")
    return depths[name]
