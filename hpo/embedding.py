"""Trains word vectors on any documents, labelled or not, and writes them as word2vec text."""

import logging
import tempfile
from collections import Counter
from pathlib import Path
from typing import IO

import numpy as np

from hpo.errors import InputError
from hpo.files import replacing
from hpo.models.corpus.documents import Documents
from hpo.models.corpus.files import is_compressed
from hpo.models.corpus.source import Source
from hpo.models.corpus.texts import Texts
from hpo.models.corpus.tokens import Vocabulary, tokenize
from hpo.models.vectors.files import LARGEST_SIZE
from hpo.models.vectors.training import MOST_TRAINED_WORDS, check_method, train_vectors

log = logging.getLogger("hpo")


def export_vectors(source: Source, out: Path, method: str, size: int) -> int:
    """Returns the number of words written."""
    check_method(method)
    if not 1 <= size <= LARGEST_SIZE:
        raise InputError(f"The size {size} must be from 1 to {LARGEST_SIZE:,}.")
    if out.exists():
        raise InputError(f"{out} exists already. Remove it, or choose another name.")
    if is_compressed(out) or out.suffix.lower() in (".bin", ".zip"):
        raise InputError(f"{out} would hold plain text. End its name in .vec or .txt.")
    documents = Documents(source, labelled=False)
    counts = _count_words(documents)
    words = sorted(counts, key=lambda word: (-counts[word], word))
    frequencies = np.array([counts[word] for word in words])
    words = words[:MOST_TRAINED_WORDS]
    # Opened before training, so that a place that cannot be written costs no wait.
    with (
        replacing(out) as draft,
        draft.open("w", encoding="utf-8", newline="\n") as file,
        tempfile.TemporaryFile(dir=out.parent) as tokens,
    ):
        texts = _encode(documents, Vocabulary(words), tokens)
        rows, known = train_vectors(texts, words, frequencies, method, size)
        file.write(f"{known.sum()} {size}\n")
        for rank in np.flatnonzero(known):
            file.write(f"{words[rank]} {' '.join(map('{:.6g}'.format, rows[rank].tolist()))}\n")
    return int(known.sum())


def _count_words(documents: Documents) -> Counter[str]:
    counts: Counter[str] = Counter()
    wordless = 0
    for document in documents:
        words = tokenize(document.text)
        counts.update(words)
        wordless += not words
    files = ", ".join(documents.source.paths)
    if not counts:
        raise InputError(f"No text in {files} holds a word made of letters. Check data.text.")
    if wordless:
        log.warning(f"Skipped rows of {files}: {wordless:,} with no text.")
    return counts


def _encode(documents: Documents, vocabulary: Vocabulary, file: IO[bytes]) -> Texts:
    """The word ids go to `file`, since they may outgrow memory."""
    sizes = [file.write(vocabulary.encode([each.text]).tokens.tobytes()) for each in documents]
    file.flush()
    tokens = np.asarray(np.memmap(file, np.int32, "r"))
    lengths = np.array(sizes) // tokens.itemsize
    return Texts(tokens, np.cumsum(lengths) - lengths, lengths)
