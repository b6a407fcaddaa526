"""A node's checkpoints. They are a cache: a lost one costs time, never correctness.

A checkpoint is a folder with the objective's files and a manifest of their sizes and times. One
whose files no longer match was being written when its job died, and counts as lost.
"""

import json
import os
import secrets
import shutil
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from hpo.workers.folders import Listing, list_files
from hpo.workers.job import Job, Point

FILES = "files"
_MANIFEST = "manifest.json"
_BUSY = ".busy-"
_ABANDONED_AFTER_S = 7 * 24 * 3600
# More than any file system's tick, so that a later write always changes a file's time.
_BACKDATING_NS = 2 * 10**9


@dataclass(frozen=True)
class Manifest:
    budget: float = 0
    curve: list[Point] = field(default_factory=list)
    score: float | None = None  # set once the job up to `budget` has ended
    seconds: float = 0.0  # of that job
    files: Listing = field(default_factory=dict)


def read_manifest(checkpoint: Path) -> Manifest:
    """An empty manifest, at budget 0, unless the checkpoint is whole."""
    try:
        stored = json.loads((checkpoint / _MANIFEST).read_bytes())
        if stored["files"].items() <= list_files(checkpoint / FILES).items():
            return Manifest(**stored | {"curve": [Point(*point) for point in stored["curve"]]})
    except (OSError, ValueError):
        pass
    return Manifest()


def write_manifest(checkpoint: Path, manifest: Manifest) -> None:
    """Vouches for the files as they are now."""
    fresh_after_ns = time.time_ns() - _BACKDATING_NS
    files = list_files(checkpoint / FILES)
    if any(modified_ns > fresh_after_ns for _, modified_ns in files.values()):
        for name, (_, modified_ns) in files.items():  # all of them, to keep their order
            os.utime(checkpoint / FILES / name, ns=(modified_ns - _BACKDATING_NS,) * 2)
    unfinished = checkpoint / f"{_MANIFEST}.part"
    unfinished.write_text(json.dumps(asdict(manifest) | {"files": list_files(checkpoint / FILES)}))
    unfinished.replace(checkpoint / _MANIFEST)


class Checkpoints:
    """Several processes may share the folder: each takes a checkpoint by renaming it."""

    def __init__(self, root: Path, limit_bytes: float | None) -> None:
        """With no limit nothing is evicted, however full the disk."""
        root.mkdir(parents=True, exist_ok=True)
        self.root = root
        self._limit_bytes = limit_bytes
        # Of the checkpoints not in use: budget, when released, and size.
        self._idle: dict[str, tuple[float, float, int]] = {}

    def survey(self) -> dict[str, float]:
        """Each run's budget. It includes what killed processes left behind."""
        budgets: dict[str, float] = {}
        for folder in self.root.iterdir():
            run = folder.name.partition(".")[0]
            with suppress(OSError):  # another process took it
                if budget := read_manifest(folder).budget:
                    budgets[run] = max(budget, budgets.get(run, 0))
                if "." not in folder.name:
                    self.note(run)
                elif time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_S:
                    shutil.rmtree(folder)
        return budgets

    def claim(self, job: Job) -> Path:
        """A folder for this attempt alone: the run's furthest usable checkpoint, or a new one."""
        self._idle.pop(job.run, None)
        claimed = self.root / f"{job.run}{_BUSY}{secrets.token_hex(4)}"
        folders = [self.root / job.run, *self.root.glob(f"{job.run}{_BUSY}*")]
        manifests = {folder: read_manifest(folder) for folder in folders}
        for folder in sorted(folders, key=lambda each: -manifests[each].budget):
            manifest = manifests[folder]
            if 0 < manifest.budget <= job.budget and not claimed.exists():
                with suppress(FileNotFoundError):
                    folder.rename(claimed)
                    for name in list_files(claimed / FILES).keys() - manifest.files.keys():
                        (claimed / FILES / name).unlink()
            else:
                shutil.rmtree(folder, ignore_errors=True)
        (claimed / FILES).mkdir(parents=True, exist_ok=True)
        return claimed

    def release(self, job: Job, claimed: Path) -> float:
        """Returns the budget that is kept of the run."""
        if budget := read_manifest(claimed).budget:
            with suppress(OSError):  # another process has released its own
                claimed.rename(self.root / job.run)
                self.note(job.run)
        shutil.rmtree(claimed, ignore_errors=True)
        return budget

    def note(self, run: str) -> float:
        """Counts a checkpoint that has arrived against the limit, and returns its budget."""
        manifest = read_manifest(self.root / run)
        size = sum(size for size, _ in manifest.files.values())
        if size:
            self._idle[run] = (manifest.budget, time.monotonic(), size)
        return manifest.budget

    def evict(self, limit_bytes: float | None = None) -> list[str]:
        """Deletes what is beyond the limit, the quickest to rebuild first. Returns their runs."""
        held = sum(size for _, _, size in self._idle.values())
        if limit_bytes is None:
            if self._limit_bytes is None:
                return []
            limit_bytes = min(self._limit_bytes, (held + shutil.disk_usage(self.root).free) / 2)
        evicted = []
        for run in sorted(self._idle, key=self._idle.__getitem__) if held > limit_bytes else ():
            if held <= limit_bytes:
                break
            held -= self._idle.pop(run)[2]
            shutil.rmtree(self.root / run, ignore_errors=True)
            evicted.append(run)
        return evicted
