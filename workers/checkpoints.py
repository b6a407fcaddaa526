"""A node's checkpoints. They are a cache: a lost one costs time, never correctness.

A checkpoint is a folder with the objective's files and a manifest of their sizes and times. One
whose files no longer match was being written when its job died, and counts as lost.
"""

import json
import math
import os
import secrets
import shutil
import socket
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path

import psutil

from hpo.workers.folders import Listing, list_files
from hpo.workers.job import Job, Point

FILES = "files"
_VERSION = version("hpo-studies")  # another may lay out a model's state otherwise
_MANIFEST = "manifest.json"
_CLAIMS = "in.use"  # apart from the others, which are too many to look through for each job
_PROBE_BYTES = 8 << 20
# More than any file system's tick, so that a later write always changes a file's time.
_BACKDATING_NS = 2 * 10**9


@dataclass(frozen=True)
class Manifest:
    budget: float = 0
    curve: list[Point] = field(default_factory=list)
    score: float | None = None  # set once the job up to `budget` has ended
    seconds: float = 0.0  # of that job
    fingerprint: str = ""  # the job's
    files: Listing = field(default_factory=dict)


def read_manifest(checkpoint: Path) -> Manifest:
    """An empty manifest, at budget 0, unless the checkpoint is whole."""
    try:
        stored = json.loads((checkpoint / _MANIFEST).read_bytes())
        is_ours = stored.pop("version", None) == _VERSION
        if is_ours and stored["files"].items() <= list_files(checkpoint / FILES).items():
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
    facts = {"version": _VERSION, "files": list_files(checkpoint / FILES)}
    unfinished.write_text(json.dumps(asdict(manifest) | facts))
    unfinished.replace(checkpoint / _MANIFEST)


class Checkpoints:
    """Several nodes may share the folder. A checkpoint in use is named after its process."""

    def __init__(self, root: Path, limit_bytes: float | None, top_budget: float = math.inf) -> None:
        """With no limit nothing is evicted. No job continues a run beyond `top_budget`."""
        root.mkdir(parents=True, exist_ok=True)
        self.root = root
        self._claims = root / _CLAIMS
        self._limit_bytes = limit_bytes
        self._top_budget = top_budget
        # Of the checkpoints not in use: the budget that it would save, when released, and size.
        self._idle: dict[str, tuple[float, float, int]] = {}

    def survey(self) -> dict[str, float]:
        """Each run's budget. It includes what killed processes left behind."""
        runs = (folder.name for folder in self.root.iterdir() if "." not in folder.name)
        budgets = {run: self._note(run) for run in runs}
        for folder in list(self._claims.glob("*.*-*-*")):
            run = folder.name.partition(".")[0]
            budget = self.adopt(run, folder) if _is_orphan(folder) else read_manifest(folder).budget
            budgets[run] = max(budget, budgets.get(run, 0))
        return {run: budget for run, budget in budgets.items() if budget}

    def claim(self, job: Job) -> Path:
        """A folder for this attempt alone: the run's furthest usable checkpoint, or a new one."""
        self._idle.pop(job.run, None)
        self._claims.mkdir(parents=True, exist_ok=True)
        owner = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(4)}"
        claimed, idle = self._claims / f"{job.run}.{owner}", self.root / job.run
        usable = {}
        for folder in (idle, *self._claims.glob(f"{job.run}.*")):
            manifest = read_manifest(folder)
            if manifest.fingerprint == job.fingerprint and manifest.budget <= job.budget:
                usable[folder] = manifest.budget
        if furthest := max(usable, key=usable.__getitem__, default=None):
            with suppress(OSError):  # another node took it, or is writing it
                # The master may have given up on an attempt that still runs, and will rejoin.
                idle.rename(claimed) if furthest == idle else shutil.copytree(furthest, claimed)
        shutil.rmtree(idle, ignore_errors=True)
        manifest = read_manifest(claimed)
        if not manifest.budget:
            shutil.rmtree(claimed, ignore_errors=True)
        (claimed / FILES).mkdir(parents=True, exist_ok=True)
        for name in list_files(claimed / FILES).keys() - manifest.files.keys():
            (claimed / FILES / name).unlink()
        return claimed

    def adopt(self, run: str, folder: Path) -> float:
        """Keeps the folder as the run's checkpoint, unless that is further. Returns its budget."""
        if read_manifest(folder).budget > read_manifest(self.root / run).budget:
            shutil.rmtree(self.root / run, ignore_errors=True)
            with suppress(OSError):  # another node was quicker
                folder.rename(self.root / run)
        shutil.rmtree(folder, ignore_errors=True)
        return self._note(run)

    def check_room(self) -> None:
        """Raises OSError if the disk, or the user's quota, is full."""
        with tempfile.TemporaryFile(dir=self.root) as probe:
            probe.write(bytes(_PROBE_BYTES))
            os.fsync(probe.fileno())

    def tidy(self, limit_bytes: float) -> None:
        """For when no job runs any more."""
        for leftover in self.root.glob("*.*"):
            shutil.rmtree(leftover, ignore_errors=True)
        self.evict(limit_bytes)

    def _note(self, run: str) -> float:
        manifest = read_manifest(self.root / run)
        if size := sum(size for size, _ in manifest.files.values()):
            worth = manifest.budget if manifest.budget < self._top_budget else 0
            self._idle[run] = (worth, time.monotonic(), size)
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


def _is_orphan(folder: Path) -> bool:
    """Whether its process is known to be dead. Another host's may be running."""
    host, pid, _ = folder.name.partition(".")[2].rsplit("-", 2)
    return host == socket.gethostname() and not psutil.pid_exists(int(pid))
