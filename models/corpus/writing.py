"""Writes documents in the layout that `store.py` reads, in one pass and bounded memory."""

import hashlib
import json
from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hpo.errors import InputError
from hpo.models.corpus import store
from hpo.models.corpus.dates import DateColumn
from hpo.models.corpus.documents import Document
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.texts import FIRST_WORD, UNKNOWN
from hpo.models.corpus.tokens import tokenize

BLOCK_TOKENS = 1 << 22


class StoreWriter:
    """Words are numbered as they appear, and renumbered by frequency at the end."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._content = hashlib.sha256()
        self._word_ids: defaultdict[str, int] = defaultdict(count().__next__)
        self._label_ids: defaultdict[str, int] = defaultdict(count().__next__)
        self._labels = array("i")
        self._token_offsets = array("q", [0])
        self._section_offsets = array("q", [0])
        self._label_offsets = array("q", [0])
        self._text_hashes = bytearray()
        self._dates = DateColumn()

    def __len__(self) -> int:
        return len(self._token_offsets) - 1

    def add(self, documents: Iterable[Document]) -> None:
        with (
            store.array_path(self._folder, "tokens").open("ab", 1 << 20) as tokens,
            store.array_path(self._folder, "sections").open("ab", 1 << 20) as sections,
        ):
            for document in documents:
                words = tokenize(document.text)
                ids = map(self._word_ids.__getitem__, words)
                tokens.write(np.fromiter(ids, store.ARRAYS["tokens"], len(words)).data)
                self._token_offsets.append(self._token_offsets[-1] + len(words))

                raw = b"".join(
                    section.encode(errors="replace") + store.SECTION_END
                    for section in document.sections
                )
                sections.write(raw)
                self._content.update(raw)
                self._section_offsets.append(self._section_offsets[-1] + len(raw))
                self._text_hashes += hashlib.sha256(" ".join(words).encode() or raw).digest()[:8]

                self._labels.extend(map(self._label_ids.__getitem__, document.labels))
                self._label_offsets.append(len(self._labels))
                self._dates.add(document.date, document.place)

    def finish(self, scheme: LabelScheme, training_count: int) -> tuple[str, str | None]:
        """Completes the folder, notes aside. Returns the fingerprint and the dates' fault."""
        self._write_labels(training_count)
        self._write_words(training_count)
        dates, date_fault = self._dates.resolve()
        self._write_array("dates", dates)
        self._write_array("token_offsets", self._token_offsets)
        self._write_array("section_offsets", self._section_offsets)
        store.array_path(self._folder, "text_hashes").write_bytes(self._text_hashes)

        manifest: dict[str, Any] = {
            "count": len(self),
            "training_count": training_count,
            "scheme": asdict(scheme),
        }
        self._content.update(json.dumps([manifest, list(self._label_ids)]).encode())
        for name in ("section_offsets", "labels", "label_offsets", "dates"):
            self._content.update(store.array_path(self._folder, name).read_bytes())
        fingerprint = self._content.hexdigest()[:32]
        sizes = {path.name: path.stat().st_size for path in sorted(self._folder.iterdir())}
        manifest.update(format_version=store.FORMAT_VERSION, fingerprint=fingerprint, sizes=sizes)
        self._write_json(store.MANIFEST, manifest)
        return fingerprint, date_fault

    def _write_labels(self, training_count: int) -> None:
        names = list(self._label_ids)
        main = np.asarray(self._labels)[np.asarray(self._label_offsets)[:-1]]
        if (main[:training_count] == main[0]).all():
            raise InputError(
                f"Every training document has the main label {names[main[0]]!r}: one class only, "
                "and a classifier needs at least two. Check data.label, or set a finer data.level."
            )
        classes = sorted(np.unique(main).tolist(), key=names.__getitem__)
        class_of = np.zeros(len(names), np.int64)
        class_of[classes] = np.arange(len(classes))
        self._write_json(store.LABELS, {"main": [names[label] for label in classes], "all": names})
        self._write_array("main_labels", class_of[main])
        self._write_array("labels", self._labels)
        self._write_array("label_offsets", self._label_offsets)

    def _write_words(self, training_count: int) -> None:
        training_tokens = self._token_offsets[training_count]
        if not training_tokens:
            raise InputError("No training text holds a word made of letters. Check data.text.")
        words, dtype = list(self._word_ids), store.ARRAYS["tokens"]
        counts = np.zeros(len(words), np.int64)
        with store.array_path(self._folder, "tokens").open("r+b") as file:
            for start in range(0, training_tokens, BLOCK_TOKENS):
                block = np.fromfile(file, dtype, min(BLOCK_TOKENS, training_tokens - start))
                counts += np.bincount(block, minlength=len(words))

            # Training words were numbered first, so they are the ones below this count.
            by_spelling = np.array(sorted(range(np.count_nonzero(counts)), key=words.__getitem__))
            ranked = by_spelling[np.argsort(-counts[by_spelling], kind="stable")]
            final_ids = np.full(len(words), UNKNOWN, dtype)
            final_ids[ranked] = FIRST_WORD + np.arange(len(ranked))

            file.seek(0)
            while (block := np.fromfile(file, dtype, BLOCK_TOKENS)).size:
                file.seek(-block.nbytes, 1)
                final_ids[block].tofile(file)
        self._write_json(store.WORDS, [words[word] for word in ranked])
        self._write_array("word_counts", counts[ranked])

    def _write_array(self, name: str, values: ArrayLike) -> None:
        np.asarray(values, store.ARRAYS[name]).tofile(store.array_path(self._folder, name))

    def _write_json(self, name: str, value: Any) -> None:
        (self._folder / name).write_text(json.dumps(value), encoding="ascii")
