"""Shows a run's progress: live on a terminal, and as plain lines in a log."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from hpo.analysis.formatting import format_count, format_duration
from hpo.conductor import Watcher
from hpo.search.agenda import StudyAgenda
from hpo.search.master import Master, WorkerState

_LOG_EVERY_S = 15
_REDRAW_EVERY_S = 0.25
_WORKERS_SHOWN = 12

log = logging.getLogger("hpo")


@contextmanager
def showing_progress() -> Iterator[Watcher]:
    console = Console(stderr=True)
    live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
    every_s = _REDRAW_EVERY_S if console.is_terminal else _LOG_EVERY_S
    shown_at, shown = math.inf, ""

    def watch(master: Master) -> None:
        nonlocal shown_at, shown
        shown_at = min(shown_at, time.monotonic())  # counted from the first call
        if time.monotonic() - shown_at < every_s:
            return
        shown_at = time.monotonic()
        workers = {name: each for name, each in master.workers().items() if each.present}
        share, line = _summary(master, workers)
        if console.is_terminal:
            lines = [f"  {name}  {_activity(each)}" for name, each in workers.items()]
            text = Text("\n".join([line, *lines[:_WORKERS_SHOWN]]))
            live.start()
            live.update(Group(ProgressBar(1, share, width=60), Text(), text), refresh=True)
        elif line != shown:
            log.info(shown := line)

    try:
        yield watch
    finally:
        live.stop()


def _summary(master: Master, workers: dict[str, WorkerState]) -> tuple[float, str]:
    agenda, elapsed_s = master.agenda, master.elapsed_s
    spent, parts = agenda.spent, []
    if isinstance(agenda, StudyAgenda):
        parts.append(format_count(len(agenda.standings.ended), "trial"))
        for job, result in map(agenda.standings.ended.__getitem__, agenda.standings.leaders(1)):
            parts.append(f"leader {result.score:.1%} (trial {job.trial}, at epoch {job.budget:g})")
    else:  # its jobs are long, and start from nothing
        spent += sum(each.reached or 0 for each in workers.values())
    limit = f" of {agenda.limits.budget:g}" if agenda.limits.budget < math.inf else ""
    parts.insert(0, f"{format_duration(elapsed_s)}: {spent:g}{limit} epochs")
    left_s = agenda.limits.seconds_left(spent, elapsed_s)
    if not master.has_workers:
        parts.append("waiting for workers")
    elif left_s < math.inf:
        parts.append(f"about {format_duration(left_s)} left")
    return elapsed_s / (elapsed_s + left_s or 1), ", ".join(parts)


def _activity(worker: WorkerState) -> str:
    if worker.job is None:
        return "idle"
    return worker.job + (f", at {worker.reached:g}" if worker.reached else "")
