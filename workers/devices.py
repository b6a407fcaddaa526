"""How many workers a machine carries, and what each may use."""

import os
import platform
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace

from dask.system import CPU_COUNT
from distributed.system import MEMORY_LIMIT

_WORKER_BYTES = 4e9  # enough for the largest config of the papers' spaces
_MOST_CPU_WORKERS = 8  # beyond this, faster jobs help a search more than more of them do
# One small step leaves a GPU idle while Python prepares the next, and other workers fill the gaps.
_MOST_ON_A_GPU = 3
_GPU_WORKER_MIB = 7_000  # a job that needs more gets the GPU to itself
_THREAD_VARIABLES = ("OMP", "MKL", "OPENBLAS", "NUMBA")


@dataclass(frozen=True)
class Device:
    threads: int
    gpu: str | None = None  # as CUDA_VISIBLE_DEVICES names it
    room: int = 1  # how many workers it can carry, if they may share it

    def __str__(self) -> str:
        return f"cpu x{self.threads}" if self.gpu is None else f"cuda {self.gpu}"

    @property
    def kind(self) -> str:
        return "cpu" if self.gpu is None else "cuda"

    def environment(self) -> dict[str, str]:
        # By default glibc hands large blocks back at once, and each step faults them in anew.
        largest = 128 << 20 if platform.libc_ver() >= ("glibc", "2.35") else 32 << 20  # its limit
        malloc = {"MALLOC_MMAP_THRESHOLD_": str(largest), "MALLOC_TRIM_THRESHOLD_": str(1536 << 20)}
        threads = {f"{library}_NUM_THREADS": str(self.threads) for library in _THREAD_VARIABLES}
        gpu = {} if self.gpu is None else {"CUDA_VISIBLE_DEVICES": self.gpu}
        return malloc | dict(os.environ) | threads | gpu


def plan_devices(
    workers: int | None = None, *, most: int | None = None, cores: int | None = None
) -> list[Device]:
    """A device for each worker. By default one for each GPU, or else what the cores carry."""
    gpus, cores = visible_gpus(), cores or CPU_COUNT
    room = 1
    if workers is None:
        by_host = min(cores, max(1, int(MEMORY_LIMIT // _WORKER_BYTES)))
        workers = len(gpus) or min(by_host, _MOST_CPU_WORKERS)
        if gpus:
            room = max(1, min(by_host // len(gpus), _room_on(gpus)))
    workers = min(workers, most or workers)
    return [
        Device(max(1, cores // workers), gpus[index % len(gpus)] if gpus else None, room)
        for index in range(workers)
    ]


def one_for_each_worker(devices: list[Device]) -> list[Device]:
    """Every GPU comes once before any comes again, so that a few jobs spread out."""
    return [
        replace(device, threads=max(1, device.threads // device.room), room=1)
        for place in range(_MOST_ON_A_GPU)
        for device in devices
        if place < device.room
    ]


def _room_on(gpus: list[str]) -> int:
    """A GPU in exclusive mode takes one process, and a slice of one has an unknown share."""
    if not shutil.which("nvidia-smi") or any(name.startswith("MIG") for name in gpus):
        return 1
    question = ["nvidia-smi", "--query-gpu=compute_mode,memory.total", "--format=csv,noheader"]
    lines = subprocess.run(question, capture_output=True, text=True).stdout.splitlines()
    sizes = (re.fullmatch(r"Default, (\d+) MiB", line) for line in lines)
    least = min((int(size[1]) if size else 0 for size in sizes), default=0)
    return min(least // _GPU_WORKER_MIB, _MOST_ON_A_GPU)


def visible_gpus() -> list[str]:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if not (shutil.which("nvidia-smi") if listed is None else listed):
        return []
    # PyTorch knows best what it can use, and asking in a child keeps CUDA out of this process.
    question = [sys.executable, "-P", "-c", "import torch; print(torch.cuda.device_count())"]
    count = int(subprocess.run(question, capture_output=True, check=True).stdout.split()[-1])
    names = listed.split(",") if listed else map(str, range(count))
    return [name.strip() for name in names][:count]
