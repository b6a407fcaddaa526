import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpo.models.corpus.texts import FIRST_WORD, UNKNOWN
from hpo.models.corpus.tokens import Vocabulary, tokenize

seeded = settings(derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A 3-way Valve_x", "a way valve x"),
        ("Größe—ÉTÉ Teflon™ ﬁlter co\u00adop", "größe été teflon filter coop"),
        ("LED照明がある。", "led 照 明 が あ る"),
        ("हिन्दी भाषा 한국어", "हिन्दी भाषा 한국어"),
        ("\u0301 ❤\ufe0f \ud800", ""),
    ],
)
def test_examples(text, words):
    assert tokenize(text) == words.split()


@seeded
@given(st.text(st.characters(codec="ascii")))
def test_ascii_words_are_runs_of_letters(text):
    assert tokenize(text) == re.findall("[a-z]+", text.lower())


@seeded
@given(st.text() | st.text("aIJÉİǰがｶﾞ한≠ \u0301\u030c\u0323"))
def test_composed_and_decomposed_text_agree(text):
    composed, decomposed = (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    assert tokenize(composed) == tokenize(decomposed)


@seeded
@given(st.lists(st.text("ab é.照", max_size=200), max_size=4), st.none() | st.integers(0, 6))
def test_encoding_is_a_lookup_of_the_first_words(texts, max_length):
    words = ["a", "照", "ab"]
    encoded = Vocabulary(words).encode(texts, max_length)
    for text, start, length in zip(texts, encoded.starts, encoded.lengths, strict=True):
        expected = [FIRST_WORD + words.index(w) if w in words else UNKNOWN for w in tokenize(text)]
        assert encoded.tokens[start : start + length].tolist() == expected[:max_length]
