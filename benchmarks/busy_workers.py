"""How much of their time workers spend in jobs.

    python -m benchmarks.busy_workers            32 real workers on jobs that sleep 2 s
    python -m benchmarks.busy_workers hpbandster the same for HpBandSter's BOHB (pip install it)
    python -m benchmarks.busy_workers simulated  1,000 workers on five-minute jobs

The share is taken from when every worker has begun a job until the last job begins, so neither
starting up nor the last jobs' tail counts for anyone.
"""

import logging
import multiprocessing
import os
import random
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from hpo.spaces.building import build_space
from hpo.spaces.kim_cnn import KIM_CNN

WORKERS, JOB_S, RUN_S = 32, 2.0, 45
SPACE = build_space(KIM_CNN, {}).searched


def loss_of(config, budget):
    return (np.log10(config["learning_rate"]) + 3) ** 2 + config["dropout"] + 1 / budget


def sleeper(log: Path):
    def sleep(config, budget):
        began = time.time()
        time.sleep(JOB_S)
        with log.open("a") as file:
            file.write(f"{os.getpid()} {began} {time.time()}\n")
        return loss_of(config, budget)

    return sleep


def busy_share(spans, workers: int) -> float:
    names, began, ended = np.array(spans, dtype=float).T
    first = max(began[names == name].min() for name in set(names))
    last = began.max()
    return (ended.clip(first, last) - began.clip(first, last)).sum() / (workers * (last - first))


def ours(folder: Path) -> None:
    import hpo

    sleep = sleeper(folder / "spans")
    hpo.optimize(
        lambda job: sleep(job.config, job.budget),
        SPACE,
        hours=RUN_S / 3600,
        workers=WORKERS,
        directory=folder / "study",
    )


def hpbandster(folder: Path) -> None:
    import serpent
    from hpbandster.core.nameserver import NameServer
    from hpbandster.core.worker import Worker
    from hpbandster.optimizers import BOHB

    # It predates NumPy 2, whose scalars its serialiser does not know.
    serpent.register_class(
        np.generic, lambda value, to, out, level: to._serialize(value.item(), out, level)
    )
    logging.disable(logging.WARNING)
    sleep = sleeper(folder / "spans")

    class Sleeper(Worker):
        def compute(self, config, budget, **_):
            return {"loss": float(sleep(config, budget)), "info": {}}

    server = NameServer(run_id="busy", host="127.0.0.1", port=0)
    host, port = server.start()
    place = {"run_id": "busy", "host": host, "nameserver": host, "nameserver_port": port}
    fork = multiprocessing.get_context("fork")
    workers = [
        fork.Process(target=lambda: Sleeper(**place).run(), daemon=True) for _ in range(WORKERS)
    ]
    for worker in workers:
        worker.start()
    master = BOHB(SPACE, min_budget=1, max_budget=27, **place)
    master.wait_for_workers(WORKERS)
    # Enough brackets that it never runs short of jobs; it is cut off after the same time as ours.
    threading.Thread(target=master.run, args=(1000, WORKERS), daemon=True).start()
    time.sleep(RUN_S)
    for worker in workers:
        worker.kill()


def simulated(folder: Path, workers: int = 1000, latency_s: float = 0.02) -> float:
    """The real core and store, charged their real time, one event after another."""
    from hpo import Optimizer
    from hpo.search.agenda import StudyAgenda
    from hpo.search.limits import Limits
    from hpo.search.master import Master
    from hpo.store import StoredAttempt, writing_store
    from tests.simulation import Simulation

    rng, spans = random.Random(0), []

    class Charged(Simulation):
        def send(self, event):
            began, jobs, attempts, self.starts = (
                time.perf_counter(),
                len(self.jobs),
                len(self.attempts),
                [],
            )
            super().send(event)
            if self.jobs[jobs:] or self.attempts[attempts:]:
                with store.transaction():
                    for job in self.jobs[jobs:]:
                        store.add_job(job)
                    for attempt in self.attempts[attempts:]:
                        store.add_attempt(StoredAttempt(**vars(attempt), finished_s=self.now))
            self.now += time.perf_counter() - began
            for order in self.starts:
                length = lengths.setdefault(order.job.name, rng.uniform(270, 330))
                start = self.now + latency_s
                spans.append((int(order.worker.partition("/")[2]), start, start + length))
                super()._start(order)

        def _start(self, order):
            self.starts.append(order)

    lengths: dict[str, float] = {}
    agenda = StudyAgenda(
        Optimizer(SPACE, 1, 27), Limits(budget=12 * workers), sign=1, finalists=0, seed=0
    )
    simulation = Charged(
        Master(agenda, []),
        lambda job: loss_of(job.config, job.budget),
        lambda job, start: lengths[job.name] + latency_s,
    )
    simulation.at(0, simulation.add_node, "cluster", workers)
    with writing_store(folder, {}) as store:
        simulation.run()
    print(f"{len(spans):,} jobs")
    return busy_share(spans, workers)


def main() -> None:
    which = sys.argv[1] if sys.argv[1:] else "hpo"
    with tempfile.TemporaryDirectory() as scratch:
        if which == "simulated":
            share = simulated(Path(scratch))
        else:
            {"hpo": ours, "hpbandster": hpbandster}[which](Path(scratch))
            spans = [line.split() for line in Path(scratch, "spans").read_text().splitlines()]
            print(f"{len(spans):,} jobs")
            share = busy_share(spans, WORKERS)
    print(f"{which}: workers were busy {share:.1%} of the time", flush=True)
    os._exit(0)  # HpBandSter's threads would wait for ever for the killed workers


if __name__ == "__main__":
    main()
