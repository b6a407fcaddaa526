import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from textbook import TextbookKimCnn

from hpo.models.corpus.labels import LabelScheme
from hpo.models.kernels import windows_portable
from hpo.models.networks.base import Batch, Progress
from hpo.models.networks.kim_cnn import KimCnn
from hpo.models.task import Task
from hpo.spaces.kim_cnn import KIM_CNN

if not torch.cuda.is_available():  # Triton 3.2's interpreter corrupts memory, and 3.6's fails
    pytest.importorskip("triton", minversion="3.7")
kernels = pytest.importorskip("hpo.models.kernels.windows_triton")


@pytest.fixture(autouse=True)
def _triton(monkeypatch):
    monkeypatch.setenv("HPO_KERNELS", "triton")
    monkeypatch.setattr(kernels, "_fastest", {})


def prefer(monkeypatch, name):
    monkeypatch.setattr(kernels, "_seconds", lambda forward, _: forward.__name__ != name)


@pytest.mark.parametrize("forward", ["by_table", "by_products"])
@pytest.mark.parametrize(
    ("lengths", "region_size", "region_count", "filters", "size", "ties"),
    [
        ([0], 1, 1, 1, 1, False),
        ([150, 0, 1, 64], 2, 2, 5, 7, True),  # several blocks of windows, many of them equal
        ([9, 3], 1, 1, 131, 70, False),  # of filters and columns
        ([2, 5, 1] * 12, 3, 1, 3, 4, False),  # of documents
        ([4, 20], 15, 1, 2, 3, True),
    ],
)
def test_loss_and_gradients_equal_the_textbooks(
    monkeypatch, device, forward, lengths, region_size, region_count, filters, size, ties
):
    prefer(monkeypatch, forward)
    monkeypatch.setattr(kernels, "_TABLE_ENTRIES", 1)
    torch.manual_seed(0)
    config = {name: each.default for name, each in KIM_CNN.items()} | {"dropout": 0.0}
    config |= {"region_size": region_size, "region_count": region_count, "filters": filters}
    ours = KimCnn(config | {"embedding_size": size}, Task([*"uvwxyz"], [*"abc"], LabelScheme()))
    with torch.no_grad():
        # Multiples of a power of two add up exactly, so both sides see the very same ties.
        ours.bias.copy_(torch.randint(-160, 321, ours.bias.shape) / 2**14)
        steps = 1 if ties else 100
        for weights in (ours.word_table.weight[1:], *ours.taps):
            weights.copy_(torch.randint(-steps, steps + 1, weights.shape) / (8 if ties else 1024))
    textbook, counts = TextbookKimCnn(ours), torch.tensor(lengths, dtype=torch.int32)
    tokens = torch.randint(1, 8, (len(lengths), max(*lengths, 1)), dtype=torch.int32)
    tokens *= torch.arange(tokens.shape[1]) < counts[:, None]
    targets = torch.arange(len(lengths)) % 3

    batch = Batch(tokens.to(device), counts.to(device))
    loss = ours.to(device).loss(batch, targets.to(device), Progress(0, 1))
    loss.backward()
    expected = torch.nn.functional.cross_entropy(textbook(tokens), targets)
    expected.backward()

    assert {each.__name__ for each in kernels._fastest.values()} == {forward}
    close = partial(torch.testing.assert_close, atol=1e-6, rtol=1e-4, check_device=False)
    close(loss, expected)
    close(ours.word_table.weight.grad, textbook.embedding.weight.grad)
    for taps, convolution in zip(ours.taps, textbook.convolutions, strict=True):
        close(taps.grad.permute(1, 2, 0), convolution.weight.grad)


def inputs(device):
    torch.manual_seed(0)
    vectors = torch.randn(40, 20) * (torch.arange(40) > 0)[:, None]
    words = torch.nn.functional.pad(torch.randint(1, 40, (2, 30), dtype=torch.int32), (3, 3))
    tensors = (vectors.bfloat16(), torch.randn(3, 9, 20), words, torch.tensor([30, 30]).int())
    return [each.to(device) for each in tensors]


@pytest.mark.parametrize("forward", ["by_table", "by_products"])
def test_bfloat16_entries_are_summed_in_float32(monkeypatch, device, forward):
    if forward == "by_products" and device == "cpu":
        pytest.skip("Triton's interpreter cannot multiply bfloat16")
    prefer(monkeypatch, forward)
    vectors, taps, *texts = inputs(device)
    found = kernels.best_windows(vectors, taps, *texts)
    if forward == "by_products":  # which never rounds a product
        vectors, taps = vectors.float(), taps.bfloat16().float()
    expected = windows_portable.best_windows(vectors, taps, *texts)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0, check_dtype=False)


def test_each_shape_times_both_forward_passes_once(monkeypatch, device):
    timed, seconds = [], kernels._seconds
    monkeypatch.setattr(kernels, "_seconds", lambda *each: timed.append(0) or seconds(*each))
    vectors, taps, *texts = inputs(device)
    for width in (3, 3, 2):
        kernels.best_windows(vectors.float(), taps[:width], *texts)
    assert len(timed) == 4


def test_the_kernels_compile_for_hopper_and_use_its_tensor_cores(tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    subprocess.run(
        [sys.executable, Path(__file__).with_name("compiling.py")], env=environment, check=True
    )
