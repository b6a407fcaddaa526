"""The benchmark's tasks. Those set aside were chosen before any tuning, and took no part in it."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from benchmarks.optimizers import synthetic, tables
from benchmarks.optimizers.peers import PEERS
from benchmarks.optimizers.simulation import Task


@dataclass(frozen=True)
class Entry:
    kind: Literal["real", "surrogate", "synthetic"]
    load: Callable[[Path], Task]  # from the folder of curves
    set_aside: bool = False


def _taskset(name: str, set_aside: bool = False) -> Entry:
    return Entry("real", partial(tables.taskset, name=name), set_aside)


def _surrogate(name: str, set_aside: bool = False) -> Entry:
    return Entry("surrogate", partial(tables.surrogate, name=name), set_aside)


TASKS = {
    "taskset-lstm-avg": _taskset("patch128_LSTM128_avg_bs64"),
    "taskset-lstm": _taskset("patch128_LSTM128_bs64"),
    "taskset-gru": _taskset("patch32_GRU64_avg_bs128", set_aside=True),
    "taskset-irnn": _taskset("patch32_IRNN64_relu_last_bs128"),
    "taskset-lstm-e128": _taskset("patch32_LSTM128_E128_bs128"),
    "taskset-vrnn": _taskset("patch32_VRNN64_relu_avg_bs128", set_aside=True),
    "lcbench-blood": Entry("real", tables.lcbench),
    "kim-cnn": Entry("real", lambda _: tables.kim_cnn()),
    "yahpo-168330": _surrogate("168330", set_aside=True),
    "yahpo-189908": _surrogate("189908", set_aside=True),
    "mixed": Entry("synthetic", lambda _: synthetic.mixed(), set_aside=True),
    "misleading": Entry("synthetic", lambda _: synthetic.misleading()),
}


def add_task_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--curves", type=Path, default=Path("../shared/data/curves"))
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS), metavar="TASK")
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS), metavar="PEER")
