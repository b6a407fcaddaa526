"""The master's side of a cluster: a Dask scheduler and the local node, on a thread of their own."""

import asyncio
import pickle
import queue
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from distributed import SchedulerPlugin
from distributed.comm.addressing import unparse_host_port

from hpo.errors import InputError
from hpo.workers.access import Access
from hpo.workers.checkpoints import Checkpoints
from hpo.workers.devices import Device
from hpo.workers.events import LOCAL, Event, JobEnded, JobProgressed, NodeLeft, Notice, WorkerJoined
from hpo.workers.job import Job, Setup
from hpo.workers.node import Finish, Node, Order, Start, Stop
from hpo.workers.transport import EVERY_INTERFACE, Hub, dask_settings, parse_address, versions
from hpo.workers.worker import STOP_GRACE_S

_LEAVING_S = STOP_GRACE_S + 15


class Cluster(SchedulerPlugin):
    """The public methods are for the master's thread, and the others run on Dask's."""

    def __init__(self, setup: Setup, local: Node) -> None:
        self.finished = False  # whether the study has ended, so that nodes need not wait for it
        self.failure: str | None = None  # why no worker will ever come
        self.signs_of_work = 0
        self._setup = setup
        self._local = local
        self._events: queue.SimpleQueue[tuple[Event, str]] = queue.SimpleQueue()
        self._addresses: dict[str, str] = {}  # by node
        self._superseded: set[str] = set()
        # By worker, as far as the master has heard: an order is for the connection that it knew.
        self._routes: dict[str, str] = {}

    @property
    def has_remote_nodes(self) -> bool:
        return bool(self._addresses.copy().keys() - {LOCAL})

    def next_event(self, timeout_s: float) -> Event | None:
        try:
            event, address = self._events.get(timeout=timeout_s)
        except queue.Empty:
            return None
        if isinstance(event, WorkerJoined):
            self._routes[event.worker] = address
        return event

    def post(self, event: Event) -> None:
        self._events.put((event, ""))

    def start_job(self, worker: str, job: Job, source: str | None) -> None:
        """`source` is a node that holds a further checkpoint than the worker's own does."""
        address = source if source in (None, LOCAL) else self._addresses.get(source or "")
        self._send(self._routes[worker], Start(worker, job, address))

    def stop_job(self, worker: str) -> None:
        self._send(self._routes[worker], Stop(worker))

    def dismiss_nodes(self) -> None:
        for node, address in self._addresses.copy().items():
            if node != LOCAL:
                self._send(address, Finish())
        self.wait_for_nodes_to_leave()

    def wait_for_nodes_to_leave(self) -> None:
        deadline = time.monotonic() + (3 if self.finished else _LEAVING_S)
        while self.has_remote_nodes and time.monotonic() < deadline:
            time.sleep(0.02)

    @contextmanager
    def running(self, access: Access, host: str, port: int) -> Iterator[int]:
        """Yields the port that the scheduler listens on."""
        listening: Future[int] = Future()
        serving = self._serve(access, host, port, listening)
        thread = threading.Thread(target=asyncio.run, args=(serving,), name="hpo", daemon=True)
        thread.start()
        try:
            yield listening.result()
        finally:
            if not listening.exception():
                self._loop.call_soon_threadsafe(self._closing.set)
            thread.join(_LEAVING_S)

    def _send(self, address: str, order: Order) -> None:
        message = {"op": "hpo-order", "order": pickle.dumps(order)}

        def send() -> None:
            if address in self._hub.workers:
                self._hub.worker_send(address, message)

        self._loop.call_soon_threadsafe(send)

    async def _serve(self, access: Access, host: str, port: int, listening: Future[int]) -> None:
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        try:
            self._hub = hub = Hub(
                host=host,
                port=port,
                protocol="tls",
                security=access.security(),
                dashboard=False,
                plugins=[self],
            )
            hub.handlers.update(self._local.folders.handlers(), hpo_setup=self._give_setup)
            hub.stream_handlers["hpo-event"] = self._hear
            await hub
        except Exception as error:
            listening.set_exception(error.__cause__ or error)
            return
        listening.set_result(hub.port)
        own = unparse_host_port("127.0.0.1" if host == EVERY_INTERFACE else host, hub.port)
        local = asyncio.create_task(self._keep_local(replace(access, address=f"tls://{own}")))
        await self._closing.wait()
        await self._local.leave()
        local.cancel()
        await asyncio.wait([local], timeout=3)
        await hub.close()

    async def _keep_local(self, access: Access) -> None:
        while not self._closing.is_set():
            try:
                await self._local.serve(access)
            except OSError as error:
                self.post(Notice(f"This machine's workers cannot reach the master: {error}"))
                await asyncio.sleep(1)

    def _give_setup(self, node: str, node_versions: str) -> dict[str, Any]:
        if node_versions != versions():
            refusal = f"{node} runs {node_versions}, and the master runs {versions()}"
            self.post(Notice(f"Refused a node: {refusal}."))
            return {"refusal": refusal}
        return {"setup": pickle.dumps(self._setup)}

    def _hear(self, worker: str, node: str, event: bytes) -> None:
        """Dask calls the node's connection a worker."""
        if worker in self._superseded or worker not in self._hub.workers:
            return  # the node tells it all again when it is back
        if (earlier := self._addresses.get(node, worker)) != worker:  # back before it was missed
            self._superseded.add(earlier)
            self.post(NodeLeft(node))
        self._addresses[node] = worker
        heard = pickle.loads(event)
        if isinstance(heard, JobEnded):
            self.signs_of_work += heard.result.status != "unable"
        self.signs_of_work += isinstance(heard, JobProgressed)
        self._events.put((heard, worker))

    def remove_worker(self, scheduler: Any, worker: str, **details: Any) -> None:
        self._superseded.discard(worker)
        for node in [node for node, address in self._addresses.items() if address == worker]:
            del self._addresses[node]
            self.post(NodeLeft(node))


@contextmanager
def open_cluster(
    setup: Setup,
    devices: list[Device],
    checkpoints: Checkpoints,
    inputs: Path,
    *,
    listen: str | None,
    join_file: Path,
) -> Iterator[Cluster]:
    """Without `listen`, it is on loopback and no other process has its certificate."""
    host, port = parse_address(listen) if listen else ("127.0.0.1", 0)
    # Nodes that are waiting for this master hold the certificate of its last run.
    access = Access.read(join_file) if listen and join_file.exists() else Access.new()
    with ExitStack() as stack:
        local = stack.enter_context(closing(Node(LOCAL, devices, setup, checkpoints, inputs)))
        stack.enter_context(dask_settings())
        cluster = Cluster(setup, local)
        try:
            port = stack.enter_context(cluster.running(access, host, port))
        except OSError as error:
            raise InputError(
                f"Cannot listen on {host}:{port} ({error}). "
                "Give an address of this machine and a free port, or port 0 for any."
            ) from error
        if listen:
            name = socket.gethostname() if host == EVERY_INTERFACE else host
            replace(access, address=f"tls://{unparse_host_port(name, port)}").write(join_file)
        yield cluster
        if cluster.finished:
            join_file.unlink(missing_ok=True)
            cluster.dismiss_nodes()
