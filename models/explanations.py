"""What in a text led to its label, as stretches of the text as it was written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.tokens import tokenize
from hpo.models.model import Evidence


@dataclass(frozen=True)
class Span:
    text: str
    start: int  # in characters
    end: int
    weight: float  # a share of the attention, or what a phrase adds to the label's logit


@dataclass(frozen=True)
class Reason:
    node: str  # the first label, or one of its ancestors
    level: str
    kind: Literal["attention", "phrases"]
    spans: list[Span]  # strongest first


@dataclass(frozen=True)
class Explanation:
    labels: list[str]  # best first
    probabilities: list[float]
    reasons: list[Reason]  # for the first label, from the top level down
    characters_read: int  # a model stops after `sequence_length` words


def locate_evidence(
    text: str, evidence: list[Evidence], scheme: LabelScheme, sequence_length: int
) -> tuple[list[Reason], int]:
    """The evidence by character instead of by word, and how many characters were read."""
    words = list(islice(_word_places(text), sequence_length + 1))
    reasons = []
    for each in evidence:
        places = [
            (words[a][0], words[b - 1][1], w) for a, b, w in each.spans if a < b <= len(words)
        ]
        places.sort(key=lambda place: -place[2])
        spans = [Span(text[start:end], start, end, weight) for start, end, weight in places]
        level = scheme.level_name(len(scheme.path(each.node)) - 1)
        reasons.append(Reason(each.node, level, each.kind, spans))
    return reasons, words[-2][1] if len(words) > sequence_length else len(text)


def _word_places(text: str) -> Iterator[tuple[int, int]]:
    """Where each of `tokenize(text)` starts and ends."""
    for piece in re.finditer(r"\S+", text):
        lowered, position = piece[0].lower(), 0
        for word in tokenize(piece[0]):
            found = lowered.find(word, position) if len(lowered) == len(piece[0]) else -1
            if found < 0:  # the tokeniser respelled it, as it does a ligature
                yield piece.start() + position, piece.end()
            else:
                position = found + len(word)
                yield piece.start() + found, piece.start() + position
