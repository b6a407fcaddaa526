"""Which code and which precision a device trains with."""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal

import torch
from numpy.typing import NDArray

from hpo.errors import InputError, suggest


def kernels_for(device: torch.device) -> Literal["cpu", "portable", "triton"]:
    """Numba's on a processor and plain PyTorch elsewhere, unless HPO_KERNELS asks for others."""
    asked = os.environ.get("HPO_KERNELS")
    if asked and asked not in (known := ("portable", "triton")):
        raise InputError(f"HPO_KERNELS cannot be {asked!r}. {suggest(asked, known)}")
    if asked == "triton" and (device.type == "cuda" or os.environ.get("TRITON_INTERPRET") == "1"):
        return "triton"
    return "cpu" if device.type == "cpu" and asked != "portable" else "portable"


def is_accelerator(device: torch.device) -> bool:
    """With HPO_KERNELS=portable a processor counts as one, which is how that code is tested."""
    return kernels_for(device) != "cpu"


def to_device(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """A plain copy to a GPU would wait for all the work that is queued there."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has it; emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fast_precision(device: torch.device) -> torch.autocast:
    """Products in bfloat16 where the device has it. Weights and their updates stay float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def recurrent_precision(device: torch.device) -> AbstractContextManager[object]:
    """Under any autocast, cuDNN's recurrent layers run in float16, where small gradients vanish."""
    return torch.autocast(device.type, enabled=False) if is_accelerator(device) else nullcontext()
