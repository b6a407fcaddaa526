"""One attempt at a job, in the process that calls the objective."""

import copy
import errno
import math
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from hpo.models.memory import is_out_of_memory
from hpo.workers.checkpoints import FILES, Manifest, read_manifest, write_manifest
from hpo.workers.job import Job, Objective, Point, Result, RunningJob, Status, Stopped

_SIGN_OF_LIFE_S = 0.5


class Attempt:
    def __init__(
        self, job: Job, checkpoint: Path, on_progress: Callable[[float | None], None]
    ) -> None:
        """`on_progress` gets each budget reported, and None as a mere sign of life."""
        self._job = job
        self._checkpoint = checkpoint
        self._on_progress = on_progress
        self._manifest = read_manifest(checkpoint)
        self._began = self._last_point = self._last_sign = time.monotonic()
        self._warning: str | None = None
        self._stopping = self._asks_whether_to_stop = self._in_objective = False
        self.curve = list(self._manifest.curve)

    def run(self, objective: Objective, device: str, inputs: Path) -> Result:
        kept = self._manifest
        if kept.budget == self._job.budget:  # it ended, but the master never heard
            return Result(
                status="ok", score=kept.score, curve=tuple(kept.curve), seconds=kept.seconds
            )
        facts: dict[str, Any] = copy.deepcopy(vars(self._job)) | {"start": kept.budget}
        job = RunningJob(
            **facts, folder=self._checkpoint / FILES, device=device, inputs=inputs, _attempt=self
        )
        try:
            try:
                self._in_objective = True
                score = _as_score(objective(job))
            finally:
                self._in_objective = False
        except Stopped:
            return self._result("interrupted")
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            lacked = is_out_of_memory(error)
            is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
            status: Status = "crashed" if lacked or is_full else "failed"
            return self._result(status, error=describe(error), out_of_memory=lacked)
        if not math.isfinite(score):
            return self._result("diverged", error=f"The score was {score}")
        self._write(Manifest(job.budget, self.curve, score, time.monotonic() - self._began))
        return self._result("ok", score=score, error=self._warning)

    def stop(self) -> None:
        """For a signal handler."""
        self._stopping = True
        if self._in_objective and not self._asks_whether_to_stop:
            raise Stopped

    def should_stop(self) -> bool:
        self._asks_whether_to_stop = True
        if (now := time.monotonic()) - self._last_sign > _SIGN_OF_LIFE_S:
            self._last_sign = now
            self._on_progress(None)
        return self._stopping

    def report(self, budget: float, score: float) -> None:
        while self.curve and self.curve[-1].budget >= budget:  # it trained from nothing again
            self.curve.pop()
        now = time.monotonic()
        self.curve.append(Point(float(budget), float(score), now - self._last_point))
        self._last_point = now
        self._on_progress(float(budget))

    def keep(self, budget: float) -> None:
        # At the job's own budget a retry would have nothing to train, and no score to return.
        if budget < self._job.budget:
            self._write(Manifest(int(budget) if budget % 1 == 0 else float(budget), self.curve))

    def warn(self, text: str) -> None:
        self._warning = text

    def _write(self, manifest: Manifest) -> None:
        try:
            write_manifest(self._checkpoint, replace(manifest, fingerprint=self._job.fingerprint))
        except OSError as error:
            self.warn(f"A checkpoint could not be saved: {describe(error)}")

    def _result(self, status: Status, **facts: Any) -> Result:
        return Result(
            status=status,
            start=self._manifest.budget,
            curve=tuple(self.curve),
            seconds=time.monotonic() - self._began,
            **facts,
        )


def describe(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0][:300]
    return f"{type(error).__name__}: {first_line}" if first_line else type(error).__name__


def _as_score(returned: Any) -> float:
    try:
        return float(returned)
    except (TypeError, ValueError):
        raise TypeError(f"The objective returned {returned!r:.60}. Return one number.") from None
