"""Temporary folders that outlast their process only until the next one is made."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_LOCK = "in-use"
_FILES = "files"


@contextmanager
def scratch_folder(prefix: str, parent: Path | None = None) -> Iterator[Path]:
    """A process that is killed cannot tidy up, but it does lose its lock."""
    parent = parent or Path(tempfile.gettempdir())
    for files in list(parent.glob(f"{prefix}*/{_FILES}")):
        with suppress(OSError):  # which a lock that is held raises too
            if files.parent.lstat().st_uid == os.getuid() and files.with_name(_LOCK).is_file():
                with FileLock(files.with_name(_LOCK), timeout=0):
                    shutil.rmtree(files.parent)
    with (
        tempfile.TemporaryDirectory(prefix=prefix, dir=parent) as scratch,
        FileLock(Path(scratch, _LOCK)),
    ):
        (files := Path(scratch, _FILES)).mkdir()
        yield files
