"""These tests run on a GPU if there is one, and else run the GPU's code on the CPU.

They import only what a stock PyTorch image has.
"""

import pytest
import torch

from hpo.models import devices


@pytest.fixture
def device():
    return "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture
def float32(monkeypatch):
    monkeypatch.setattr(devices, "has_bfloat16", lambda _: False)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
