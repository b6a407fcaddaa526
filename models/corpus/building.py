"""Builds a corpus store once, and finds it again while its files are unchanged."""

import hashlib
import json
import logging
import os
import shutil
import time
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock

from hpo.errors import HpoError, InputError, naming
from hpo.models.corpus.documents import Documents
from hpo.models.corpus.files import find_files, holder_of
from hpo.models.corpus.source import Source
from hpo.models.corpus.store import FORMAT_VERSION, NOTES, Corpus
from hpo.models.corpus.tables import READERS

log = logging.getLogger("hpo")

TIMESTAMP_RESOLUTION_S = 2  # the coarsest among common file systems


def build_corpus(train: Source, validation: Source | None, cache: Path) -> Corpus:
    """The store of these documents, in a folder under `cache` named by their fingerprint."""
    sources = [train] if validation is None else [train, validation]
    files = [find_files(source.paths, READERS) for source in sources]
    key = _digest([FORMAT_VERSION, list(map(asdict, sources)), [list(map(str, f)) for f in files]])
    index = Path(cache) / "index"
    try:
        index.mkdir(parents=True, exist_ok=True)
        with FileLock(index / f"{key}.lock"):
            return _find_or_build(sources, list(map(holder_of, chain(*files))), index / key)
    except OSError as error:
        raise HpoError(
            f"The corpus store cannot be written under {cache}: {error}. "
            "Free some space there, or check its permissions."
        ) from error


def _find_or_build(sources: list[Source], files: list[Path], stem: Path) -> Corpus:
    """`stem` names this request's own files in the index; the caller holds their lock."""
    cache, entry_path = stem.parent.parent, stem.with_suffix(".json")
    statuses = {path: path.stat() for path in files}
    state = _digest(list(map(_identity, statuses.values())))
    # A second edit within one tick of the clock leaves the timestamps as they were.
    settled_s = time.time() - TIMESTAMP_RESOLUTION_S
    recent = {
        str(path): _hash_bytes(path) for path, each in statuses.items() if each.st_ctime > settled_s
    }
    try:
        entry = json.loads(entry_path.read_bytes())
        is_current = (
            entry["state"] == state
            and all(_hash_bytes(Path(path)) == old for path, old in entry["recent"].items())
            and _is_usable(cache / entry["fingerprint"])
        )
    except (OSError, ValueError, KeyError):
        is_current = False
    if not is_current:
        entry = _build(sources, cache, stem.with_suffix(".building"))
    scratch = stem.with_suffix(".part")
    _replace_json(cache / entry["fingerprint"] / NOTES, entry["notes"], scratch)
    _replace_json(entry_path, {**entry, "state": state, "recent": recent}, scratch)
    return Corpus(cache / entry["fingerprint"])


def _build(sources: list[Source], cache: Path, scratch: Path) -> dict[str, Any]:
    shutil.rmtree(scratch, ignore_errors=True)  # left by a build that was killed
    scratch.mkdir()
    try:
        fingerprint, notes = _write_store(sources, scratch)
        folder = cache / fingerprint
        with FileLock(scratch.with_name(f"{fingerprint}.lock")):  # other files, same documents
            if not _is_usable(folder):
                shutil.rmtree(folder, ignore_errors=True)
                scratch.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return {"fingerprint": fingerprint, "notes": notes}


def _write_store(sources: list[Source], folder: Path) -> tuple[str, dict[str, Any]]:
    from hpo.models.corpus.writing import StoreWriter  # Numba is slow to import

    training = Documents(sources[0])
    writer = StoreWriter(folder)
    skipped: Counter[str] = Counter()
    counts = [0]
    for source in sources:
        documents = training
        if len(writer):
            documents = Documents(
                source.after_training_on(training.columns), scheme=training.scheme
            )
        writer.add(documents.batches())
        if len(writer) == counts[-1]:
            reasons = documents.describe_skipped()
            raise InputError(
                f"{', '.join(documents.source.paths)} holds no usable document "
                f"(rows: {reasons or 'none'}). Each needs a text and a label: check the file, "
                "data.text and data.label."
            )
        counts.append(len(writer))
        skipped.update(documents.skipped)
        if unused := list(documents.unused_files):
            log.warning(f"Files with no labelled documents: {len(unused):,}, such as {unused[0]}.")
    with naming(", ".join(sources[0].paths)):
        fingerprint, date_fault = writer.finish(training.scheme, training_count=counts[1])
    notes = {"skipped": dict(skipped), "date_fault": date_fault, "columns": training.columns}
    (folder / NOTES).write_text(json.dumps(notes), encoding="ascii")
    return fingerprint, notes


def _is_usable(folder: Path) -> bool:
    with suppress(InputError):
        return len(Corpus(folder)) > 0
    return False


def _identity(status: os.stat_result) -> list[int]:
    """Unlike mtime, ctime cannot be set back."""
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _hash_bytes(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""  # the reader explains why the file cannot be opened


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def _replace_json(path: Path, value: object, scratch: Path) -> None:
    content = json.dumps(value).encode()
    if not path.exists() or path.read_bytes() != content:
        scratch.write_bytes(content)
        scratch.replace(path)
