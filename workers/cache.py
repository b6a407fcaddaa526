"""A machine's cache of corpus stores and word vectors, which all its studies share."""

import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

from hpo.errors import InputError
from hpo.workers.folders import list_files

_DEFAULT_LIMIT_GB = 50
_IN_USE_FOR_S = 24 * 3600  # running studies renew this with every job
_ABANDONED_AFTER_S = 7 * 24 * 3600


def inputs_folder() -> Path:
    return _private_folder("inputs")


def checkpoints_folder(study_id: str) -> Path:
    """For `hpo worker`. The master's own checkpoints are in the study's folder."""
    return _private_folder("checkpoints") / study_id


def drop_abandoned_checkpoints() -> None:
    """A node that is gone when its study ends is never told to delete them."""
    for study in _private_folder("checkpoints").iterdir():
        with suppress(FileNotFoundError):  # another node is at it
            times_s = [modified_ns / 1e9 for _, modified_ns in list_files(study).values()]
            if time.time() - max([study.stat().st_mtime, *times_s]) > _ABANDONED_AFTER_S:
                shutil.rmtree(study, ignore_errors=True)


def _private_folder(name: str) -> Path:
    root = Path(os.environ.get("HPO_CACHE") or platformdirs.user_cache_dir("hpo")).absolute()
    try:
        # It holds users' documents, and other people may be logged in.
        (root / name).mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"The cache {root} cannot be written ({error.strerror}). "
            "Set HPO_CACHE to another folder."
        ) from error
    return root / name


def use_inputs(inputs: Path, names: Iterable[str]) -> None:
    for name in names:
        with suppress(OSError):  # a cache that a team shares may be read-only
            os.utime(inputs / name)


def trim_inputs(inputs: Path) -> None:
    """Deletes the longest unused folders beyond the limit."""
    try:
        limit_bytes = float(os.environ.get("HPO_CACHE_GB", _DEFAULT_LIMIT_GB)) * 1e9
    except ValueError as error:
        raise InputError(f"HPO_CACHE_GB must be a number ({error}).") from error
    with suppress(FileNotFoundError):  # another process is trimming
        used = {
            each: each.stat().st_mtime
            for each in inputs.iterdir()
            if each.is_dir() and each.name != "index"
        }
        held = 0
        for folder in sorted(used, key=used.__getitem__, reverse=True):
            held += sum(size for size, _ in list_files(folder).values())
            if held > limit_bytes and time.time() - used[folder] > _IN_USE_FOR_S:
                # Renamed first, so that no reader finds half a folder under its name.
                shutil.rmtree(folder.rename(folder.with_name(f"{folder.name}.deleted")))
