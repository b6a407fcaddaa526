"""A worker: one process on one device, which its node watches and replaces.

Jobs run outside the node's process, so one that crashes, hangs or holds the GIL takes nothing
else with it, and the node can say why it died.
"""

import fcntl
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing import Pipe
from pathlib import Path

from hpo.workers.devices import Device
from hpo.workers.job import Job, Result, Setup

STOP_GRACE_S = 15  # Slurm kills a job 30 s after SIGTERM, and handing over takes the rest
_LOADING_TIMEOUT_S = 900
_POLL_S = 0.1
_LOG_BYTES = 1 << 20  # of each attempt's output, the end is kept


class Worker:
    def __init__(self, name: str, device: Device, setup: Setup, inputs: Path) -> None:
        self.name = name
        self.device = device
        self.setup = setup  # a new objective is loaded before the next job
        self._inputs = inputs
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.stopping = False
        self._spawn()

    def run(self, job: Job, checkpoint: Path, on_progress: Callable[[float], None]) -> Result:
        """Blocks until the attempt ends. Set `stopping` from another thread to end it early."""
        if self._process.poll() is not None or self._loaded not in (None, self.setup.objective):
            self._kill()
            self._spawn()
        began = time.monotonic()
        result = self._watch(job, checkpoint, on_progress)
        if self.stopping or not result.is_final:
            self._kill()  # which also frees whatever memory it held
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_BYTES))
        log = self._log.read().decode(errors="replace")
        self._log.truncate(self._log.seek(0))  # the worker shares this position
        return replace(result, log=log, seconds=result.seconds or time.monotonic() - began)

    def rest(self) -> None:
        """Frees all that an idle worker holds. Its next job starts a new process."""
        self._kill()

    def close(self) -> None:
        self._kill()
        self._log.close()

    def _spawn(self) -> None:
        self._connection, theirs = Pipe()
        lifeline, ours = os.pipe()
        self._lifeline = os.fdopen(ours, "wb")
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "hpo.workers.process", str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            env=self.device.environment(),
            pass_fds=(theirs.fileno(), lifeline),
            start_new_session=True,  # Ctrl-C is for the node to act on
        )
        self._loaded: bytes | None = None
        theirs.close()
        # However this process dies, its end of the pipe closes. The kernel then signals the
        # worker and all that it started, without needing its GIL.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -self._process.pid)
        if sys.platform == "linux":
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        os.close(lifeline)

    def _watch(self, job: Job, checkpoint: Path, on_progress: Callable[[float], None]) -> Result:
        # Time is counted in polls, so that a node that was suspended blames no job for it.
        silent_s = stopping_s = 0.0
        try:
            if self._loaded is None:
                self._loaded = self.setup.objective
                self._connection.send((self._loaded, sys.path, self.device.kind, self._inputs))
            with suppress(BrokenPipeError):  # it may have left its reason in the pipe
                self._connection.send((job, checkpoint))
            started = False
            while stopping_s < STOP_GRACE_S:
                if self.stopping and not started:
                    break
                if self.stopping and not stopping_s:
                    self._process.terminate()
                    stopping_s = _POLL_S
                if self._connection.poll(_POLL_S):
                    silent_s, started = 0, True
                    if isinstance(message := self._connection.recv(), Result):
                        return message
                    if message is not None:
                        on_progress(message)
                    continue
                if self._process.poll() is not None:  # a child of its own holds the pipe open
                    return self._died()
                silent_s += _POLL_S
                stopping_s += _POLL_S if stopping_s else 0
                if silent_s > (self.setup.timeout_s if started else _LOADING_TIMEOUT_S):
                    return self._hung(silent_s)
        except (EOFError, OSError):
            return self._died()
        return Result(status="interrupted")

    def _hung(self, silent_s: float) -> Result:
        self._process.send_signal(signal.SIGUSR1)
        time.sleep(_POLL_S)  # for the stack to reach the log
        return Result(status="crashed", error=f"Timed out: no progress for {silent_s:.0f} s")

    def _died(self) -> Result:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._kill()
        code = self._process.returncode
        if code == -signal.SIGTERM:
            return Result(status="interrupted")
        how = f"of {signal.Signals(-code).name}" if code < 0 else f"with exit status {code}"
        hint = ", which often means that memory ran out" if code == -signal.SIGKILL else ""
        return Result(status="crashed", error=f"The worker died {how}{hint}")

    def _kill(self) -> None:
        self._process.kill()
        self._lifeline.close()
        self._process.wait()
        self._connection.close()
