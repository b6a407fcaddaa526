"""Makes Numba's parallel loops use the threads that PyTorch was given."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numba
import torch

# Without OpenMP, Numba aborts the process when two threads enter parallel code at once.
_one_caller = threading.Lock()


@contextmanager
def torch_threads() -> Iterator[int]:
    threads = min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)
    with _one_caller:
        numba.set_num_threads(threads)
        yield threads
