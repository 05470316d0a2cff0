"""Arithmetic on strides."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from tuneyard.models._quantised import is_wrapper, parts_of


class Window(NamedTuple):
    """Where a view lies in the memory of its base, in elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    def end(self) -> int:
        """One past its last element."""
        steps = zip(self.shape, self.strides, strict=True)
        last = sum((extent - 1) * stride for extent, stride in steps)
        return 0 if 0 in self.shape else self.offset + last + 1


def dense_strides(shape: Sequence[int], strides: Sequence[int]) -> tuple[int, ...]:
    """Strides with no gaps or overlaps, which keep the order of the axes if they have one."""
    axes = [axis for axis in reversed(range(len(shape))) if shape[axis] != 1]
    if 0 not in shape and all(strides[axis] > 0 for axis in axes):
        axes.sort(key=lambda axis: strides[axis])
    dense, step = list(strides), 1
    for axis in axes:
        dense[axis] = step
        step *= max(shape[axis], 1)
    return tuple(dense)


def restride(view: Window, base: Window, strides: Sequence[int]) -> Window | None:
    """The same elements of `base`, once that has `strides` and starts at 0. None if no view has
    them, as for the flattening of what has become transposed."""
    if 0 in view.shape:
        return view._replace(offset=0)
    axes = _merged_axes(base, strides)
    first = _index_of(view.offset - base.offset, axes)
    if first is None:
        return None
    last, steps = first, []
    for extent, stride in zip(view.shape, view.strides, strict=True):
        step = _index_of(stride if extent > 1 else 0, axes)
        if step is None:
            return None
        last = [at + (extent - 1) * by for at, by in zip(last, step, strict=True)]
        steps.append(_address_of(step, axes) if extent > 1 else stride)
    if any(at >= axis.extent for at, axis in zip(last, axes, strict=True)):
        return None
    return Window(view.shape, tuple(steps), _address_of(first, axes))


class _Axis(NamedTuple):
    old: int
    new: int
    extent: int


def _merged_axes(base: Window, strides: Sequence[int]) -> list[_Axis]:
    """Outermost first. Neighbours that follow each other in both layouts are one axis."""
    merged: list[_Axis] = []
    for axis in sorted(map(_Axis, base.strides, strides, base.shape), reverse=True):
        if axis.extent == 1 or axis.old == 0:
            continue
        if merged and merged[-1][:2] == (axis.old * axis.extent, axis.new * axis.extent):
            axis = axis._replace(extent=axis.extent * merged.pop().extent)
        merged.append(axis)
    return merged


def _index_of(address: int, axes: list[_Axis]) -> list[int] | None:
    if address < 0:
        return None
    index = []
    for axis in axes:
        at, address = divmod(address, axis.old)
        index.append(at)
    return None if address else index


def _address_of(index: list[int], axes: list[_Axis]) -> int:
    return sum(at * axis.new for at, axis in zip(index, axes, strict=True))


def copy_with_strides(tensor: torch.Tensor) -> torch.Tensor:
    """`clone` would close its gaps. The copy is no view, and has no history."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    span = 1 + sum((extent - 1) * stride for extent, stride in steps) if tensor.numel() else 0
    memory = tensor.detach().as_strided((span,), (1,)).clone()
    return memory.as_strided(tensor.shape, tensor.stride()).detach()


def memory_of(tensor: object) -> int | None:
    """The address of its storage, which its views share."""
    if not isinstance(tensor, torch.Tensor) or tensor.layout != torch.strided:
        return None
    if is_wrapper(tensor):
        return next((memory_of(part) for _, part in parts_of(tensor)), None)
    return tensor.untyped_storage().data_ptr() or None
