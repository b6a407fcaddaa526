"""`hpo worker`: a node that joins a study, and waits for its master whenever that is away."""

import asyncio
import errno
import logging
import pickle
import secrets
import shutil
import socket
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from distributed.comm.addressing import unparse_host_port
from distributed.core import rpc

from hpo.errors import HpoError, InputError, Interrupted, stop_signals
from hpo.workers.access import Access
from hpo.workers.attempt import describe
from hpo.workers.cache import (
    checkpoints_folder,
    drop_abandoned_checkpoints,
    inputs_folder,
    trim_inputs,
    use_inputs,
)
from hpo.workers.checkpoints import Checkpoints
from hpo.workers.devices import Device
from hpo.workers.folders import FolderService, copy_folder
from hpo.workers.job import Setup
from hpo.workers.node import Node
from hpo.workers.transport import dask_settings, parse_address, versions

_RETRY_S = 1

log = logging.getLogger("hpo")


@dataclass
class Membership:
    join_file: Path
    devices: list[Device]
    wait_s: float
    address: str | None = None  # instead of the join file's, say through a tunnel

    def __post_init__(self) -> None:
        self._name = f"{socket.gethostname().partition('.')[0]}-{secrets.token_hex(2)}"
        self._node: Node | None = None
        self._setup: Setup | None = None
        self._access = Access.read(self.join_file)
        if self.address:
            self.address = unparse_host_port(*parse_address(self.address))

    def run(self) -> None:
        """Returns when the study has ended."""
        drop_abandoned_checkpoints()
        with dask_settings():
            asyncio.run(self._until_signalled())

    async def _until_signalled(self) -> None:
        signals: asyncio.Queue[int] = asyncio.Queue()
        for number in stop_signals():
            asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
        working, signalled = asyncio.create_task(self._work()), asyncio.create_task(signals.get())
        try:
            await asyncio.wait([working, signalled], return_when=asyncio.FIRST_COMPLETED)
        finally:
            if self._node:
                await self._node.leave()
                self._node.close()
        if signalled.done():
            raise Interrupted(signalled.result())
        working.result()
        log.info("The study has ended.")
        if self._setup:
            shutil.rmtree(checkpoints_folder(self._setup.study_id), ignore_errors=True)

    async def _work(self) -> None:
        last_contact, last_trouble = time.monotonic(), None
        # The master deletes its join file when the study ends.
        while not (self._node and self._node.finished) and self.join_file.exists():
            try:
                node = await self._prepare()
                devices = ", ".join(map(str, self.devices))
                log.info(f"{self._name} joins {self._access.address} with {devices}.")
                await node.serve(self._access)
                if node.unable:
                    raise HpoError(
                        f"This node can run no job. {node.unable}. Mend that and rejoin."
                    )
                last_contact, last_trouble = time.monotonic(), None
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
                    raise HpoError(
                        f"This node's cache cannot be written ({error}). "
                        "Free some space, or set HPO_CACHE to another disk."
                    ) from error
                if time.monotonic() - last_contact > self.wait_s:
                    raise HpoError(
                        f"The master at {self._access.address} has been out of reach for "
                        f"{self.wait_s / 60:g} minutes ({describe(_root(error))}). Check that "
                        "`hpo run` is running and that this node may connect to its port."
                    ) from error
                if last_trouble != (last_trouble := describe(_root(error))):
                    log.info(f"Waiting for the master ({last_trouble}).")
                await asyncio.sleep(_RETRY_S)

    async def _prepare(self) -> Node:
        with suppress(InputError):  # a network file system may fail to read it for a moment
            self._access = Access.read(self.join_file)  # the master may have moved
        access = self._access
        if self.address:
            self._access = access = replace(access, address=f"tls://{self.address}")
        connection = access.security().get_connection_args("worker")
        async with rpc(access.address, connection_args=connection) as master:
            try:
                reply = await master.hpo_setup(node=self._name, node_versions=versions())
            except OSError as error:
                if isinstance(_root(error), ssl.SSLCertVerificationError):
                    raise InputError(
                        f"{self.join_file} is for another study than the one at {access.address}. "
                        "Copy that study's own join file."
                    ) from error
                raise
            if "refusal" in reply:
                raise InputError(f"Refused: {reply['refusal']}. Install the master's version.")
            setup: Setup = pickle.loads(reply["setup"])
            await self._fetch_inputs(master, setup)
        if self._node and self._setup and self._setup.study_id == setup.study_id:
            self._node.renew(setup)
        else:
            if self._node:  # the join file now leads to another study
                await self._node.leave()
                self._node.close()
            root = checkpoints_folder(setup.study_id)
            checkpoints = Checkpoints(root, setup.checkpoint_bytes, setup.top_budget)
            self._node = Node(self._name, self.devices, setup, checkpoints, inputs_folder())
        self._setup = setup
        return self._node

    async def _fetch_inputs(self, master: rpc, setup: Setup) -> None:
        inputs = inputs_folder()
        for name in setup.inputs:
            if not (inputs / name).exists():
                log.info(f"Fetching {name}.")
                trim_inputs(inputs)
                await copy_folder(master, FolderService({"inputs": inputs}), "inputs", name)
        use_inputs(inputs, setup.inputs)


def _root(error: BaseException) -> BaseException:
    """Dask wraps an error several times over."""
    cause = error.__cause__ or getattr(error, "real_error", None) or error.__context__
    return _root(cause) if isinstance(cause, Exception) else error
