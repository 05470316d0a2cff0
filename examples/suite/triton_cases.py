"""The Triton kernels on which gpu-report races Tuneyard against `triton.autotune`."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import triton
import triton.language as tl


@dataclass
class Case:
    kernel: Any
    configs: list[triton.Config]
    key: list[str]
    inputs: list[torch.Tensor]
    launch: Callable[..., torch.Tensor]
    """Takes the autotuned kernel and the inputs."""
    eager: Callable[..., torch.Tensor]


def _configs(warps: list[int], stages: list[int], **ranges: list[int]) -> list[triton.Config]:
    return [
        triton.Config(dict(zip(ranges, values, strict=True)), num_warps=w, num_stages=s)
        for w, s, *values in itertools.product(warps, stages, *ranges.values())
    ]


def _inputs(*shapes: tuple[int, ...]) -> list[torch.Tensor]:
    return [torch.randn(shape, dtype=torch.float16, device="cuda") for shape in shapes]


@triton.jit
def _product(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    size: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(0, size, DEPTH):
        steps = first + tl.arange(0, DEPTH)
        left = tl.load(a + rows * size + steps[None, :])
        total = tl.dot(left, tl.load(b + steps[:, None] * size + columns), total)
    tl.store(c + rows * size + columns, total)


def triton_matmul(small: bool) -> Case:
    size = 256 if small else 4096

    def launch(kernel: Any, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        c = torch.empty_like(a)
        kernel[lambda meta: (size // meta["ROWS"], size // meta["COLUMNS"])](a, b, c, size)
        return c

    configs = _configs([4, 8], [3, 4], ROWS=[64, 128], COLUMNS=[64, 128, 256], DEPTH=[32, 64])
    return Case(_product, configs, ["size"], _inputs(*[(size, size)] * 2), launch, torch.matmul)


@triton.jit
def _attend(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    tokens: tl.tensor,
    WIDTH: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    columns = tl.program_id(1) * tokens * WIDTH + tl.arange(0, WIDTH)[None, :]
    own = (tl.program_id(0) * QUERIES + tl.arange(0, QUERIES))[:, None] * WIDTH + columns
    queries = tl.load(q + own)
    greatest = tl.full((QUERIES,), float("-inf"), tl.float32)
    weight = tl.zeros((QUERIES,), tl.float32)
    total = tl.zeros((QUERIES, WIDTH), tl.float32)
    for first in range(0, tokens, KEYS):
        others = (first + tl.arange(0, KEYS))[:, None] * WIDTH + columns
        scores = tl.dot(queries, tl.trans(tl.load(k + others))) * WIDTH**-0.5
        greater = tl.maximum(greatest, tl.max(scores, 1))
        shares, decay = tl.exp(scores - greater[:, None]), tl.exp(greatest - greater)
        weight = weight * decay + tl.sum(shares, 1)
        total = tl.dot(shares.to(tl.float16), tl.load(v + others), total * decay[:, None])
        greatest = greater
    tl.store(out + own, total / weight[:, None])


def triton_attention(small: bool) -> Case:
    heads, tokens, width = (1, 128, 32) if small else (32, 2048, 128)

    def launch(kernel: Any, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        out = torch.empty_like(q)
        kernel[lambda meta: (tokens // meta["QUERIES"], heads)](q, k, v, out, tokens, width)
        return out

    configs = _configs([4, 8], [2, 3], QUERIES=[64, 128], KEYS=[32, 64, 128])
    inputs = _inputs(*[(1, heads, tokens, width)] * 3)
    eager = torch.nn.functional.scaled_dot_product_attention
    return Case(_attend, configs, ["tokens"], inputs, launch, eager)


@triton.jit
def _normalise(
    x: tl.tensor, scale: tl.tensor, out: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr
) -> None:
    row = tl.program_id(0) * width
    squares = tl.zeros((BLOCK,), tl.float32)
    for first in range(0, width, BLOCK):
        values = tl.load(x + row + first + tl.arange(0, BLOCK)).to(tl.float32)
        squares += values * values
    factor = tl.rsqrt(tl.sum(squares) / width + 1e-6)
    for first in range(0, width, BLOCK):
        at = first + tl.arange(0, BLOCK)
        tl.store(out + row + at, tl.load(x + row + at) * factor * tl.load(scale + at))


def triton_rms_norm(small: bool) -> Case:
    rows, width = (4, 4096) if small else (8192, 8192)

    def launch(kernel: Any, x: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
        out = torch.empty_like(x)
        kernel[(rows,)](x, scale, out, width)
        return out

    def eager(x: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.rms_norm(x, (width,), scale, 1e-6)

    configs = _configs([2, 4, 8, 16], [1, 3], BLOCK=[512, 1024, 2048, 4096])
    return Case(_normalise, configs, ["width"], _inputs((rows, width), (width,)), launch, eager)
