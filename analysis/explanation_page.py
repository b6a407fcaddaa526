"""Explained predictions as one self-contained HTML page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from hpo.analysis.pages import render_page

WORDS_IN_HEAT_MAP = 10
PHRASES_LISTED = 8
PHRASES_SHADED = 20
SHADES = 8


def render_explanations(
    name: str, documents: Sequence[Mapping[str, Any]], total: int, titles: Mapping[str, str]
) -> str:
    """`documents` are the first of `total`: explanations as dicts, with an `id` and a `text`."""
    return render_page(
        "explanations.html",
        name=name,
        documents=list(map(_lay_out, documents)),
        total=total,
        titles=titles,
    )


def _lay_out(document: Mapping[str, Any]) -> dict[str, Any]:
    text = document["text"][: document["characters_read"]]
    attention = [reason for reason in document["reasons"] if reason["kind"] == "attention"]
    phrases = [
        span
        for reason in document["reasons"]
        for span in reason["spans"][:PHRASES_SHADED]
        if reason["kind"] == "phrases" and span["weight"] > 0
    ]
    spans = phrases + [span for reason in attention for span in reason["spans"]]
    return {
        **document,
        "is_cut": len(text) < len(document["text"]),
        "pieces": _shade(text, spans),
        "phrases": phrases[:PHRASES_LISTED],
        "heat_map": _heat_map(attention),
    }


def _shade(text: str, spans: Sequence[Mapping[str, Any]]) -> list[tuple[str, float]]:
    """The text in pieces, each with its weight from 0 to 1. Overlapping spans add up."""
    weights = np.zeros(len(text))
    for span in spans:
        weights[span["start"] : span["end"]] += span["weight"]
    shades = np.round(weights / (weights.max(initial=0) or 1) * SHADES) / SHADES
    runs = groupby(zip(text, shades.tolist(), strict=True), key=lambda pair: pair[1])
    return [("".join(character for character, _ in run), shade) for shade, run in runs]


def _heat_map(levels: Sequence[Mapping[str, Any]]) -> list[tuple[str, list[float]]]:
    """The most attended words, with each level's attention summed over their occurrences."""
    shares: dict[str, list[float]] = defaultdict(lambda: [0.0] * len(levels))
    for depth, level in enumerate(levels):
        for span in level["spans"]:
            shares[span["text"].lower()][depth] += span["weight"]
    return sorted(shares.items(), key=lambda item: -max(item[1]))[:WORDS_IN_HEAT_MAP]
