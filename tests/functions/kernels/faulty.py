"""A kernel that adds to its output, and has a configuration for each way to go wrong."""

import torch
import triton
import triton.language as tl

WRONG, HANGS, STRAYS, DOES_NOT_COMPILE = (tl.constexpr(each) for each in range(1, 5))


@triton.jit
def doubled(x):
    return x + x


@triton.jit
def add_twice(total, x, n, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    tl.static_assert(FAULT != DOES_NOT_COMPILE)
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    is_inside = at < (n - 1 if FAULT == WRONG else n)
    if FAULT == HANGS:
        while tl.load(x) < 1e30:
            at += 0
    if FAULT == STRAYS:
        tl.store(total + (1 << 44), 0.0)
    tl.atomic_add(total + at, doubled(tl.load(x + at, is_inside)), is_inside)


# The wrong one comes first, and is among the fastest.
CONFIGS = [
    triton.Config({"BLOCK": block, "FAULT": fault})
    for block, fault in [(512, 1), (64, 0), (512, 2), (128, 0), (512, 3), (512, 4), (256, 0)]
]


def launch(kernel, n=500, device="cpu"):
    """Whether one launch has added exactly once."""
    x, total = torch.randn(n, device=device), torch.randn(n, device=device)
    expected = total + 2 * x
    kernel[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](total, x, n)
    return torch.allclose(total, expected)
