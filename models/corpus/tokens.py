"""Text to words and words to ids. Training and prediction both come through here."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import repeat

import numpy as np

from hpo.models.corpus.texts import FIRST_WORD, UNKNOWN, Texts

# Lower-cases ASCII letters and blanks the rest of ASCII; the bytes of other characters pass.
FOLD_ASCII = bytes(
    byte if byte > 127 else ord(chr(byte).lower() if chr(byte).isalpha() else " ")
    for byte in range(256)
)
INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200c\u200d\u2060"))  # soft hyphen and joiners
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "IDEOGRAPHIC")
_WORD = re.compile("CM*|L[LM]*")  # over the kinds that character_kind gives
_CHARACTERS_A_WORD = 8  # a first guess at how much text holds a given number of words


def tokenize(text: str) -> list[str]:
    """Lower-cased runs of letters with their marks; a Chinese or Japanese character is a word."""
    pieces = text.encode(errors="replace").translate(FOLD_ASCII).decode().split()
    if text.isascii():
        return pieces
    words: list[str] = []
    for piece in pieces:
        if piece.isascii():
            words.append(piece)
        else:
            words += _split_unicode(piece)
    return words


@lru_cache(maxsize=1 << 14)
def _split_unicode(piece: str) -> tuple[str, ...]:
    # Symbols go first, or NFKC would spell ™ out as letters.
    letters = "".join(" " if character_kind(c) == " " else c for c in piece.translate(INVISIBLE))
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", letters).lower())
    kinds = "".join(map(character_kind, folded))
    return tuple(folded[word.start() : word.end()] for word in _WORD.finditer(kinds))


@cache
def character_kind(character: str) -> str:
    """L for a letter, C for a Chinese or Japanese one, M for a mark, and else a space."""
    category = unicodedata.category(character)[0]
    if category == "L" and unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS):
        return "C"
    return category if category in "LM" else " "


def _first_words(text: str, count: int) -> list[str]:
    characters = _CHARACTERS_A_WORD * (count + 1)
    # One word more than needed shows that the last one kept was not cut short.
    while len(words := tokenize(text[:characters])) <= count and characters < len(text):
        characters *= 2
    return words[:count]


class Vocabulary:
    """`words[0]` has the id FIRST_WORD; any other word is UNKNOWN."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._ids = {word: index for index, word in enumerate(self.words, FIRST_WORD)}

    def encode(self, texts: Sequence[str], max_length: int | None = None) -> Texts:
        ids: list[int] = []
        lengths = np.empty(len(texts), np.int64)
        for index, text in enumerate(texts):
            words = tokenize(text) if max_length is None else _first_words(text, max_length)
            ids += map(self._ids.get, words, repeat(UNKNOWN))
            lengths[index] = len(words)
        return Texts(np.array(ids, np.int32), np.cumsum(lengths) - lengths, lengths)
