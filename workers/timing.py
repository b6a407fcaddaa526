"""The objective of a dry run: it times a little of each part of a job, and scores nothing."""

import json
import resource
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from hpo.models.model import Learner
from hpo.workers.folders import list_files
from hpo.workers.job import RunningJob
from hpo.workers.text import Run, Scoring

_MARK = "timings: "
_TRAINING_S, _LEAST_STEPS = 1.0, 3
_VALIDATION_S, _FIRST_TEXTS = 0.25, 256

_is_warm = False  # whether this process has loaded its libraries and kernels


@dataclass(frozen=True, kw_only=True)
class Timings:
    loading_s: float  # once in each process
    trial_s: float  # before a trial's first epoch
    job_s: float  # to build the model, take a first step, and save and restore it
    epoch_s: float  # to train and validate
    checkpoint_bytes: int
    memory_bytes: int  # the process's peak so far
    gpu_bytes: int

    @classmethod
    def read(cls, log: Path) -> "Timings":
        last = log.read_text(encoding="utf-8").rpartition(_MARK)[2]
        return cls(**json.loads(last.partition("\n")[0]))


@dataclass(frozen=True)
class Timing:
    """It prints its findings, which reach the master with the job's log."""

    scoring: Scoring

    def __call__(self, job: RunningJob) -> float:
        global _is_warm
        began = time.perf_counter()
        if not _is_warm:
            run = self.scoring.begin(job)
            _time_training(job, run.trainer, 0)
            run.score(np.arange(1))
            _is_warm = True
            del run
        loaded = time.perf_counter()
        run = self.scoring.begin(job)
        built = time.perf_counter()
        starting_s, first_epoch_s = _time_training(job, run.trainer, _TRAINING_S)
        pass_s = first_epoch_s / (1 + run.trainer.model.pretraining_epochs)
        epoch_s = pass_s + _validation_s(run)
        scored = time.perf_counter()
        run.trainer.save(job.folder)
        run.trainer.restore(job.folder)
        torch = sys.modules.get("torch")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        timings = Timings(
            loading_s=loaded - began,
            trial_s=first_epoch_s - pass_s,
            job_s=built - loaded + starting_s + time.perf_counter() - scored,
            epoch_s=epoch_s,
            checkpoint_bytes=sum(size for size, _ in list_files(job.folder).values()),
            memory_bytes=peak if sys.platform == "darwin" else peak * 1024,
            gpu_bytes=torch.cuda.max_memory_reserved() if torch and job.device == "cuda" else 0,
        )
        print(_MARK + json.dumps(asdict(timings)))
        for file in job.folder.iterdir():
            file.unlink()
        return epoch_s


def _time_training(job: RunningJob, trainer: Learner, least_s: float) -> tuple[float, float]:
    """What the first step takes beyond the others, and the first epoch without that."""
    marks = [(time.perf_counter(), 0.0)]

    def has_enough() -> bool:
        if trainer.epochs_trained > marks[-1][1]:
            marks.append((time.perf_counter(), trainer.epochs_trained))
        timed = len(marks) > _LEAST_STEPS + 1 and marks[-1][0] - marks[1][0] > least_s
        return job.should_stop() or timed

    if trainer.train_epoch(has_enough) is not None:
        marks.append((time.perf_counter(), 1.0))
    if len(marks) < 3:
        return 0, marks[-1][0] - marks[0][0]
    (began, _), (first_s, first), *_, (last_s, last) = marks
    epoch_s = (last_s - first_s) / (last - first)
    return max(0, first_s - began - first * epoch_s), epoch_s


def _validation_s(run: Run) -> float:
    """Ranks ever more texts, and extends the line through the last two times."""
    order = np.random.default_rng(0).permutation(len(run.texts))
    before, count = (0, 0.0), _FIRST_TEXTS
    while True:
        count, began = min(count, len(order)), time.perf_counter()
        run.score(order[:count])
        seconds = time.perf_counter() - began
        if count == len(order) or (before[0] and seconds > _VALIDATION_S):
            slope = max(0, seconds - before[1]) / (count - before[0])
            return seconds + slope * (len(order) - count)
        before, count = (count, seconds), 4 * count
