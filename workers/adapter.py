"""An HpBandSter `Worker` as an objective."""

import copy
import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from hpo.errors import InputError
from hpo.workers.job import RunningJob

# What a Worker holds to talk to its dispatcher. None of it can be sent to another process.
_CONNECTIONS = ("thread_cond", "thread", "timer", "pyro_daemon")


def is_hpbandster_worker(objective: object) -> bool:
    module = sys.modules.get("hpbandster.core.worker")  # loaded already, if there is a subclass
    kind = objective if isinstance(objective, type) else type(objective)
    return module is not None and issubclass(kind, module.Worker)


def config_id(trial: int) -> tuple[int, int, int]:
    """HpBandSter's name for a trial."""
    return 0, 0, trial


class WorkerObjective:
    def __init__(self, worker: Any) -> None:
        """A class is instantiated once in each process that runs jobs."""
        self._create = _constructor(worker) if isinstance(worker, type) else _copier(worker)

    @cached_property
    def _worker(self) -> Any:
        return self._create()

    def __call__(self, job: RunningJob) -> Any:
        returned = self._worker.compute(
            config_id=config_id(job.trial),
            config=job.config,
            budget=float(job.budget),
            working_directory=str(job.folder),
        )
        if not (isinstance(returned, Mapping) and "loss" in returned):
            raise TypeError(f"compute returned {returned!r:.60}. Return a dict with a 'loss'.")
        print(f"info: {returned.get('info')}")
        return returned["loss"]


def _constructor(kind: type) -> Callable[[], Any]:
    for arguments in ({"run_id": "hpo"}, {}):
        with suppress(TypeError):
            inspect.signature(kind).bind(**arguments)
            return partial(kind, **arguments)
    raise InputError(f"{kind.__name__} takes arguments besides run_id. Pass an instance of it.")


def _copier(worker: Any) -> Callable[[], Any]:
    detached = copy.copy(worker)
    vars(detached).update(dict.fromkeys(_CONNECTIONS))
    return partial(copy.copy, detached)
