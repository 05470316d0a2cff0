"""PyTorch's product with packed int4 weights, in operators that a kernel can have. How the weights
are packed depends on the CPU, so a graph that spells it out also runs on any other."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

ZERO = 8
"""The nibble that stands for the group's own zero."""


class _Packing(NamedTuple):
    """Rows come in blocks. For each column a block has `width` bytes, which hold two rows each."""

    width: int
    in_pairs: bool
    """Whether those rows are neighbours, rather than `width` apart."""

    def split(self, by_row: torch.Tensor) -> torch.Tensor:
        """A view whose first axis has become the block, the nibble and the byte."""
        if self.in_pairs:
            return torch.unflatten(by_row, 0, (-1, self.width, 2)).transpose(1, 2)
        return torch.unflatten(by_row, 0, (-1, 2, self.width))

    def nibbles(self, packed: torch.Tensor) -> torch.Tensor:
        """By block, nibble, column and byte."""
        blocks = packed.view(-1, 2 * packed.shape[1], self.width)
        return torch.stack([blocks & 15, blocks >> 4], 1)


def int4_decompositions() -> dict[Any, Callable[..., Any]]:
    if (packing := _packing()) is None:
        return {}
    return {torch.ops.aten._weight_int4pack_mm_for_cpu.default: functools.partial(_times, packing)}


@functools.cache
def _packing() -> _Packing | None:
    """Found by packing a sample. None if it is of no known kind."""
    generator = torch.Generator().manual_seed(0)
    sample = torch.randint(16, (128, 32), generator=generator, dtype=torch.int32, device="cpu")
    packed = torch.ops.aten._convert_weight_to_int4pack_for_cpu(sample, 1)
    for packing in (_Packing(width, pairs) for width in (8, 16, 32) for pairs in (False, True)):
        if torch.equal(packing.nibbles(packed).int(), packing.split(sample).mT):
            return packing
    return None


def _times(
    packing: _Packing, rows: torch.Tensor, packed: torch.Tensor, group: int, scales: torch.Tensor
) -> Any:
    """`scales` has a scale and a zero for each group and row of the weights."""
    if packed.shape[0] % (2 * packing.width) != 0 or not packed.is_contiguous():
        return NotImplemented
    scale, zero = (packing.split(each.T).mT.unsqueeze(3).float() for each in scales.unbind(2))
    levels = packing.nibbles(packed).unflatten(2, (-1, group)).float() - ZERO
    products = torch.matmul(rows.float(), (levels * scale + zero).flatten(2, 3))
    order = (2, 0, 3, 1) if packing.in_pairs else (2, 0, 1, 3)
    return products.to(rows.dtype).permute(order).reshape(rows.shape[0], packed.shape[0])
