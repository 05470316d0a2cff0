"""A workload's arrays: making them, restoring them, and checking what a call has done to them.

There are two sets of inputs. "real" is like those that were recorded. In "whole", floats that were
all the same vary instead, since a program that warms up on zeros would let any code pass.
"""

import math
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from tuneyard_host.arrays import NumPy, Torch, is_inexact, library_of, type_name, wide_type
from tuneyard_host.comparison import Tolerance, difference, has_finite_news
from tuneyard_host.workload import Failure, Json, Workload

MARGIN = 4096
ALIGNMENT = 256
PATTERN = 0xFF
"""As a float it is NaN, so a read beyond an array shows too."""


class Region:
    """The memory of arrays that overlap, between two margins."""

    def __init__(self, stated: Json, library: NumPy) -> None:
        self.library = library
        self.names: list[str] = []
        self.is_checked = True
        self.is_constant = False
        size = -(-stated["bytes"] // 16) * 16
        memory = library.allocate(size + 2 * MARGIN + ALIGNMENT)
        self.memory = memory[-library.address(memory) % ALIGNMENT :][: size + 2 * MARGIN]
        self.memory[...] = PATTERN
        self.first = MARGIN - ALIGNMENT + stated["misalignment"]
        self.end = self.first + stated["bytes"]
        self.memory[self.first : self.end] = 0
        self.type = stated["type"]
        self.starts: dict[str, Any] = {}
        self.expected: dict[str, Any] = {}

    def elements(self, memory: Any) -> Any:
        dtype = self.library.dtype(self.type)
        count = (self.end - self.first) // dtype.itemsize
        return self.library.view(memory, dtype, [count], [dtype.itemsize], self.first)

    def holds(self, memory: Any) -> bool:
        wide = self.library.dtype("int64")
        return self.library.are_equal(self.memory.view(wide), memory.view(wide))

    def has_margins(self) -> bool:
        return all(
            bool((each == PATTERN).all())
            for each in (self.memory[: self.first], self.memory[self.end :])
        )

    def checksum(self) -> int:
        copies = (*self.starts.values(), *self.expected.values())
        return sum(int(each.view(self.library.dtype("int64")).sum()) for each in copies)


class Fixture:
    def __init__(self, workload: Workload, seed: int, gpu: str | None, all_on_gpu: bool) -> None:
        """Tensors that were on a GPU go to `gpu`, and with `all_on_gpu` the others do too."""
        self._regions = []
        for number, stated in enumerate(workload.call["regions"]):
            device = gpu if gpu and (all_on_gpu or stated["on_gpu"]) else "cpu"
            own_seed = (seed + number) % 2**63
            is_torch = stated["library"] == "torch"
            library = Torch(own_seed, device) if is_torch else NumPy(own_seed)
            self._regions.append(Region(stated, library))
        self.arrays = self._make_arrays(workload)
        self.types = {type_name(each) for each in self.arrays}
        self._results: dict[str, list[Any]] = {}
        self._written: list[Region] = []
        self._accumulators: list[Region] = []
        self._inputs = "real"
        self._checksum = self._sum_of_copies()

    def _make_arrays(self, workload: Workload) -> list[Any]:
        recorded = zlib.decompress(workload.values.read_bytes())
        views = [(self._regions[each["region"]], each) for each in workload.call["arrays"]]
        for region, stated in views:
            region.names.append(stated["name"])
            region.is_checked &= stated["is_checked"]
            region.is_constant |= _is_constant(stated)
        for inputs in ("whole", "real"):
            for region, stated in views:
                if inputs == "real" or region.is_constant:
                    _fill(region, stated, recorded, varies=inputs == "whole")
            for region in self._regions:
                if inputs == "real" or region.is_constant:
                    region.starts[inputs] = region.library.copy(region.memory)
        return [_view(region, stated, stated["shape"]) for region, stated in views]

    def _start(self, region: Region) -> Any:
        varies = self._inputs == "whole" and region.is_constant and region not in self._accumulators
        return region.starts["whole" if varies else "real"]

    def reset(self, inputs: str) -> None:
        self._inputs = inputs
        for region in self._regions:
            region.memory[...] = self._start(region)

    def restore(self) -> None:
        """Undoes a right call."""
        for region in self._written:
            region.memory[...] = self._start(region)

    def trust(self, inputs: str, reset: Callable[[str], None], call: Callable[[], Any]) -> None:
        """Takes what `call` does after a `reset` for the reference. "whole" comes first."""
        if inputs == "whole":
            self._accumulators = []
            reset(inputs)
            call()
            self._written = [
                r for r in self._regions if not (r.is_checked and r.holds(self._start(r)))
            ]
            # A caller may have zeroed an output for those configurations that add to it.
            self._accumulators = self._written
        reset(inputs)
        results = _leaves(call())
        self._results[inputs] = [library_of(e).copy(e) if _is_array(e) else e for e in results]
        for region in self._regions:
            region.expected.pop(inputs, None)
            if region.is_checked and not region.holds(self._start(region)):
                region.expected[inputs] = region.library.copy(region.memory)
                if region not in self._written:
                    self._written = [*self._written, region]
        self._checksum = self._sum_of_copies()
        outputs = [
            (r.elements(r.memory), r.elements(self._start(r)))
            for r in self._regions
            if inputs in r.expected
        ]
        outputs += [(each, None) for each in results if _is_array(each)]
        if inputs == "whole" and outputs and not any(has_finite_news(*each) for each in outputs):
            raise Failure(
                "bad_workload",
                "on made-up inputs it gives only NaN or infinity; name the arguments whose values "
                "matter in 'record'",
            )

    def find_fault(self, returned: Any, tolerance: Tolerance) -> str:
        for region in self._regions:
            start = self._start(region)
            expected = region.expected.get(self._inputs, start)
            if region.holds(expected):
                continue
            name = " or ".join(f"'{each}'" for each in dict.fromkeys(region.names))
            if not region.has_margins():
                return f"it writes outside {name}"
            ours, theirs, before = map(region.elements, (region.memory, expected, start))
            if region.is_checked and (found := difference(ours, theirs, tolerance, before)):
                return f"{name} {found}"
        results, wanted = _leaves(returned), self._results[self._inputs]
        if len(results) != len(wanted):
            return f"it returns {len(results)} values, not {len(wanted)}"
        for number, (ours, theirs) in enumerate(zip(results, wanted, strict=True)):
            if _is_array(ours) and _is_array(theirs):
                found = difference(ours, theirs, tolerance)
            else:
                is_same = type(ours) is type(theirs) and ours == theirs
                found = "" if is_same else f"is {ours!r:.80}, not {theirs!r:.80}"
            if found:
                return f"result {number} {found}" if len(wanted) > 1 else f"the result {found}"
        return ""

    def is_idle(self) -> bool:
        """Whether the reference neither writes nor returns anything, though it has arrays."""
        results = [each for inputs in self._results.values() for each in inputs]
        has_results = any(not _is_array(each) or 0 not in each.shape for each in results)
        is_all_checked = all(each.is_checked for each in self._regions)
        has_writes = any(each.expected for each in self._regions)
        return bool(self._regions) and is_all_checked and not has_results and not has_writes

    def is_intact(self) -> bool:
        return self._checksum == self._sum_of_copies()

    def _sum_of_copies(self) -> int:
        return sum(each.checksum() for each in self._regions)


def _is_constant(stated: Json) -> bool:
    """A single number that is not zero is as good as any other, and may be a scale."""
    if not is_inexact(stated["type"]) or "recorded" in stated or stated["low"] != stated["high"]:
        return False
    return stated["low"] == 0 or any(extent > 1 for extent in stated["shape"])


def _view(region: Region, stated: Json, shape: list[int]) -> Any:
    library = region.library
    offset = region.first + stated["offset"]
    return library.view(
        region.memory, library.dtype(stated["type"]), shape, stated["strides"], offset
    )


def _fill(region: Region, stated: Json, recorded: bytes, varies: bool) -> None:
    library, name = region.library, stated["type"]
    pairs = zip(stated["shape"], stated["strides"], strict=True)
    shape = [min(extent, 1) if stride == 0 else extent for extent, stride in pairs]
    if 0 in shape:
        return
    if "recorded" in stated:
        first, end = stated["recorded"]
        raw = library.take(np.frombuffer(recorded[first:end], np.uint8))
        values = raw.view(library.dtype(name)).reshape(shape)
    elif is_inexact(name):
        with np.errstate(all="ignore"):
            values = _made_up_floats(library, stated, shape, varies)
            if "complex" in name:
                values = values + 1j * _made_up_floats(library, stated, shape, varies)
            if "mask" in stated:
                bits = np.frombuffer(recorded[slice(*stated["mask"])], np.uint8)
                is_masked = np.unpackbits(bits, count=math.prod(shape)).astype(bool).reshape(shape)
                values = library.xp.where(library.take(is_masked), stated["filler"], values)
            values = library.convert(values, name)
    else:
        low, high = stated["low"], stated["high"]
        wide = "float32" if max(-low, high) < 2**16 else "float64"
        values = library.xp.floor(library.uniform(shape, wide) * float(high - low + 1) + float(low))
        values = values.clip(float(low), float(high))
        values = library.convert(library.ascending(values) if stated["ascends"] else values, name)
    _view(region, stated, shape)[...] = values


def _made_up_floats(library: NumPy, stated: Json, shape: list[int], varies: bool) -> Any:
    wide = wide_type(stated["type"])
    if varies and _is_constant(stated):
        # It keeps the sign. Zeros turn positive, since most functions are defined there.
        return (library.uniform(shape, wide) * 0.75 + 0.25) * (stated["low"] or 1)
    values = library.normal(shape, wide) * stated["deviation"] + stated["mean"]
    return values.clip(stated["low"], stated["high"])


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or hasattr(value, "data_ptr")


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [leaf for key, each in value.items() for leaf in (key, *_leaves(each))]
    if isinstance(value, list | tuple):
        return [leaf for each in value for leaf in _leaves(each)]
    if isinstance(value, float | complex | np.generic):
        return [np.asarray(value)]
    if hasattr(value, "__dict__") and not _is_array(value) and not callable(value):
        return _leaves(vars(value))
    return [] if value is None else [value.detach() if hasattr(value, "data_ptr") else value]
