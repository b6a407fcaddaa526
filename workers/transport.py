"""Dask, set up to carry orders and events. It schedules nothing: retries are the master's."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import dask.config
from distributed import Scheduler, Worker
from distributed.comm.addressing import parse_host_port

from hpo.errors import InputError

EVERY_INTERFACE = "0.0.0.0"
_DEFAULT_PORT = 8786
_SETTINGS = {
    "admin.system-monitor.gil.enabled": False,
    "admin.system-monitor.interval": "10s",
    "admin.tick.interval": "500ms",
    "comm.timeouts.connect": "5s",
    "diagnostics.nvml": False,
    "scheduler.active-memory-manager.start": False,
    "scheduler.work-stealing": False,
    "worker.profile.enabled": False,
}


def parse_address(address: str) -> tuple[str, int]:
    with suppress(ValueError):
        host, port = parse_host_port(address, _DEFAULT_PORT)
        if 0 <= port < 1 << 16:
            return host or EVERY_INTERFACE, port
    raise InputError(f"{address!r} is not an address. Write HOST:PORT, as in login1:8786.")


def versions() -> str:
    """What a node and its master must have in common."""
    return f"hpo {version('hpo-studies')} on Python {sys.version_info[0]}.{sys.version_info[1]}"


@contextmanager
def dask_settings() -> Iterator[None]:
    # No job runs in a node's own process, so a node that is silent this long is not merely busy.
    patience_s = int(os.environ.get("HPO_SILENCE_S", 60))
    # Dask's ten keep-alive probes need a second each.
    silence = {
        "scheduler.worker-ttl": f"{patience_s}s",
        "comm.timeouts.tcp": f"{max(11, patience_s)}s",
    }
    loggers = [logging.getLogger(name) for name in ("distributed", "tornado")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:  # lost connections are routine here, and reported in our own words
        logger.setLevel(logging.CRITICAL + 1)
    try:
        with dask.config.set(
            {f"distributed.{key}": each for key, each in (_SETTINGS | silence).items()}
        ):
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


class _Bare:
    """A Dask server without the parts that only its tasks and dashboard need."""

    local_directory: str

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Dask makes a scratch folder, and imports from it. A kill would leave it behind."""
        with TemporaryDirectory() as scratch, dask.config.set({"temporary-directory": scratch}):
            super().__init__(*args, **kwargs)
            sys.path.remove(self.local_directory)

    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        """Even with no dashboard, Dask opens an HTTP port that asks for no certificate."""
        self.http_server = SimpleNamespace(port=0, address="", stop=lambda: None)
        self.http_application = SimpleNamespace(applications=[])


class Hub(_Bare, Scheduler):  # type: ignore[misc]
    """The master's end."""


class Spoke(_Bare, Worker):  # type: ignore[misc]
    """A node's end."""
