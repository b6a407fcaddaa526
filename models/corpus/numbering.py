"""Numbers the words of many texts at once.

Compiled code cuts UTF-8 text at every ASCII character that is no letter. `tokenize` then sees each
distinct piece once, so it alone says what a word is, and costs nothing for the pieces that recur.
"""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, chain, count, islice
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from hpo.models.corpus.store import SECTION_END
from hpo.models.corpus.texts import Indices
from hpo.models.corpus.tokens import FOLD_ASCII, tokenize

MOST_PIECES = 1 << 21  # then all are forgotten: in Chinese, hardly any recurs

# The kernels count in unsigned numbers, which spares each index a test for being negative.
Wide = NDArray[np.uint64]
Numbers = NDArray[np.uint32]
Bytes = NDArray[np.uint8]

_FOLD = np.frombuffer(FOLD_ASCII.replace(b" ", b"\0").replace(SECTION_END, b"\0"), np.uint8)
_FIRST_BYTES = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
_AT_ONCE = 1024
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_ZERO, _ONE, _EIGHT, _HALF = map(np.uint64, (0, 1, 8, 32))


class Encoded(NamedTuple):
    raw: bytes  # the sections in UTF-8, each closed by SECTION_END
    ends: Indices  # by text


class Numbered(NamedTuple):
    words: Numbers
    ends: Indices  # by text
    hashes: Wide  # equal for texts of the same words in the same order, in any corpus


def encode(texts: Sequence[Sequence[str]]) -> Encoded:
    """Each text is its sections, of which it has at least one."""
    try:
        sections = list(map(str.encode, chain.from_iterable(texts)))
    except UnicodeEncodeError:  # JSON allows half a surrogate pair
        sections = [each.encode(errors="replace") for each in chain.from_iterable(texts)]
    ends = np.cumsum(np.fromiter(map(len, sections), np.int64, len(sections)) + 1)
    last_sections = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts))) - 1
    return Encoded(SECTION_END.join([*sections, b""]), ends[last_sections])


def join(parts: Sequence[Encoded]) -> Encoded:
    starts = accumulate((len(part.raw) for part in parts), initial=0)
    ends = [start + part.ends for start, part in zip(starts, parts, strict=False)]
    return Encoded(b"".join(part.raw for part in parts), np.concatenate(ends))


