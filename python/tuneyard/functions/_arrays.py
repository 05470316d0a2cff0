"""What workers are told of a call's arrays: their layout, and their values or else their range."""

import math
import re
import sys
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuneyard.errors import InputError
from tuneyard.functions._libraries import is_a
from tuneyard.functions._packing import Json

MOST_RECORDED_BYTES = 4 << 20
"""Compressed, of all arrays together."""
MOST_RAW_BYTES = 64 << 20
SAMPLE = 1 << 16
LEAST_FILLER = 1e4
ALIGNMENT = 256
INDEX_TYPES = frozenset({"bool", "int16", "int32", "int64", "uint16", "uint32", "uint64"})
"""Their values decide what a kernel reads. 8-bit integers are data, such as weights."""
_TYPES = re.compile(r"bool|u?int(8|16|32|64)|b?float(16|32|64)|float8_\w+|complex(64|128)")


@dataclass(frozen=True)
class Array:
    """Stands for an array in `tune`. A `dtype` of PyTorch's makes it a tensor."""

    shape: Sequence[int]
    dtype: Any = "float32"
    values: tuple[float, float] = (-1, 1)
    """The least and the greatest."""
    device: Any = "cpu"
    strides: Sequence[int] | None = None
    """In elements; dense and row-major unless they are given."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]


@dataclass
class Layout:
    library: str
    type: str
    item_bytes: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""
    address: int
    device: str

    @property
    def span(self) -> tuple[int, int]:
        if 0 in self.shape:
            return self.address, self.address
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        first = self.address + sum(each for each in reaches if each < 0)
        return first, self.address + sum(each for each in reaches if each > 0) + self.item_bytes

    @property
    def dense_strides(self) -> tuple[int, ...]:
        return tuple(
            self.item_bytes * math.prod(self.shape[i + 1 :]) for i in range(len(self.shape))
        )

    @property
    def is_dense(self) -> bool:
        steps = zip(self.shape, self.strides, self.dense_strides, strict=True)
        return all(extent <= 1 or own == dense for extent, own, dense in steps)


def device_name(device: Any) -> str:
    """Of a `torch.device`, as in "cpu", "cuda:0" or "hip:0"."""
    if device.type == "cpu":
        return "cpu"
    if device.type != "cuda":
        raise InputError(f"tensors must be on a CPU or on a CUDA or HIP device, not on {device}")
    torch = sys.modules["torch"]
    index = torch.cuda.current_device() if device.index is None else device.index
    return f"{'hip' if torch.version.hip else 'cuda'}:{index}"


def layout_of(array: Any) -> Layout:
    if isinstance(array, Array):
        return _stated_layout(array)
    has_known_type = _TYPES.fullmatch(str(array.dtype).removeprefix("torch."))
    if type(array) in (np.ndarray, np.memmap) and has_known_type:
        form = (str(array.dtype), array.itemsize, array.shape, array.strides)
        return Layout("numpy", *form, array.ctypes.data, "cpu")
    torch = sys.modules.get("torch")
    is_plain = torch is not None and type(array) in (torch.Tensor, torch.nn.Parameter)
    if not (is_plain and has_known_type) or str(array.layout) != "torch.strided" or array.is_conj():
        raise InputError(
            f"a {type(array).__name__} of {array.dtype} cannot be sent to a worker; it takes plain "
            "arrays and strided tensors of numbers"
        )
    size = array.element_size()
    strides = tuple(size * each for each in array.stride())
    name = str(array.dtype).removeprefix("torch.")
    return Layout(
        "torch",
        name,
        size,
        tuple(array.shape),
        strides,
        array.data_ptr(),
        device_name(array.device),
    )


def _stated_layout(array: Array) -> Layout:
    is_torch = is_a(array.dtype, "torch", "dtype")
    dtype = array.dtype if is_torch else np.dtype(array.dtype)
    device = "cpu"
    if is_torch and (place := sys.modules["torch"].device(array.device)).type != "cpu":
        device = f"cuda:{place.index or 0}"
    shape = tuple(map(int, array.shape))
    if any(extent < 0 for extent in shape) or not array.values[0] <= array.values[1]:
        raise InputError(f"{array} needs extents from 0 up, and its least value first")
    # No two of them overlap.
    address = id(array) << 64
    name = str(dtype).removeprefix("torch.")
    layout = Layout(
        "torch" if is_torch else "numpy", name, dtype.itemsize, shape, (), address, device
    )
    layout.strides = layout.dense_strides
    if array.strides is not None:
        layout.strides = tuple(dtype.itemsize * int(each) for each in array.strides)
    if len(layout.strides) != len(shape) or min(layout.strides, default=0) < 0:
        raise InputError(f"{array} needs a stride from 0 up for each extent")
    return layout


class Arrays:
    def __init__(self, recorded: Collection[str], unchecked: Collection[str]) -> None:
        self.name = ""
        """Of the argument that is being packed."""
        self._recorded = recorded
        self._unchecked = unchecked
        self._all: list[tuple[str, Any, Layout]] = []

    def add(self, array: Any) -> int:
        for number, (_, known, _) in enumerate(self._all):
            if known is array:
                return number
        self._all.append((self.name, array, layout_of(array)))
        return len(self._all) - 1

    def describe(self) -> tuple[Json, bytes]:
        """The members of call.json, and values.zlib."""
        described: list[Json] = [
            {
                "name": name,
                "type": layout.type,
                "shape": layout.shape,
                "strides": layout.strides,
                "is_checked": name not in self._unchecked,
                "requires_grad": getattr(array, "requires_grad", False)
                and sys.modules["torch"].is_grad_enabled(),
            }
            for name, array, layout in self._all
        ]
        values = self._record(described)
        room = MOST_RECORDED_BYTES - len(zlib.compress(values, 1))
        for entry, (_, array, layout) in zip(described, self._all, strict=True):
            if "recorded" not in entry:
                entry |= _statistics(array, layout)
            if "filler" in entry and _count(layout) <= 8 * (MOST_RAW_BYTES - len(values)):
                mask = _mask_of(_distinct(array, layout), entry["filler"])
                if (cost := len(zlib.compress(mask, 1))) <= room:
                    entry["mask"] = (len(values), len(values) + len(mask))
                    values += mask
                    room -= cost
        return {"regions": self._regions(described), "arrays": described}, zlib.compress(values, 1)

    def _record(self, described: list[Json]) -> bytes:
        """Those that the user has named, and then the smallest first."""
        values = bytearray()
        room = MOST_RECORDED_BYTES
        ranks = [
            (name not in self._recorded, _count(layout) * layout.item_bytes)
            for name, _, layout in self._all
        ]
        for number in sorted(range(len(ranks)), key=ranks.__getitem__):
            name, array, layout = self._all[number]
            is_optional, size = ranks[number]
            if (
                isinstance(array, Array)
                or size == 0
                or (is_optional and layout.type not in INDEX_TYPES)
            ):
                continue
            raw = (
                _bytes_of(_distinct(array, layout)) if len(values) + size <= MOST_RAW_BYTES else b""
            )
            if raw and (cost := len(zlib.compress(raw, 1))) <= room:
                described[number]["recorded"] = (len(values), len(values) + size)
                values += raw
                room -= cost
            elif not is_optional:
                raise InputError(
                    f"'{name}' is too large to record; all that are may take 4 MiB, compressed"
                )
        return bytes(values)

    def _regions(self, described: list[Json]) -> list[Json]:
        """Arrays that overlap here do so on a worker."""
        layouts = [layout for _, _, layout in self._all]
        groups: list[list[int]] = []
        last = ("", "", 0)
        for number in sorted(
            range(len(layouts)),
            key=lambda i: (layouts[i].library, layouts[i].device, layouts[i].span),
        ):
            layout = layouts[number]
            first, end = layout.span
            if (layout.library, layout.device) != last[:2] or first >= last[2]:
                groups.append([])
                last = (layout.library, layout.device, end)
            groups[-1].append(number)
            last = (layout.library, layout.device, max(end, last[2]))
        regions: list[Json] = []
        for group in sorted(groups, key=min):
            first = layouts[group[0]].span[0]
            largest = max((layouts[i] for i in group), key=_count)
            for number in group:
                described[number] |= {
                    "region": len(regions),
                    "offset": layouts[number].address - first,
                }
            regions.append(
                {
                    "library": largest.library,
                    "type": largest.type,
                    "on_gpu": largest.device != "cpu",
                    "bytes": max(layouts[i].span[1] for i in group) - first,
                    "misalignment": first % ALIGNMENT,
                }
            )
        return regions


def _count(layout: Layout) -> int:
    """Of its elements that have an address of their own."""
    return math.prod(
        n if stride else min(n, 1) for n, stride in zip(layout.shape, layout.strides, strict=True)
    )


def _distinct(array: Any, layout: Layout) -> Any:
    array = array.detach() if layout.library == "torch" else array
    return array[(..., *(slice(None if stride else 1) for stride in layout.strides))]


def _bytes_of(array: Any) -> bytes:
    if not isinstance(array, np.ndarray):
        flat = array.cpu().reshape(-1).clone(memory_format=sys.modules["torch"].contiguous_format)
        array = flat.view(sys.modules["torch"].uint8).numpy()
    return bytes(array.tobytes())


def _mask_of(array: Any, filler: float) -> bytes:
    is_filled = array == filler
    return np.packbits(
        is_filled if isinstance(array, np.ndarray | np.generic) else is_filled.cpu().numpy()
    ).tobytes()


def _filler_in(sample: Any) -> float | None:
    """The value that masks have, such as minus infinity."""
    for extreme, sign in ((sample.min(), -1), (sample.max(), 1)):
        if sign * extreme >= LEAST_FILLER and (np.isinf(extreme) or (sample == extreme).sum() > 1):
            return float(extreme)
    return None


def _statistics(array: Any, layout: Layout) -> Json:
    is_exact = "float" not in layout.type and "complex" not in layout.type
    if isinstance(array, Array):
        low, high = array.values
        if is_exact:
            low, high = max(int(low), 0 if layout.type[0] in "ub" else int(low)), int(high)
        return {
            "low": low,
            "high": high,
            "mean": (low + high) / 2,
            "deviation": (high - low) / 4,
            "ascends": False,
        }
    sample = _sample(_distinct(array, layout), is_exact)
    if len(sample) == 0:
        sample = np.zeros(1, sample.dtype)
    if is_exact:
        ascends = len(sample) > 2 and bool((sample[1:] >= sample[:-1]).all())
        return {"low": int(sample.min()), "high": int(sample.max()), "ascends": ascends}
    filler = _filler_in(sample) if re.fullmatch(r"b?float\d\d", layout.type) else None
    sample = sample[np.isfinite(sample) & (sample != filler)]
    # An output that has not been written yet may hold anything.
    sample = sample.clip(-1e30, 1e30) if len(sample) else np.zeros(1)
    figures = ({} if filler is None else {"filler": filler}) | {
        "low": sample.min(),
        "high": sample.max(),
        "mean": sample.mean(),
        "deviation": sample.std(),
    }
    return {name: float(each) for name, each in figures.items()}


def _sample(array: Any, is_exact: bool) -> Any:
    """Its values at even steps, as NumPy's, without NaN."""
    while math.prod(array.shape) > SAMPLE:
        axis = max(range(array.ndim), key=lambda i: array.shape[i])
        array = array[(*[slice(None)] * axis, slice(None, None, 3))]
    if not isinstance(array, np.ndarray):
        array = array.cpu()
        array = (
            array if is_exact else (array.real if array.is_complex() else array).double()
        ).numpy()
    if is_exact:
        return array.reshape(-1)
    with np.errstate(invalid="ignore"):
        array = array.real.reshape(-1).astype(np.float64)
    return array[~np.isnan(array)]
