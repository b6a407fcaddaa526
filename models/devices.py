"""The precision that a device trains fastest in."""

import torch


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has it; emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fast_precision(device: torch.device) -> torch.autocast:
    """Products in bfloat16 where the device has it. Weights and their updates stay float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))