class WordNumbers:
    """Words are numbered as they appear."""

    def __init__(self) -> None:
        self.numbers: defaultdict[str, int] = defaultdict(count().__next__)
        self.counts = array("q")
        self._word_hashes = array("Q")
        self._forget_pieces(MOST_PIECES)

    def _forget_pieces(self, room: int) -> None:
        self._slots = np.zeros(1 << (2 * room - 1).bit_length(), np.uint32)  # 0 is no piece
        self._keys = np.zeros((room, 2), np.uint64)
        self._piece_words = array("I")
        self._piece_ends = array("I", [0])  # in `_piece_words`

    def number(self, texts: Encoded) -> Numbered:
        raw = np.frombuffer(texts.raw, np.uint8)
        folded = np.zeros(len(raw) + 16, np.uint8)
        edges = _find_edges(raw, _FOLD, folded)
        if len(self._piece_ends) + len(edges) // 2 > len(self._keys):
            self._forget_pieces(max(MOST_PIECES, len(edges) // 2 + 1))
        octets: Wide = np.ndarray(len(folded) - 7, "<u8", folded, strides=1)  # from every byte on
        pieces, new = _number_pieces(
            folded, octets, edges, self._slots, self._keys, len(self._piece_ends)
        )
        self._learn(new.tobytes().decode().split("\0")[:-1])
        piece_ends = np.searchsorted(edges, texts.ends.astype(np.uint32)) // 2
        tables = (self._piece_ends, self._piece_words, self._word_hashes, self.counts)
        words, ends, hashes = _spell_out(pieces, piece_ends, *map(np.asarray, tables))
        for wordless in np.flatnonzero(np.diff(ends, prepend=0) == 0):
            start = texts.ends[wordless - 1] if wordless else 0
            hashes[wordless] = xxh3_64_intdigest(texts.raw[start : texts.ends[wordless]])
        return Numbered(words, ends, hashes)

    def _learn(self, pieces: list[str]) -> None:
        for piece in pieces:
            if piece.isascii():
                self._piece_words.append(self.numbers[piece])
            else:
                self._piece_words.extend(map(self.numbers.__getitem__, tokenize(piece)))
            self._piece_ends.append(len(self._piece_words))
        new = list(islice(reversed(self.numbers), len(self.numbers) - len(self.counts)))
        self.counts.extend([0] * len(new))
        self._word_hashes.extend(map(xxh3_64_intdigest, map(str.encode, reversed(new))))


@numba.njit(nogil=True, cache=True)
def _find_edges(raw: Bytes, fold: Bytes, folded: Bytes) -> Numbers:
    """Each piece's start and end. With no branch, since no processor can foresee a word's end."""
    edges = np.empty(len(raw) + 1, np.uint32)
    found = was_inside = _ZERO
    for at in range(len(raw)):
        folded[at] = byte = fold[raw[at]]
        is_inside = np.uint64(byte != 0)
        edges[found] = at
        found += is_inside ^ was_inside
        was_inside = is_inside
    return edges[:found]


@numba.njit(nogil=True, cache=True)
def _number_pieces(
    folded: Bytes, octets: Wide, edges: Numbers, slots: Numbers, keys: Wide, next_number: int
) -> tuple[Numbers, Bytes]:
    """Each piece's number, and the new pieces, each closed by a zero.

    Many are looked up before any is compared, so that their waits for memory overlap.
    """
    pieces = np.empty(len(edges) // 2, np.uint32)
    new, added = np.empty_like(folded), _ZERO
    mask = np.uint64(len(slots) - 1)
    sought = np.empty((_AT_ONCE, 3), np.uint64)  # a key, and its slot
    missed = np.empty(_AT_ONCE, np.uint32)
    for begin in range(0, len(pieces), _AT_ONCE):
        some, bounds = pieces[begin : begin + _AT_ONCE], edges[2 * begin :].reshape(-1, 2)
        for index in range(len(some)):
            first, second = _key(octets, np.uint64(bounds[index, 0]), np.uint64(bounds[index, 1]))
            mixed = (first ^ (second * _MIXER)) * _MIXER
            slot = (((mixed ^ (mixed >> _HALF)) * _MIXER) >> _HALF) & mask
            sought[index, 0], sought[index, 1], sought[index, 2] = first, second, slot
        for index in range(len(some)):
            some[index] = slots[sought[index, 2]]
        misses = _ZERO
        for index, piece in enumerate(some):
            missed[misses] = index
            misses += np.uint64(_differs(keys, piece, sought[index, 0], sought[index, 1]))
        for miss in missed[:misses]:
            first, second, slot = sought[miss, 0], sought[miss, 1], sought[miss, 2]
            while slots[slot] and _differs(keys, slots[slot], first, second):
                slot = (slot + _ONE) & mask
            if not slots[slot]:
                slots[slot], keys[next_number, 0], keys[next_number, 1] = next_number, first, second
                next_number += 1
                for byte in folded[bounds[miss, 0] : bounds[miss, 1] + _ONE]:
                    new[added] = byte
                    added += _ONE
            some[miss] = slots[slot]
    return pieces, new[:added]


@numba.njit(inline="always")
def _key(octets: Wide, start: np.uint64, end: np.uint64) -> tuple[np.uint64, np.uint64]:
    """A piece's first 16 bytes, with a hash of any others mixed in."""
    middle = min(end, start + _EIGHT)
    first = octets[start] & _FIRST_BYTES[middle - start]
    second = octets[middle] & _FIRST_BYTES[min(end - middle, _EIGHT)]
    at = middle + _EIGHT
    while at < end:
        second *= _MIXER
        second ^= (second >> _HALF) ^ (octets[at] & _FIRST_BYTES[min(end - at, _EIGHT)])
        at += _EIGHT
    return first, second


@numba.njit(inline="always")
def _differs(keys: Wide, piece: np.uint32, first: np.uint64, second: np.uint64) -> bool:
    return bool((keys[piece, 0] ^ first) | (keys[piece, 1] ^ second))


@numba.njit(nogil=True, cache=True)
def _spell_out(
    pieces: Numbers,
    text_ends: Indices,
    piece_ends: Numbers,
    piece_words: Numbers,
    word_hashes: Wide,
    counts: Indices,
) -> tuple[Numbers, Indices, Wide]:
    """The pieces' words, where each text's words end, and each text's hash. Adds to `counts`."""
    total = _ZERO
    for piece in pieces:
        total += np.uint64(piece_ends[piece] - piece_ends[piece - _ONE])
    words = np.empty(total, np.uint32)
    word_ends = np.empty_like(text_ends)
    hashes = np.empty(len(text_ends), np.uint64)
    start, found = 0, _ZERO
    for text, end in enumerate(text_ends):
        mixed = _ZERO
        for piece in pieces[start:end]:
            at = np.uint64(piece_ends[piece - _ONE])
            while at < piece_ends[piece]:
                words[found] = word = piece_words[at]
                counts[word] += 1
                mixed = (mixed ^ (mixed >> _HALF) ^ word_hashes[word]) * _MIXER
                found, at = found + _ONE, at + _ONE
        word_ends[text], hashes[text], start = found, mixed, end
    return words, word_ends, hashes
