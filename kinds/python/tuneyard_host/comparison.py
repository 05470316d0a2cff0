"""Whether an output is near enough to what it should be. docs/measuring.md has the rule."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tuneyard_host.arrays import NumPy, is_inexact, library_of, type_name, wide_type

CHUNK = 1 << 24
"""Elements at a time, to bound the temporaries."""
NEIGHBOURS = 128
LARGEST_LOCAL_SCALE = 64
"""Times the typical size, so that a mask's huge values do not hide faults beside them."""
NARROWEST_FIRST = ("bfloat16", "float16", "float32", "float64")


@dataclass
class Tolerance:
    shares: dict[str, float]
    """By type, from ir/tolerance.h."""
    types: set[str]
    """Of the floats on the way to any result."""
    rtol: float | None
    atol: float | None

    def allows_type(self, name: str, expected: str) -> bool:
        """A reference may be wider than the arguments, and a result wider than the reference."""
        if ("complex" in name) != ("complex" in expected):
            return False
        if name == expected or name in self.types or self.rtol is not None:
            return True
        if not (is_inexact(name) and is_inexact(expected)):
            return is_inexact(name) == is_inexact(expected)
        ranks = [NARROWEST_FIRST.index(_as_wide_as(each)) for each in (name, expected)]
        return ranks[0] >= ranks[1]

    def share(self, output: Any) -> float:
        name = type_name(output)
        if self.rtol is not None:
            return self.rtol
        if not is_inexact(name):
            return 0
        if name.startswith("float8"):
            return float(library_of(output).xp.finfo(output.dtype).eps)
        types = {_as_wide_as(each) for each in (*self.types, name) if is_inexact(each)}
        return self.shares[min(types, key=NARROWEST_FIRST.index)]


def _as_wide_as(name: str) -> str:
    if name in NARROWEST_FIRST:
        return name
    return wide_type(name) if "complex" in name else "bfloat16"


def difference(actual: Any, expected: Any, tolerance: Tolerance, start: Any = None) -> str:
    """Empty if there is none. Where `expected` is still as at the `start`, it sets no scale."""
    if tuple(actual.shape) != tuple(expected.shape):
        return f"has the shape {tuple(actual.shape)}, not {tuple(expected.shape)}"
    library = library_of(actual)
    if type(library) is not type(library_of(expected)):
        return f"is a {type(actual).__name__}, not a {type(expected).__name__}"
    if not tolerance.allows_type(type_name(actual), type_name(expected)):
        return f"is of {type_name(actual)}, not of {type_name(expected)}"
    share = tolerance.share(actual)
    if share == 0 and not tolerance.atol and not is_inexact(type_name(actual)):
        return _report(library, actual.reshape(-1), expected.reshape(-1), None, 0)
    ours, theirs = actual.reshape(-1), expected.reshape(-1)
    with np.errstate(all="ignore"):
        step = max(1, len(theirs) // (1 << 16)) | 1
        sizes = _sizes(library, theirs[::step], None if start is None else start[::step])
        sizes = sizes[sizes > 0]
        typical = float(library.xp.median(sizes)) if len(sizes) else 0.0
        for first in range(0, len(theirs), CHUNK):
            part = slice(first, first + CHUNK)
            sizes = _sizes(library, theirs[part], None if start is None else start[part])
            absolute = tolerance.atol
            if absolute is None:
                absolute = share * _scales(library, sizes, typical)
            own, wanted = (_widened(library, each[part]) for each in (ours, theirs))
            if found := _report(library, own, wanted, absolute + share * sizes, first):
                return found
    return ""


def has_finite_news(expected: Any, start: Any) -> bool:
    """False if all that differs from `start` is NaN or infinite, which anything would match."""
    if not is_inexact(type_name(expected)):
        return True
    library = library_of(expected)
    values = _widened(library, expected.reshape(-1)[:CHUNK])
    if start is not None:
        values = values[values != _widened(library, start[:CHUNK])]
    return len(values) == 0 or bool(library.xp.isfinite(values).any())


def _widened(library: NumPy, array: Any) -> Any:
    name = type_name(array)
    if "complex" in name:
        return array
    return library.convert(array, wide_type(name) if is_inexact(name) else "float64")


def _sizes(library: NumPy, expected: Any, start: Any) -> Any:
    values = _widened(library, expected)
    counts = library.xp.isfinite(values)
    if start is not None:
        counts = counts & (values != _widened(library, start))
    return library.xp.where(counts, abs(values), 0)


def _scales(library: NumPy, sizes: Any, typical: float) -> Any:
    """An element's error goes with the sizes of its neighbours, which share its sums' terms."""
    scales = library.xp.full_like(sizes, typical)
    whole = len(sizes) // NEIGHBOURS * NEIGHBOURS
    if whole > 0:
        local = sizes[:whole].reshape(-1, NEIGHBOURS).mean(1)
        most = min(LARGEST_LOCAL_SCALE * typical, float(library.xp.finfo(sizes.dtype).max))
        scales[:whole].reshape(-1, NEIGHBOURS)[...] = local.clip(typical, most)[:, None]
    return scales


def _report(library: NumPy, ours: Any, theirs: Any, allowed: Any, first: int) -> str:
    xp = library.xp
    is_right = ours == theirs
    if allowed is not None:
        is_right = is_right | (xp.isnan(ours) & xp.isnan(theirs)) | (abs(ours - theirs) <= allowed)
    if bool(is_right.all()):
        return ""
    place = int(library.convert(is_right, "uint8").argmin())
    return (
        f"has {ours[place].item():.6g} instead of {theirs[place].item():.6g} at element "
        f"{first + place}, and is wrong in {int((~is_right).sum())} of {len(ours)}"
    )
