"""Times `hpo run` as a user calls it, from the raw file and an empty cache."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import tomlkit

from benchmarks.headline.setting import TARGETS, training_file
from hpo.errors import InputError
from hpo.store import read_store

POLL_S = 0.25


def seconds_to_targets(data: Path, seed: int) -> list[float]:
    """A target is reached when the study has stored a job with that score. All else is default."""
    reached: dict[float, float] = {}
    with tempfile.TemporaryDirectory() as scratch:
        file, folder = Path(scratch, "study.toml"), Path(scratch, "study")
        source = {"train": str(training_file(data)), "level": "subclass"}
        file.write_text(tomlkit.dumps({"data": source, "search": {"seed": seed}}))
        command = [sys.executable, "-m", "hpo", "run", file, "--out", folder]
        began = time.perf_counter()
        with subprocess.Popen(
            command, env=os.environ | {"HPO_CACHE": f"{scratch}/cache"}, stdout=sys.stderr
        ) as study:
            while len(reached) < len(TARGETS) and study.poll() is None:
                time.sleep(POLL_S)
                best, now = _best_score(folder), time.perf_counter() - began
                reached = {target: now for target in TARGETS if best >= target} | reached
            study.send_signal(signal.SIGINT)
    return [reached.get(target, float("inf")) for target in TARGETS]


def _best_score(folder: Path) -> float:
    with suppress(InputError):  # there is no study yet
        searched = (each for each in read_store(folder).ended if each.job.purpose == "search")
        return max((each.result.score or 0 for each in searched), default=0)
    return 0
