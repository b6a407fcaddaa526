"""Keeps a number of Slurm or PBS jobs in the queue, each of which runs `hpo worker`."""

import logging
import shlex
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from dask.utils import parse_bytes

from hpo.errors import HpoError, InputError, missing_extra
from hpo.workers.cluster import Cluster
from hpo.workers.events import Notice

_POLL_S = 10
_FRUITLESS_ROUNDS = 3  # of jobs that end without having done any work
_WAIT_FOR_MASTER_MINUTES = 15  # a waiting job holds its GPUs

_LISTING = {
    "slurm": "squeue --noheader --format %i --states CF,PD,R,S --name",
    "pbs": "qselect -s HQRTW -N",
}

log = logging.getLogger("hpo")


@dataclass(frozen=True, kw_only=True)
class Request:
    system: Literal["slurm", "pbs"]
    jobs: int
    cores: int
    memory: str
    gpus: int
    workers: int | None
    walltime: str | None
    queue: str | None
    account: str | None
    directives: list[str]
    prologue: list[str]


class BatchQueue:
    """Jobs are found by name, so a master that restarts takes over those of its last run."""

    def __init__(self, request: Request, study_id: str, join_file: Path, logs: Path) -> None:
        try:
            from dask_jobqueue.pbs import PBSJob
            from dask_jobqueue.slurm import SLURMJob
        except ImportError as error:
            raise missing_extra(f"[workers.{request.system}]", "cluster", error) from error
        self.request, self.logs, self._name = request, logs, f"hpo-{study_id[:10]}"
        settings = {
            name: getattr(request, name)
            for name in ("cores", "memory", "walltime", "queue", "account")
        }
        directives = list(request.directives)
        try:
            if request.system == "slurm":
                directives += [f"--gres=gpu:{request.gpus}"] if request.gpus else []
            elif request.gpus:
                megabytes = parse_bytes(request.memory) // 10**6
                wanted = f"ncpus={request.cores}:mem={megabytes}MB:ngpus={request.gpus}"
                settings["resource_spec"] = f"select=1:{wanted}"
            kind = SLURMJob if request.system == "slurm" else PBSJob
            template: Any = kind(job_name=self._name, job_extra_directives=directives, **settings)
        except ValueError as error:
            raise InputError(
                f'[workers.{request.system}]: {error} Write memory as in "32GB".'
            ) from error
        command = [sys.executable, "-P", "-m", "hpo", "worker", str(join_file.absolute())]
        command += ["--cores", str(request.cores), "--wait", str(_WAIT_FOR_MASTER_MINUTES)]
        command += ["--workers", str(request.workers)] if request.workers else []
        self._submit, self._cancel = template.submit_command, template.cancel_command
        lines = [template.shebang, template.job_header, *request.prologue]
        self.script = "\n".join([*lines, f"exec {shlex.join(command)}", ""])

    def top_up(self) -> int:
        """Returns how many jobs it submitted."""
        missing = max(0, self.request.jobs - len(self._listed()))
        for _ in range(missing):
            self._call([self._submit], self.script)
        return missing

    def cancel(self) -> None:
        if jobs := self._listed():
            self._call([self._cancel, *jobs])

    def _listed(self) -> list[str]:
        return self._call([*_LISTING[self.request.system].split(), self._name]).split()

    def _call(self, command: list[str], script: str = "") -> str:
        try:
            self.logs.mkdir(exist_ok=True)  # both systems put a job's output where it was submitted
            return subprocess.run(
                command,
                input=script,
                cwd=self.logs,
                capture_output=True,
                text=True,
                check=True,
                timeout=120,
            ).stdout
        except (OSError, subprocess.SubprocessError) as error:
            reason = str(getattr(error, "stderr", None) or error).strip()
            raise InputError(
                f"{command[0]} failed: {reason}. Run this where {self.request.system} can be "
                f"reached, and check [workers.{self.request.system}]."
            ) from error


@contextmanager
def supplying(queue: BatchQueue, cluster: Cluster) -> Iterator[None]:
    """Replaces the jobs that end, and cancels them all on the way out."""
    closing = threading.Event()
    keeper = threading.Thread(target=_keep, args=(queue, cluster, closing), daemon=True)
    try:
        log.info(f"Submitted {queue.top_up()} {queue.request.system} jobs.")
        keeper.start()
        yield
    finally:
        closing.set()
        if keeper.is_alive():
            keeper.join()
        if cluster.finished:
            cluster.dismiss_nodes()
        with suppress(HpoError):  # then they leave by themselves, once they miss the master
            queue.cancel()
            cluster.wait_for_nodes_to_leave()  # they hand their checkpoints over


def _keep(queue: BatchQueue, cluster: Cluster, closing: threading.Event) -> None:
    fruitless, signs_of_work = 0, cluster.signs_of_work
    while not closing.wait(_POLL_S):
        if signs_of_work != (signs_of_work := cluster.signs_of_work):
            fruitless = 0
        try:
            fruitless += queue.top_up()
        except HpoError as error:  # a busy controller is no reason to stop
            cluster.post(Notice(str(error)))
        if fruitless >= _FRUITLESS_ROUNDS * queue.request.jobs and not cluster.has_remote_nodes:
            cluster.failure = (
                f"{fruitless} {queue.request.system} jobs in a row ended without doing any work. "
                f"Their output is in {queue.logs}."
            )
            return
