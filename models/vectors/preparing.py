"""A corpus's word vectors: trained or read once, then found again in the cache."""

import hashlib
import json
import logging
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from hpo.errors import HpoError, InputError
from hpo.models.corpus.building import TIMESTAMP_RESOLUTION_S
from hpo.models.corpus.store import Corpus
from hpo.models.vectors import METHODS, SCALE, SCALING_WORDS
from hpo.models.vectors.files import read_vectors
from hpo.models.vectors.store import Vectors
from hpo.models.vectors.training import MOST_TRAINED_WORDS, train_vectors

log = logging.getLogger("hpo")

RECIPE_VERSION = 1  # raise it when training, reading or scaling changes

_Rows = tuple[NDArray[np.float32], NDArray[np.bool_]]  # a row a word, and which are known


def prepare_vectors(
    corpus: Corpus, embeddings: str, *, size: int, words: int, cache: Path
) -> Vectors:
    """`embeddings` is a method or a file; `words` is the largest vocabulary to be used."""
    request: list[object] = [RECIPE_VERSION, corpus.fingerprint, embeddings]
    make: Callable[[], _Rows]
    if embeddings in METHODS:
        wanted = corpus.words[: max(words, MOST_TRAINED_WORDS)]
        texts = corpus.texts.take(np.arange(corpus.training_count))
        make = partial(train_vectors, texts, wanted, corpus.word_counts, embeddings, size)
        request += [len(wanted), size]
        is_settled = True
    else:
        path = Path(embeddings)
        if not path.is_file():
            raise InputError(
                f"There is no vectors file {path}. Check the path, or choose from: random, "
                f"{', '.join(METHODS)}."
            )
        wanted = corpus.words[: max(words, SCALING_WORDS)]
        make = partial(read_vectors, path, wanted)
        status = path.stat()
        request += [len(wanted), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        # A second edit within one tick of the clock leaves the timestamps as they were.
        is_settled = status.st_ctime < time.time() - TIMESTAMP_RESOLUTION_S

    entry = cache / "index" / f"vectors-{_digest(json.dumps(request).encode())}"
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(entry.with_suffix(".lock")):
            vectors = _open(cache / entry.read_text()) if entry.exists() else None
            vectors = vectors or _store(*make(), cache, entry.with_suffix(".building"))
            if is_settled:
                entry.write_text(vectors.folder.name)
    except OSError as error:
        raise HpoError(
            f"The word vectors cannot be written under {cache}: {error}. "
            "Free some space there, or check its permissions."
        ) from error

    covered = vectors.coverage(corpus.word_counts, words)
    in_use = min(words, len(corpus.words))
    log.info(
        f"{Path(embeddings).name}: {vectors.size}-d vectors for {covered.words:.1%} of the "
        f"{in_use:,} words in use, and {covered.text:.1%} of the running text."
    )
    return vectors


def _store(
    rows: NDArray[np.float32], known: NDArray[np.bool_], cache: Path, draft: Path
) -> Vectors:
    frequent = rows[:SCALING_WORDS][known[:SCALING_WORDS]]
    sample = frequent if frequent.any() else rows[known]
    rows *= SCALE / (np.sqrt(np.square(sample, dtype=np.float64).mean()) or 1)
    folder = cache / f"vectors-{_digest(rows.data, known.data)}"
    with FileLock(draft.with_name(f"{folder.name}.lock")):  # other files, same vectors
        if not _open(folder):
            for leftover in (draft, folder):
                shutil.rmtree(leftover, ignore_errors=True)
            Vectors.write(draft, rows, known)
            draft.rename(folder)
    return Vectors(folder)


def _open(folder: Path) -> Vectors | None:
    with suppress(OSError, ValueError, EOFError):
        return Vectors(folder)
    return None


def _digest(*parts: bytes | memoryview) -> str:
    content = hashlib.sha256()
    for part in parts:
        content.update(part)
    return content.hexdigest()[:32]
