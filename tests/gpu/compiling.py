"""Takes each launch as far as machine code for an H100, with no GPU and no interpreter."""

from functools import partial
from types import SimpleNamespace

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import driver

from hpo.models.kernels import windows_triton as kernels

compiled = []


def compile_only(run, *arguments, **options):
    compiled.append(run(*arguments, **options | {"warmup": True}))


driver.set_active(
    SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
)
for kernel in (kernels.maxima_kernel, kernels.gradients_kernel):
    kernel.run = partial(compile_only, kernel.run)

# Triton treats sizes of 1 as constants.
for width, filters, size, precision in [(6, 2426, 300, torch.bfloat16), (1, 1, 1, torch.float32)]:
    vectors, taps = torch.zeros(2, size), torch.zeros(width, filters, size)
    words, lengths = torch.zeros(1, 20, dtype=torch.int32), torch.ones(1, dtype=torch.int32)
    for forward in (kernels.by_table, kernels.by_products):
        maxima, starts = forward(vectors.to(precision), taps.to(precision), words, lengths)
    kernels.gradients(vectors, taps, words, starts, maxima)

assert len(compiled) == 6 and all(each.asm["cubin"] for each in compiled)
assert "wgmma" in compiled[1].asm["ptx"]  # the dense pass is on the tensor cores
assert max(each.metadata.shared for each in compiled) <= 99 << 10  # what every GPU since Ampere has
