"""Linear layers by the fastest library for the case."""

import torch
from torch import Tensor, nn


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `torch.nn.functional.linear`."""
    is_plain_float = inputs.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    has_onednn = inputs.device.type == "cpu" and torch.backends.mkldnn.is_available()
    if is_plain_float and has_onednn and inputs.numel() and not torch.is_grad_enabled():
        # PyTorch's own goes to MKL, which runs at half of oneDNN's speed on AMD processors.
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
        return outputs
    return torch.nn.functional.linear(inputs, weight, bias)


class _Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def speed_up_linear_layers(network: nn.Module) -> None:
    """Sends them all through `linear`, those of a pretrained encoder too."""
    for layer in network.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = _Linear
