"""Times a whole Kim CNN training step, Adam included, beside textbook PyTorch.

    python -m benchmarks.kim_step [DATA] [--threads N] [--only NAME ...]

Each contender runs in a process of its own, on the same batches and first weights. Memory is how
far its peak during the timed steps lies above what it held with only the libraries loaded. Working
memory leaves out the weights and Adam's two moments, which are the same for all. Linux only.
"""

import argparse
import ctypes
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

from benchmarks.kim_contenders import CASES, config_of, new_step
from benchmarks.setting_up import patents
from hpo.workers.devices import Device

CONTENDERS = (
    "hpo",
    "hpo float32",
    "textbook float32",
    "textbook bfloat16",
    "textbook bfloat16 compiled",
)
LEAST_STEPS, MOST_STEPS, SECONDS_EACH = 2, 20, 6


def peak_bytes(*, reset: bool) -> int:
    if reset:  # to what is really in use now
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(data: Path, case: str, contender: str) -> dict[str, float]:
    corpus = patents(data, CASES[case]["corpus"])
    config, rng = config_of(case), np.random.default_rng(0)
    tiny = config | {"vocabulary_size": 99, "filters": 8, "sequence_length": 9}
    new_step(contender, tiny, corpus)[0](np.arange(4))  # which loads the libraries
    before = peak_bytes(reset=True)
    step, weight_bytes = new_step(contender, config, corpus)

    def timed_step() -> float:
        batch, began = rng.choice(len(corpus), config["batch_size"], replace=False), perf_counter()
        step(batch)
        return perf_counter() - began

    timed_step()  # which compiles
    peak_bytes(reset=True)
    seconds = []
    while len(seconds) < LEAST_STEPS or (len(seconds) < MOST_STEPS and sum(seconds) < SECONDS_EACH):
        seconds.append(timed_step())
    total = peak_bytes(reset=False) - before
    return {"seconds": median(seconds), "total": total, "working": total - 3 * weight_bytes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(arguments.data, *arguments.measure)))
        return
    print("| Case | Contender | Step | Times ours | Memory | Working memory |\n" + "|---" * 6 + "|")
    for case in CASES:
        ours = None
        for contender in arguments.only:
            command = ["-m", "benchmarks.kim_step", arguments.data, "--measure", case, contender]
            environment = Device(arguments.threads).environment()  # the same for everyone
            found = json.loads(subprocess.check_output([sys.executable, *command], env=environment))
            ours = ours or found["seconds"]
            print(
                f"| {case} | {contender} | {found['seconds'] * 1e3:,.0f} ms "
                f"| {found['seconds'] / ours:.1f} | {found['total'] / 1e6:,.0f} MB "
                f"| {found['working'] / 1e6:,.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
