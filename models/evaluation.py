"""How well a model's guesses match labelled documents, and where they go wrong."""

import logging
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import tee
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

from hpo.errors import InputError, suggest
from hpo.models.corpus.columns import column_key
from hpo.models.corpus.documents import Document, Documents
from hpo.models.corpus.source import Source
from hpo.models.metrics import HEADLINES, Marking, Marks, level_metrics, shared_depth

if TYPE_CHECKING:
    from hpo.models.classifier import Classifier

log = logging.getLogger("hpo")

MOST_GUESSES = 10
CONFUSED_PAIRS = 10
EXAMPLES = 3  # of each kind of error
EXCERPT_CHARACTERS = 240


class Evaluation:
    def __init__(
        self,
        documents: Documents,
        guessed: Iterable[tuple[Document, Sequence[str]]],
        titles: Mapping[str, str] | None = None,
    ) -> None:
        """`guessed` pairs each of `documents` with its guesses. Only a few texts are kept."""
        self.scheme = documents.scheme
        self.titles = dict(titles or {})
        self.guesses: list[Sequence[str]] = []
        self.truths: list[Sequence[str]] = []
        self._examples: dict[int, list[dict[str, Any]]] = defaultdict(list)
        for document, guesses in guessed:
            self.guesses.append(guesses)
            self.truths.append(document.labels)
            if document.labels[0] not in guesses[:1]:
                self._note_error(document, guesses)
        self.skipped = dict(documents.skipped)
        account_for_rows(documents, len(self.truths))
        self._marking = Marking(self.guesses, self.truths, self.scheme)
        depths = range(self._marking.true_depths.max())
        self.levels = [self.scheme.level_name(depth) for depth in depths]

    def headline(self) -> str:
        low, high = wilson_interval(self._marking.marks("accuracy"))
        count = len(self.truths)
        return (
            f"accuracy {self._marking.score('accuracy'):.1%} (95% interval {low:.1%} to "
            f"{high:.1%}) on {count:,} document{'' if count == 1 else 's'}"
        )

    def to_dict(self, confusion_level: str | None = None) -> dict[str, Any]:
        """Every figure, with the confusion matrix of one level: the top one by default."""
        marking = self._marking
        guesses = min(MOST_GUESSES, max(map(len, self.guesses)))
        top_k = [f"top_{k}_accuracy" for k in range(1, guesses + 1)]
        levels = [
            {"name": name, "metrics": list(level_metrics(self.scheme, depth))}
            for depth, name in enumerate(self.levels)
        ]
        by_level = [name for level in levels for name in level["metrics"]]
        return {
            "documents": len(self.truths),
            **{name: marking.score(name) for name in (*HEADLINES, "macro_f1", *top_k, *by_level)},
            "intervals": {name: list(wilson_interval(marking.marks(name))) for name in HEADLINES},
            "skipped": self.skipped,
            "guesses": guesses,
            "levels": levels,
            "errors": self._errors(),
            "confused_pairs": self._confused_pairs(),
            "confusion": self.confusion(confusion_level or self.levels[0]),
        }

    def confusion(self, level: str) -> dict[str, Any]:
        """The cells that are not zero, largest first. A shallower guess stays as it is."""
        level = next((each for each in self.levels if column_key(each) == column_key(level)), level)
        if level not in self.levels:
            raise InputError(f"These labels have no level {level!r}. {suggest(level, self.levels)}")
        depth = self.levels.index(level)
        cells = Counter(
            (true[depth], guess[: depth + 1][-1] if guess else None)
            for true, guess in self._marking.paths
            if len(true) > depth
        )
        return {"level": level, "cells": _as_cells(cells.most_common())}

    def _confused_pairs(self) -> list[dict[str, Any]]:
        pairs = Counter(
            (true[-1], guess[-1]) for true, guess in self._marking.paths if guess and guess != true
        )
        return _as_cells(pairs.most_common(CONFUSED_PAIRS))

    def _errors(self) -> list[dict[str, Any]]:
        """Wrong first guesses, by the last level at which they were right."""
        is_wrong = self._marking.marks("accuracy") == 0
        counts = Counter(self._marking.right_depths[is_wrong].tolist())
        return [
            {
                "right_down_to": self.levels[depth - 1] if depth else None,
                "documents": count,
                "share": count / counts.total(),
                "examples": self._examples[depth],
            }
            for depth, count in sorted(counts.items())
        ]

    def _note_error(self, document: Document, guesses: Sequence[str]) -> None:
        guess_path = self.scheme.path(guesses[0]) if guesses else ()
        examples = self._examples[shared_depth(guess_path, self.scheme.path(document.labels[0]))]
        if len(examples) < EXAMPLES:
            start = document.text[: 2 * EXCERPT_CHARACTERS].replace("\n", " · ")
            lines = textwrap.wrap(start, EXCERPT_CHARACTERS) or [""]
            examples.append(
                {
                    "id": document.id,
                    "text": lines[0] + (" …" if len(lines) > 1 else ""),
                    "true": document.labels[0],
                    "predicted": guesses[0] if guesses else None,
                }
            )


def evaluate_model(classifier: "Classifier", data: Source | Documents) -> Evaluation:
    documents = Documents(data, scheme=classifier.scheme) if isinstance(data, Source) else data
    to_mark, to_read = tee(documents)
    # Asking for more would widen a beam, and score other guesses than `hpo predict` gives.
    top = min(MOST_GUESSES, max(3, classifier.model.config.get("beam_width", MOST_GUESSES)))
    predictions = classifier.stream((document.text for document in to_read), top)
    guessed = zip(to_mark, (prediction.labels for prediction in predictions), strict=True)
    evaluation = Evaluation(documents, guessed, classifier.titles)
    known = set(classifier.labels)
    if unseen := [truths[0] for truths in evaluation.truths if truths[0] not in known]:
        log.warning(
            f"{len(unseen):,} of {len(evaluation.truths):,} documents have a main label that the "
            f"model does not know, such as {unseen[0]!r}. They count as wrong."
        )
    return evaluation


def account_for_rows(documents: Documents, used: int) -> None:
    files = ", ".join(documents.source.paths)
    reasons = documents.describe_skipped()
    if not used:
        raise InputError(
            f"{files} holds no document to evaluate on (rows: {reasons or 'none'}). "
            "Each needs a text and a label."
        )
    if reasons:
        log.warning(f"Skipped rows of {files}: {reasons}.")


def _as_cells(counts: Iterable[tuple[tuple[str, str | None], int]]) -> list[dict[str, Any]]:
    return [{"true": true, "predicted": guess, "documents": n} for (true, guess), n in counts]


def wilson_interval(marks: Marks) -> tuple[float, float]:
    """Wilson's 95% interval. Marks between 0 and 1 vary less, and so count as more documents."""
    mean, variance = float(marks.mean()), float(marks.var())
    count = len(marks) * (mean * (1 - mean) / variance if marks.min() < marks.max() else 1)
    pull = NormalDist().inv_cdf(0.975) ** 2 / count
    centre = (mean + pull / 2) / (1 + pull)
    reach = (pull * (mean * (1 - mean) + pull / 4)) ** 0.5 / (1 + pull)
    return max(0.0, min(mean, centre - reach)), min(1.0, max(mean, centre + reach))
