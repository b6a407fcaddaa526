"""Writes documents in the layout that `store.py` reads, in one pass and bounded memory."""

import errno
import gc
import json
import os
import sys
from array import array
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from itertools import chain, count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike
from xxhash import xxh3_128

from hpo.errors import InputError
from hpo.models.corpus import store
from hpo.models.corpus.dates import DateColumn
from hpo.models.corpus.documents import Batch
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.numbering import Encoded, WordNumbers, encode, join
from hpo.models.corpus.texts import FIRST_WORD, UNKNOWN, Indices

BLOCK_TOKENS = 1 << 18
GROUP_BYTES = 1 << 22  # numbered at once, since each hand-over between the threads is a wait
GROUPS_AHEAD = 4
RENUMBERING_THREADS = 4
_SWITCH_S = 1e-4
_NEW_OBJECTS = 200_000


@contextmanager
def _tuned_interpreter() -> Iterator[None]:
    """By default the helper waits 5 ms each time that it needs Python's lock, and a quarter of
    reading goes on looking for cycles among rows that have none."""
    usual_s, thresholds = sys.getswitchinterval(), gc.get_threshold()
    sys.setswitchinterval(_SWITCH_S)
    gc.set_threshold(_NEW_OBJECTS)
    try:
        yield
    finally:
        if thresholds[0] != _NEW_OBJECTS:  # else a build in another thread will restore them
            sys.setswitchinterval(usual_s)
            gc.set_threshold(*thresholds)


class StoreWriter:
    """Words are numbered as they appear, and renumbered by frequency at the end."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._content = xxh3_128()
        self._words = WordNumbers()
        self._training_counts: Indices | None = None
        self._label_ids: defaultdict[str, int] = defaultdict(count().__next__)
        self._labels = array("i")
        self._label_counts = array("q")
        self._token_offsets = array("q", [0])
        self._section_offsets = array("q", [0])
        self._dates = DateColumn()

    def __len__(self) -> int:
        return len(self._label_counts)

    def add(self, batches: Iterable[Batch]) -> None:
        """The first call gives the training documents."""
        with ExitStack() as stack:
            files = [
                stack.enter_context(store.array_path(self._folder, name).open("ab"))
                for name in ("tokens", "sections", "text_hashes")
            ]
            # Reading holds Python's lock and numbering does not, so the two go on side by side.
            stack.enter_context(_tuned_interpreter())
            helper = stack.enter_context(ThreadPoolExecutor(1))
            waiting: deque[Future[None]] = deque()
            for group in self._grouped_texts(batches):
                waiting.append(helper.submit(self._add_texts, group, *files))
                if len(waiting) > GROUPS_AHEAD:
                    waiting.popleft().result()
            for each in waiting:
                each.result()
        if self._training_counts is None:
            self._training_counts = np.array(self._words.counts, np.int64)

    def _grouped_texts(self, batches: Iterable[Batch]) -> Iterator[list[Encoded]]:
        """Keeps the labels and dates on the way."""
        group, size = [], 0
        for batch in batches:
            labels = chain.from_iterable(batch.labels)
            self._labels.fromlist(list(map(self._label_ids.__getitem__, labels)))
            self._label_counts.fromlist(list(map(len, batch.labels)))
            self._dates.add(batch.dates, batch.place)
            group.append(encode(batch.sections))
            if (size := size + len(group[-1].raw)) >= GROUP_BYTES:
                yield group
                group, size = [], 0
        if group:
            yield group

    def _add_texts(
        self, group: list[Encoded], tokens: BinaryIO, sections: BinaryIO, hashes: BinaryIO
    ) -> None:
        texts = join(group)
        numbered = self._words.number(texts)
        tokens.write(numbered.words.data)
        sections.write(texts.raw)
        hashes.write(numbered.hashes.data)
        self._content.update(texts.raw)
        self._token_offsets.frombytes((self._token_offsets[-1] + numbered.ends).tobytes())
        self._section_offsets.frombytes((self._section_offsets[-1] + texts.ends).tobytes())

    def finish(self, scheme: LabelScheme, training_count: int) -> tuple[str, str | None]:
        """Completes the folder, notes aside. Returns the fingerprint and the dates' fault."""
        self._write_labels(training_count)
        self._write_words()
        dates, date_fault = self._dates.resolve()
        self._write_array("dates", dates)
        self._write_array("token_offsets", self._token_offsets)
        self._write_array("section_offsets", self._section_offsets)

        manifest: dict[str, Any] = {
            "count": len(self),
            "training_count": training_count,
            "scheme": asdict(scheme),
        }
        self._content.update(json.dumps([manifest, list(self._label_ids)]).encode())
        for name in ("section_offsets", "labels", "label_offsets", "dates"):
            self._content.update(store.array_path(self._folder, name).read_bytes())
        fingerprint = self._content.hexdigest()
        sizes = {path.name: path.stat().st_size for path in sorted(self._folder.iterdir())}
        manifest.update(format_version=store.FORMAT_VERSION, fingerprint=fingerprint, sizes=sizes)
        self._write_json(store.MANIFEST, manifest)
        return fingerprint, date_fault

    def _write_labels(self, training_count: int) -> None:
        names = list(self._label_ids)
        offsets = np.concatenate([[0], np.cumsum(self._label_counts)])
        main = np.asarray(self._labels)[offsets[:-1]]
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
        self._write_array("label_offsets", offsets)

    def _write_words(self) -> None:
        counts = self._training_counts  # training words were numbered first
        if counts is None or not len(counts):
            raise InputError("No training text holds a word made of letters. Check data.text.")
        words, dtype = list(self._words.numbers), store.ARRAYS["tokens"]
        by_spelling = np.array(sorted(range(len(counts)), key=words.__getitem__))
        ranked = by_spelling[np.argsort(-counts[by_spelling], kind="stable")]
        final_ids = np.full(len(words), UNKNOWN, dtype)
        final_ids[ranked] = FIRST_WORD + np.arange(len(ranked))
        with (
            store.array_path(self._folder, "tokens").open("r+b") as file,
            ThreadPoolExecutor(RENUMBERING_THREADS) as pool,
        ):

            def renumber(first: int) -> None:
                size, start = final_ids.itemsize * BLOCK_TOKENS, final_ids.itemsize * first
                block = np.frombuffer(os.pread(file.fileno(), size, start), dtype)
                if os.pwrite(file.fileno(), final_ids.take(block).data, start) < block.nbytes:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

            list(pool.map(renumber, range(0, self._token_offsets[-1], BLOCK_TOKENS)))
        self._write_json(store.WORDS, list(map(words.__getitem__, ranked.tolist())))
        self._write_array("word_counts", counts[ranked])

    def _write_array(self, name: str, values: ArrayLike) -> None:
        np.asarray(values, store.ARRAYS[name]).tofile(store.array_path(self._folder, name))

    def _write_json(self, name: str, value: Any) -> None:
        (self._folder / name).write_text(json.dumps(value), encoding="ascii")
