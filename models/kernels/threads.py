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
    wanted = torch.get_num_threads()
    threads = min(wanted, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    with _one_caller:
        numba.set_num_threads(threads)
        # Numba's first start raises the thread count of the pool that it shares with PyTorch.
        if torch.get_num_threads() != wanted:
            torch.set_num_threads(wanted)
        yield threads
