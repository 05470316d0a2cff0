"""What differs between NumPy's arrays and PyTorch's tensors. The rest is written for both."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np


class NumPy:
    xp: Any = np

    def __init__(self, seed: int = 0) -> None:
        self._random = np.random.default_rng(seed)

    def dtype(self, name: str) -> Any:
        return np.dtype(name)

    def allocate(self, size: int) -> Any:
        return np.empty(size, np.uint8)

    def address(self, memory: Any) -> int:
        return int(memory.ctypes.data)

    def view(
        self, memory: Any, dtype: Any, shape: Sequence[int], strides: Sequence[int], offset: int
    ) -> Any:
        """`strides` and `offset` are in bytes."""
        return np.ndarray(tuple(shape), dtype, memory, offset, tuple(strides))

    def take(self, array: Any) -> Any:
        """One of NumPy's, as one of this library's."""
        return array

    def copy(self, array: Any) -> Any:
        return array.copy()

    def convert(self, array: Any, name: str) -> Any:
        return array.astype(name, copy=False)

    def normal(self, shape: Sequence[int], name: str) -> Any:
        return np.asarray(self._random.standard_normal(tuple(shape), self.dtype(name)))

    def uniform(self, shape: Sequence[int], name: str) -> Any:
        return np.asarray(self._random.random(tuple(shape), self.dtype(name)))

    def ascending(self, array: Any) -> Any:
        return np.sort(array.reshape(-1)).reshape(array.shape)

    def are_equal(self, a: Any, b: Any) -> bool:
        return bool(np.array_equal(a, b))


class Torch(NumPy):
    def __init__(self, seed: int = 0, device: str = "cpu") -> None:
        self.xp = importlib.import_module("torch")
        self._device = device
        self._generator = self.xp.Generator(device).manual_seed(seed)

    def dtype(self, name: str) -> Any:
        return getattr(self.xp, name)

    def allocate(self, size: int) -> Any:
        return self.xp.empty(size, dtype=self.xp.uint8, device=self._device)

    def address(self, memory: Any) -> int:
        return int(memory.data_ptr())

    def view(
        self, memory: Any, dtype: Any, shape: Sequence[int], strides: Sequence[int], offset: int
    ) -> Any:
        # It starts a storage of its own, since Inductor takes that for granted.
        storage = memory.untyped_storage()[memory.storage_offset() + offset :]
        steps = [each // dtype.itemsize for each in strides]
        return self.xp.empty(0, dtype=dtype, device=memory.device).set_(storage, 0, shape, steps)

    def take(self, array: Any) -> Any:
        return self.xp.from_numpy(array.copy()).to(self._device)

    def copy(self, array: Any) -> Any:
        return array.detach().clone()

    def convert(self, array: Any, name: str) -> Any:
        return array.to(self.dtype(name))

    def normal(self, shape: Sequence[int], name: str) -> Any:
        return self._draw(self.xp.randn, shape, name)

    def uniform(self, shape: Sequence[int], name: str) -> Any:
        return self._draw(self.xp.rand, shape, name)

    def _draw(self, function: Any, shape: Sequence[int], name: str) -> Any:
        return function(
            shape, dtype=self.dtype(name), device=self._device, generator=self._generator
        )

    def ascending(self, array: Any) -> Any:
        return array.reshape(-1).sort().values.reshape(array.shape)

    def are_equal(self, a: Any, b: Any) -> bool:
        return bool(self.xp.equal(a, b))


def library_of(array: Any) -> NumPy:
    return NumPy() if isinstance(array, np.ndarray) else Torch()


def type_name(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.")


def is_inexact(name: str) -> bool:
    return "float" in name or "complex" in name


def wide_type(name: str) -> str:
    """A type in which to compute with floats of that type."""
    return "float64" if name in ("float64", "complex128") else "float32"
