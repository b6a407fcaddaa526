"""Our tokeniser and vocabulary as stock TensorFlow operations, so that they run wherever it does.

TensorFlow cannot normalise Unicode, and lower-cases by rules of its own. So what Python does to
each character is written into tables. Words are compared decomposed (NFKD), which needs no
composing: two words are equal in that form exactly when they are equal in ours (NFKC).
"""

import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any
from unicodedata import combining, normalize

import tensorflow as tf

from hpo.models.corpus.texts import FIRST_WORD, PADDING, UNKNOWN
from hpo.models.corpus.tokens import INVISIBLE, character_kind

_decomposed = partial(normalize, "NFKD")


def text_encoder(words: Sequence[str], sequence_length: int) -> Any:
    """A module whose `encode` takes a vector of UTF-8 strings, and gives padded word ids."""
    kinds = _kinds_of_letters()
    module = tf.Module()
    module.folded = _table({each: _fold(each) for each in kinds} | _invisible(), default=" ")
    module.classes = _table({ord(each): combining(each) for each in kinds if combining(each)}, 0)
    module.ids = _table({_decomposed(w): n for n, w in enumerate(words, FIRST_WORD)}, UNKNOWN)
    rewrites = [*_sigma_rewrites(kinds), *_word_rewrites(kinds)]

    def encode(texts: Any) -> Any:
        characters = tf.strings.unicode_split(texts, "UTF-8")
        folded = tf.ragged.map_flat_values(module.folded.lookup, characters)
        texts = _order_marks(" " + tf.strings.reduce_join(folded, axis=1), module.classes)
        for pattern, replacement in rewrites:
            texts = tf.strings.regex_replace(texts, pattern, replacement)
        kept = tf.strings.split(texts)[:, :sequence_length]
        ids = tf.ragged.map_flat_values(module.ids.lookup, kept).to_tensor(PADDING)
        return tf.pad(ids, [[0, 0], [0, tf.maximum(0, 1 - tf.shape(ids)[1])]])

    signature = [tf.TensorSpec([None], tf.string, name="texts")]
    module.encode = tf.function(encode, input_signature=signature, autograph=False)
    return module


def _kinds_of_letters() -> dict[str, str]:
    """Of letters and marks, in the order of their code points."""
    kind_of = character_kind.__wrapped__  # a million answers are not worth caching
    kinds = ((each, kind_of(each)) for each in map(chr, range(sys.maxunicode + 1)))
    return {each: kind for each, kind in kinds if kind != " "}


def _invisible() -> dict[str, str]:
    return dict.fromkeys(map(chr, INVISIBLE), "")


def _fold(character: str) -> str:
    """A capital sigma stays, since its lower case depends on its neighbours."""
    return _decomposed("".join(c if c == "Σ" else c.lower() for c in _decomposed(character)))


def _sigma_rewrites(letters: Iterable[str]) -> list[tuple[str, str]]:
    """Sigma is ς after a cased letter and before none, looking past marks and modifiers."""
    candidates = sorted({*letters, "·"})  # ŀ decomposes to l and a middle dot
    cased = [each for each in candidates if (each + "Σ").lower().endswith("ς")]
    reached = {each for each in candidates if ("A" + each + "Σ").lower().endswith("ς")}
    one, skip = _ranges(cased), _ranges(sorted(reached.difference(cased)))
    return [(f"([{one}][{skip}]*)Σ([{skip}]*(?:$|[^{one}{skip}]))", r"\1ς\2"), ("Σ", "σ")]


def _word_rewrites(kinds: Mapping[str, str]) -> list[tuple[str, str]]:
    """Leaves the words, with spaces between them."""
    unspaced, marks = (_ranges(c for c in kinds if kinds[c] == kind) for kind in "CM")
    return [
        (f"[^ {_ranges(kinds)}]", " "),
        (f"([{unspaced}][{marks}]*)", r" \1 "),
        (f" [{marks}]+", " "),
    ]


def _order_marks(texts: Any, classes: Any) -> Any:
    """Sorts each letter's marks by combining class, as normalising does."""
    decoded = tf.strings.unicode_decode(texts, "UTF-8")
    codes = decoded.flat_values
    ranks = tf.cast(classes.lookup(codes), tf.int64)
    keys = 256 * tf.cumsum(tf.cast(tf.equal(ranks, 0), tf.int64)) + ranks
    places = tf.where(ranks > 0)
    order = tf.argsort(tf.gather_nd(keys, places), stable=True)
    ordered = tf.tensor_scatter_nd_update(
        codes, places, tf.gather(codes, tf.gather(places[:, 0], order))
    )
    return tf.strings.unicode_encode(decoded.with_flat_values(ordered), "UTF-8")


def _ranges(ascending: Iterable[str]) -> str:
    """The inside of a character class, as RE2 writes it."""
    runs = groupby(enumerate(map(ord, ascending)), key=lambda each: each[1] - each[0])
    codes = ([code for _, code in run] for _, run in runs)
    return "".join(rf"\x{{{run[0]:x}}}-\x{{{run[-1]:x}}}" for run in codes)


def _table(entries: Mapping[Any, Any], default: object) -> Any:
    pairs = tf.lookup.KeyValueTensorInitializer(list(entries), list(entries.values()))
    return tf.lookup.StaticHashTable(pairs, default)
