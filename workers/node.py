"""A node: one machine's workers and checkpoints. It outlives its connections to the master."""

import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from distributed.comm.addressing import get_address_host
from distributed.utils import get_ip

from hpo.workers.access import Access
from hpo.workers.attempt import describe
from hpo.workers.cache import use_inputs
from hpo.workers.checkpoints import Checkpoints
from hpo.workers.devices import Device, one_for_each_worker
from hpo.workers.events import (
    LOCAL,
    CheckpointsHeld,
    Event,
    JobEnded,
    JobProgressed,
    NodeLeaving,
    WorkerJoined,
)
from hpo.workers.folders import FolderService, copy_folder
from hpo.workers.job import Job, Result, Setup
from hpo.workers.sharing import Gpu
from hpo.workers.transport import Spoke
from hpo.workers.worker import Worker

_HAND_OVER_S = 12


@dataclass(frozen=True)
class Start:
    worker: str
    job: Job
    source: str | None  # the address, or LOCAL, of a node with a further checkpoint


@dataclass(frozen=True)
class Stop:
    worker: str


@dataclass(frozen=True)
class Finish:
    """The study has ended."""


Order = Start | Stop | Finish


class Node:
    def __init__(
        self, name: str, devices: list[Device], setup: Setup, checkpoints: Checkpoints, inputs: Path
    ) -> None:
        self.name = name
        self.finished = False
        self.unable: str | None = None  # why it can run no job
        self._setup = setup
        self._checkpoints = checkpoints
        self._inputs = inputs
        self.folders = FolderService(
            {"checkpoints": checkpoints.root, "inputs": inputs}, self._adopt
        )
        devices = one_for_each_worker(devices) if setup.shares_gpus else devices
        workers = (Worker(f"{name}/{n}", device, setup, inputs) for n, device in enumerate(devices))
        self._workers = {worker.name: worker for worker in workers}
        self._gpus = {
            gpu: Gpu([each for each in self._workers.values() if each.device.gpu == gpu])
            for gpu in {device.gpu for device in devices}
            if gpu
        }
        self._threads = ThreadPoolExecutor(len(devices) + 1)
        self._running: dict[str, tuple[Job, asyncio.Task[None]]] = {}
        # Each worker's last final result is told again after a reconnection, to be safe.
        self._last: dict[str, tuple[Job, Result]] = {}
        self._spoke: Spoke | None = None
        self._leaving = False
        self._handed_over: set[str] = set()

    async def serve(self, access: Access) -> None:
        """Works for the master until the connection ends. Raises OSError if there is none."""
        spoke = Spoke(
            access.address,
            security=access.security(),
            # Only the interface that leads to the master: by default Dask listens on all.
            host=get_ip(get_address_host(access.address)),
            protocol="tls",
            nthreads=1,
            memory_limit=0,
            death_timeout=10,
            dashboard=False,
        )
        spoke.handlers.update(self.folders.handlers())
        spoke.stream_handlers["hpo-order"] = self._obey
        try:
            await spoke
            await self._introduce(spoke)
            await spoke.finished()  # type: ignore[no-untyped-call]
        except RuntimeError as error:  # Dask's word for a start that failed
            raise ConnectionError(describe(error.__cause__ or error)) from error
        finally:
            self._spoke = None
            await spoke.close(timeout=2, executor_wait=False)

    async def leave(self) -> None:
        """Stops the jobs, which save their state, and hands the checkpoints over."""
        self._leaving = True
        self._tell(NodeLeaving(self.name))
        for name in self._running:
            self._workers[name].stopping = True
        await asyncio.gather(*(task for _, task in self._running.values()))
        if self.name != LOCAL and not self.finished and self._spoke:
            with suppress(OSError):
                await asyncio.wait_for(self._hand_over_idle(), _HAND_OVER_S)
        if spoke := self._spoke:
            await spoke.close(timeout=2, executor_wait=False)

    def renew(self, setup: Setup) -> None:
        """For a master that restarted. Running jobs carry on as they began."""
        self._setup = setup
        for worker in self._workers.values():
            worker.setup = setup

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()
        self._threads.shutdown(wait=False)

    async def _introduce(self, spoke: Spoke) -> None:
        held = self._checkpoints.survey()
        self._spoke = spoke
        self._tell(CheckpointsHeld(self.name, held))
        for name, worker in self._workers.items():
            job, _ = self._running.get(name) or self._last.get(name) or (None, None)
            self._tell(WorkerJoined(name, self.name, str(worker.device), job.name if job else None))
        if self._leaving:
            self._tell(NodeLeaving(self.name))
        for name, (job, result) in list(self._last.items()):
            await self._publish(name, job, result)

    def _obey(self, order: bytes) -> None:
        match pickle.loads(order):
            case Start(worker=name, job=job) if self._leaving:
                self._tell(JobEnded(name, job.name, Result(status="interrupted")))
            case Start(worker=name, job=job) as start:
                self._workers[name].stopping = False
                self._last.pop(name, None)
                self._running[name] = job, asyncio.create_task(self._run(start))
            case Stop(worker=name):
                self._workers[name].stopping = True
            case Finish():
                self.finished = True
                self._leave_soon()

    def _leave_soon(self) -> None:
        self._departure = asyncio.create_task(self.leave())

    async def _run(self, start: Start) -> None:
        job = start.job
        if start.source:
            with suppress(OSError):  # then the job starts from what is here, or from nothing
                await self._copy(self._peer(start.source), self.folders, job.run)
        worker = self._workers[start.worker]
        attempt, gpu = partial(self._attempt, worker, job), self._gpus.get(worker.device.gpu or "")
        try:
            result = await (gpu.run(job, attempt) if gpu else attempt())
        except Exception as error:  # whatever it is, the master must hear that the job ended
            result = Result(status="unable", error=describe(error))
        if result.status == "interrupted" and self._leaving and self.name != LOCAL:
            with suppress(OSError):
                await self._hand_over(job.run)
        await self._publish(start.worker, job, result)
        self._evict()
        if result.status == "unable" and self.name != LOCAL:
            self.unable = result.error
            self._leave_soon()

    async def _attempt(self, worker: Worker, job: Job) -> Result:
        loop = asyncio.get_running_loop()

        def on_progress(budget: float) -> None:
            loop.call_soon_threadsafe(self._tell, JobProgressed(worker.name, job.name, budget))

        use_inputs(self._inputs, self._setup.inputs)
        claimed = self._checkpoints.claim(job)
        result = await loop.run_in_executor(self._threads, worker.run, job, claimed, on_progress)
        self._tell(CheckpointsHeld(self.name, {job.run: self._checkpoints.adopt(job.run, claimed)}))
        if result.status == "crashed":  # then the node may be to blame, and not the config
            await asyncio.to_thread(self._checkpoints.check_room)
        return result

    async def _publish(self, worker: str, job: Job, result: Result) -> None:
        told = result
        if self._setup.deliver and result.status == "ok" and self.name != LOCAL:
            try:
                await self._hand_over(job.run)
            except OSError as error:  # the next attempt finds it finished, and sends it again
                told = Result(status="crashed", error=f"Sending it failed: {describe(error)}")
        if result.is_final:
            self._last[worker] = job, result
        self._running.pop(worker, None)
        self._tell(JobEnded(worker, job.name, told))

    async def _hand_over_idle(self) -> None:
        held = self._checkpoints.survey()
        for run in sorted(held.keys() - self._handed_over, key=lambda each: -held[each]):
            with suppress(FileNotFoundError):
                await self._hand_over(run)

    async def _hand_over(self, run: str) -> None:
        await self._copy(self.folders, self._peer(LOCAL), run)
        if self._leaving:
            self._handed_over.add(run)

    async def _copy(self, source: Any, target: Any, run: str) -> None:
        """It ends with the connection, since a write to a master that was killed can hang."""
        lost = asyncio.create_task(self._connected().finished())  # type: ignore[no-untyped-call]
        copying = asyncio.create_task(copy_folder(source, target, "checkpoints", run))
        try:
            await asyncio.wait([copying, lost], return_when=asyncio.FIRST_COMPLETED)
        finally:
            lost.cancel()
            copying.cancel()
            await asyncio.gather(copying, return_exceptions=True)
        if copying.cancelled():
            raise ConnectionError("the master has gone")
        copying.result()

    def _adopt(self, run: str, folder: Path) -> None:
        self._tell(CheckpointsHeld(self.name, {run: self._checkpoints.adopt(run, folder)}))
        if not any(job.run == run for job, _ in self._running.values()):
            self._evict()

    def _evict(self) -> None:
        if evicted := self._checkpoints.evict():
            self._tell(CheckpointsHeld(self.name, dict.fromkeys(evicted, 0)))

    def _peer(self, address: str) -> Any:
        spoke = self._connected()
        return spoke.scheduler if address == LOCAL else spoke.rpc(address)

    def _connected(self) -> Spoke:
        if not self._spoke:
            raise ConnectionError("the master is out of reach")
        return self._spoke

    def _tell(self, event: Event) -> None:
        if self._spoke:
            message = {"op": "hpo-event", "node": self.name, "event": pickle.dumps(event)}
            self._spoke.batched_send(message)
