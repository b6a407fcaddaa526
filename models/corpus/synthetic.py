"""A seeded synthetic corpus of invented patents, for the demo and for tests.

Hyperparameters are meant to matter on it. Siblings share topic words, and differ in the order of
word pairs, which only a filter wider than one word sees. Both grow denser late in a text, which a
short `sequence_length` cuts off. Some labels are wrong, which punishes overfitting.
"""

import json
from datetime import date, timedelta
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hpo.models.corpus.texts import Indices

CLASSES = ("A01", "A61", "B60", "B65", "C07", "G01", "G06", "H04")
SIBLINGS = "BCD"
SUBCLASSES = tuple(f"{name}{letter}" for name in CLASSES for letter in SIBLINGS)

BACKGROUND_WORDS = 2000
TOPIC_WORDS = 10  # of each class, and of each subclass
CLASS_WORD_RATE = 0.05
SUBCLASS_WORD_RATE = 0.045
STRAY_WORD_RATE = 0.025  # topic words of any class
SIBLING_WORD_SHARE = 0.35
PAIRS_A_TEXT = 1.5
LABEL_NOISE = 0.04
SECOND_LABEL_SHARE = 0.3
TITLE_WORDS = 6
FIRST_DAY = date(2010, 1, 1)


def write_synthetic_corpus(
    folder: str | Path, *, train: int = 6000, test: int = 1000, seed: int = 0
) -> None:
    """Writes `train.jsonl` and `test.jsonl`."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    language = _Language(np.random.default_rng(seed))
    for name, count in (("train", train), ("test", test)):
        with (folder / f"{name}.jsonl").open("w", encoding="utf-8") as file:
            for number in range(1, count + 1):
                row = {"id": f"synthetic-{name}-{number}", **language.invent_patent()}
                file.write(json.dumps(row) + "\n")


class _Language:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        syllables = ["".join(letters) for letters in product("bdfgklmnprstvz", "aeiou")]
        drawn = rng.choice(syllables, (4 * BACKGROUND_WORDS, 3)).tolist()
        spellings = ("".join(parts[: 2 + rank % 2]) for rank, parts in enumerate(drawn))
        self._words = list(dict.fromkeys(spellings))

        # Word numbers: the background, then class topics, subclass topics and the pairs' words.
        self._class_topics = BACKGROUND_WORDS
        self._subclass_topics = self._class_topics + len(CLASSES) * TOPIC_WORDS
        self._pair_words = self._subclass_topics + len(SUBCLASSES) * TOPIC_WORDS
        self._background = _cumulative(1 / np.arange(2, BACKGROUND_WORDS + 2))
        self._popularity = _cumulative(1 / (3 + rng.permutation(len(SUBCLASSES))))

    def invent_patent(self) -> dict[str, Any]:
        rng = self._rng
        subclass = int(self._popularity.searchsorted(rng.random()))
        words = [self._words[word] for word in self._text(subclass).tolist()]
        labels = [rng.integers(len(SUBCLASSES)) if rng.random() < LABEL_NOISE else subclass]
        if rng.random() < SECOND_LABEL_SHARE:
            labels.append(subclass - subclass % len(SIBLINGS) + rng.integers(len(SIBLINGS)))
        codes = (
            f"{SUBCLASSES[label]} {1 + 2 * rng.integers(3)}/{2 * rng.integers(4):02}"
            for label in labels
        )
        return {
            "title": " ".join(words[:TITLE_WORDS]).capitalize(),
            "abstract": " ".join(words[TITLE_WORDS:]).capitalize() + ".",
            "labels": list(dict.fromkeys(codes)),
            "date": (FIRST_DAY + timedelta(days=int(rng.integers(3650)))).isoformat(),
        }

    def _text(self, subclass: int) -> Indices:
        rng = self._rng
        family, sibling = divmod(subclass, len(SIBLINGS))
        length = int(rng.integers(45, 76))
        source, background, topic, borrowed, lender, stray = rng.random((6, length))
        source /= 0.4 + 1.2 * np.arange(length) / length  # topic words grow denser
        topic_word = (topic * TOPIC_WORDS).astype(np.int64)
        owner = np.where(borrowed < SIBLING_WORD_SHARE, lender * len(SIBLINGS), sibling)
        owner = family * len(SIBLINGS) + owner.astype(np.int64)
        stray *= self._pair_words - self._class_topics
        sources = np.stack(
            [
                self._class_topics + family * TOPIC_WORDS + topic_word,
                self._subclass_topics + owner * TOPIC_WORDS + topic_word,
                self._class_topics + stray.astype(np.int64),
                self._background.searchsorted(background),
            ]
        )
        rates = np.cumsum([CLASS_WORD_RATE, SUBCLASS_WORD_RATE, STRAY_WORD_RATE])
        text: Indices = sources[rates.searchsorted(source), np.arange(length)]

        # Siblings use the same four words equally often, each pairing them in its own way.
        for _ in range(rng.poisson(PAIRS_A_TEXT)):
            start, first = rng.integers(length // 3, length - 1), rng.integers(4)
            text[start] = self._pair_words + first
            text[start + 1] = self._pair_words + (first + sibling + 1) % 4
        return text


def _cumulative(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    totals = np.cumsum(weights)
    return totals / float(totals[-1])
