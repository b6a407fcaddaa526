"""Runs an agenda's jobs in a folder, from wherever its last run stopped."""

import logging
import math
import secrets
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle

from hpo.conductor import Conductor, Pool, Watcher
from hpo.errors import InputError
from hpo.search.agenda import Agenda
from hpo.search.master import Master, restored_master
from hpo.spaces.stored import plain
from hpo.store import LOGS, ConfigReader, Contents, writing_store
from hpo.study_file import WorkersTable
from hpo.workers.cache import inputs_folder
from hpo.workers.checkpoints import Checkpoints
from hpo.workers.job import Objective, Setup

CHECKPOINTS = "checkpoints"
_BYTES_KEPT_AT_THE_END = 200e6  # small checkpoints help an extension, and large ones only litter

log = logging.getLogger("hpo")


@dataclass(frozen=True, kw_only=True)
class Work:
    agenda: Agenda
    objective: Objective
    workers: WorkersTable
    notes: Mapping[str, Any]  # for whoever reads the store
    # What must not change between runs, by the name that users know it by.
    identity: Mapping[str, Any] = field(default_factory=dict)
    inputs: tuple[str, ...] = ()
    restore_config: ConfigReader = dict
    top_budget: float = math.inf
    in_process: bool = False
    deliver: bool = False
    most_workers: int | None = None


def carry_out(work: Work, folder: Path, watch: Watcher | None = None) -> Contents:
    """Returns all that the store then holds."""
    pickled = b"" if work.in_process else _pickled(work.objective)
    notes = {**work.notes, "limits": asdict(work.agenda.limits), "versions": versions()}
    first_notes = {"id": secrets.token_hex(8), "identity": plain(work.identity), **notes}
    with writing_store(folder, first_notes) as store:
        contents = store.read(work.restore_config)
        if source := contents.notes.get("imported_from"):
            raise InputError(
                f"{folder} was imported from {source}, and cannot be continued. Give a new folder."
            )
        _refuse_changes(folder, contents.notes["identity"], first_notes["identity"])
        with store.transaction():
            store.note(**notes)
        conductor = Conductor(_restored_master(work.agenda, contents), store, folder, watch)
        setup = Setup(
            study_id=contents.notes["id"],
            objective=pickled,
            inputs=work.inputs,
            timeout_s=work.workers.timeout_minutes * 60,
            checkpoint_bytes=work.workers.checkpoint_gb * 1e9,
            top_budget=work.top_budget,
            deliver=work.deliver,
        )
        try:
            if conductor.has_work():
                checkpoints = Checkpoints(
                    folder.absolute() / CHECKPOINTS,
                    None if work.deliver else setup.checkpoint_bytes,
                    setup.top_budget,
                )
                with _open_pool(work, setup, checkpoints, folder) as pool:
                    conductor.conduct(pool, others_may_join=bool(work.workers.address))
                if not work.deliver:
                    checkpoints.tidy(_BYTES_KEPT_AT_THE_END)
        except BaseException as error:
            interrupted = not isinstance(error, Exception)
            with suppress(sqlite3.Error):  # the first error is the one to show
                conductor.close("interrupted" if interrupted else "failed")
            if interrupted:
                log.info("Nothing is lost: the same command carries on from here.")
            raise
        conductor.close("finished")
        return store.read(work.restore_config)


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("hpo-studies", "torch", "numpy", "ConfigSpace")}


def _restored_master(agenda: Agenda, contents: Contents) -> Master:
    agenda.memo = contents.notes.get("agenda", agenda.memo)
    ended = [(attempt.job, attempt.result) for attempt in contents.ended]
    if ended:
        log.info(f"Resuming after {len(ended)} finished jobs.")
    return restored_master(agenda, contents.jobs, ended, contents.notes.get("elapsed_s", 0.0))


def _refuse_changes(folder: Path, before: dict[str, Any], now: dict[str, Any]) -> None:
    changed = [name for name in before | now if before.get(name) != now.get(name)]
    if changed:
        lines = "".join(
            f"\n  {_difference(name, before.get(name), now.get(name))}" for name in changed
        )
        raise InputError(
            f"{folder} was started with other settings, and only its limits may change:{lines}\n"
            "Undo the change, or give a new folder."
        )


def _difference(name: str, before: Any, now: Any) -> str:
    if isinstance(before, dict) and isinstance(now, dict):
        keys = [key for key in before | now if before.get(key) != now.get(key)]
        return "; ".join(
            _difference(f"{name}.{key}", before.get(key), now.get(key)) for key in keys
        )
    return f"{name} was {before!r:.200}, and is now {now!r:.200}"


def _pickled(objective: Objective) -> bytes:
    try:
        pickled: bytes = cloudpickle.dumps(objective)
    except Exception as error:
        raise InputError(
            f"The objective cannot be sent to a worker ({error}). Open files, locks and "
            "connections inside it, or pass workers=0 to run it in this process."
        ) from error
    return pickled


@contextmanager
def _open_pool(work: Work, setup: Setup, checkpoints: Checkpoints, folder: Path) -> Iterator[Pool]:
    # Imported late: Dask is slow to load, and bad input should be reported at once.
    from hpo.workers.access import JOIN_FILE
    from hpo.workers.batch import BatchQueue, Request, supplying
    from hpo.workers.cluster import open_cluster
    from hpo.workers.devices import plan_devices
    from hpo.workers.in_process import InProcess

    inputs = inputs_folder() if work.inputs else folder
    if work.in_process:
        yield InProcess(work.objective, plan_devices(1)[0].kind, checkpoints, inputs)
        return
    workers, join_file = work.workers, folder / JOIN_FILE
    batch = None
    if workers.batch:
        request = Request(system="slurm" if workers.slurm else "pbs", **dict(workers.batch))
        batch = BatchQueue(request, setup.study_id, join_file, folder / LOGS)
    # Whoever submits jobs is on a login node, which is not for training.
    local = 0 if batch and workers.local is None else workers.local
    devices = plan_devices(local, most=work.most_workers) if local != 0 else []
    with (
        open_cluster(
            setup, devices, checkpoints, inputs, listen=workers.address, join_file=join_file
        ) as cluster,
        supplying(batch, cluster) if batch else nullcontext(),
    ):
        if devices:
            log.info(f"Workers on this machine: {', '.join(map(str, devices))}.")
        if workers.address:
            log.info(f"To add a machine, run there: hpo worker {join_file.absolute()}")
        yield cluster
