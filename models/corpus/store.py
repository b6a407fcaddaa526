"""A built corpus: a folder of flat arrays, memory-mapped when first used."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hpo.errors import InputError
from hpo.models.corpus.labels import LabelScheme
from hpo.models.corpus.texts import Indices, Texts

FORMAT_VERSION = 2  # raise it when the layout, the readers or the tokeniser change
MANIFEST = "corpus.json"
NOTES = "notes.json"  # about the files last read, and so no part of the fingerprint
WORDS = "words.json"
LABELS = "labels.json"
SECTION_END = b"\xff"  # occurs in no UTF-8 text

# Each is a file NAME.bin. An `offsets` array has one entry more than there are documents.
ARRAYS = {
    "tokens": "<i4",
    "token_offsets": "<i8",
    "word_counts": "<i8",
    "sections": "u1",
    "section_offsets": "<i8",
    "labels": "<i4",
    "label_offsets": "<i8",
    "main_labels": "<i8",
    "text_hashes": "<u8",
    "dates": "<M8[D]",
}


def array_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.bin"


class Corpus:
    """Training documents come first, then those of a separate validation source."""

    def __init__(self, folder: Path) -> None:
        self.folder = Path(folder)
        self._arrays: dict[str, NDArray[Any]] = {}
        manifest = self._read_json(MANIFEST)
        if manifest.get("format_version") != FORMAT_VERSION:
            raise self._unusable(f"its format is not version {FORMAT_VERSION}")
        for name, size in manifest["sizes"].items():
            path = self.folder / name
            if not path.is_file() or path.stat().st_size != size:
                raise self._unusable(f"{name} is missing or incomplete")
        self.fingerprint: str = manifest["fingerprint"]
        self.training_count: int = manifest["training_count"]
        self.scheme = LabelScheme(**manifest["scheme"])
        self._count: int = manifest["count"]
        notes = self._read_json(NOTES)
        self.skipped: dict[str, int] = notes["skipped"]
        self.columns: dict[str, list[str]] = notes["columns"]  # those read, by role
        self.date_fault: str | None = notes["date_fault"]  # why the dates allow no time split

    def __len__(self) -> int:
        return self._count

    def __reduce__(self) -> tuple[type["Corpus"], tuple[Path]]:
        return Corpus, (self.folder,)  # another process maps the files; it needs no copy

    @cached_property
    def texts(self) -> Texts:
        offsets = self._array("token_offsets")
        return Texts(self._array("tokens"), offsets[:-1], np.diff(offsets))

    @cached_property
    def words(self) -> list[str]:
        """The training documents' words, most frequent first, ties in code point order."""
        return list(self._read_json(WORDS))

    @property
    def word_counts(self) -> Indices:
        return self._array("word_counts")

    @property
    def label_names(self) -> list[str]:
        """The classes, sorted: every label that is some document's main one."""
        return self._labels["main"]

    @property
    def main_labels(self) -> Indices:
        return self._array("main_labels")

    @property
    def text_hashes(self) -> NDArray[np.uint64]:
        """Equal for documents that have the same words in the same order."""
        return self._array("text_hashes")

    @property
    def dates(self) -> NDArray[np.datetime64]:
        """Days, NaT where unknown."""
        return self._array("dates")

    def labels_of(self, document: int) -> tuple[str, ...]:
        """Main first. The others need not be among `label_names`."""
        names = self._labels["all"]
        return tuple(names[label] for label in self._slice("labels", "label_offsets", document))

    def sections_of(self, document: int) -> tuple[str, ...]:
        raw = self._slice("sections", "section_offsets", document).tobytes()
        return tuple(section.decode() for section in raw.split(SECTION_END)[:-1])

    @cached_property
    def _labels(self) -> dict[str, list[str]]:
        return dict(self._read_json(LABELS))

    def _slice(self, values: str, offsets: str, document: int) -> NDArray[Any]:
        start, end = self._array(offsets)[document : document + 2]
        return self._array(values)[start:end]

    def _array(self, name: str) -> NDArray[Any]:
        if name not in self._arrays:
            # A plain view slices several times as fast as a memmap.
            mapped = np.memmap(array_path(self.folder, name), ARRAYS[name], "r")
            self._arrays[name] = np.asarray(mapped)
        return self._arrays[name]

    def _read_json(self, name: str) -> Any:
        try:
            return json.loads((self.folder / name).read_bytes())
        except (OSError, ValueError) as error:
            raise self._unusable(f"{name} cannot be read") from error

    def _unusable(self, cause: str) -> InputError:
        return InputError(
            f"{self.folder} is not a usable corpus store: {cause}. `hpo prepare` builds it again."
        )
