"""Knows a lack of memory from other errors. Importing this does not load PyTorch."""

import sys

# PyTorch has a class only for its CUDA allocator's. These are from CUDA itself, Apple's allocator,
# cuBLAS and cuDNN, and the host's allocator.
_SIGNS = ("out of memory", "ALLOC_FAILED", "can't allocate memory")


def is_out_of_memory(error: BaseException) -> bool:
    torch = sys.modules.get("torch")
    if isinstance(error, (MemoryError, torch.OutOfMemoryError) if torch else MemoryError):
        return True
    return isinstance(error, RuntimeError) and any(sign in str(error) for sign in _SIGNS)
