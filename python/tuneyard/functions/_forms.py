"""What counts of a function's arguments, for its key."""

import types
from collections.abc import Iterator
from typing import Any

from tuneyard.functions._libraries import is_array
from tuneyard.functions._packing import label
from tuneyard.functions._workload import leaves


def is_float(value: Any) -> bool:
    return isinstance(value, float | complex) or (
        type(value).__module__ == "numpy"
        and not is_array(value)
        and getattr(getattr(value, "dtype", None), "kind", "") in ("f", "c")
    )


def is_labelled(value: Any) -> bool:
    """Whether its value is in the key. Of any other object, the type and attributes are."""
    return (
        value is None
        or isinstance(value, int | float | str | type | types.FunctionType)
        or type(value).__module__ in ("numpy", "numpy.dtypes", "torch", "numba.core.registry")
        or hasattr(type(value), "__members__")
    )


def _is_plain(value: Any) -> bool:
    return is_array(value) or is_labelled(value)


def attributes_of(name: str, value: Any, seen: set[int] | None = None) -> Iterator[tuple[str, Any]]:
    """As `leaves`, but each object is followed by its attributes."""
    seen = set() if seen is None else seen
    for path, leaf in leaves(name, value):
        yield path, leaf
        if not (_is_plain(leaf) or isinstance(leaf, types.ModuleType) or id(leaf) in seen):
            seen.add(id(leaf))
            slots = {k: getattr(leaf, k, None) for k in getattr(leaf, "__slots__", ())}
            for member, each in (slots | getattr(leaf, "__dict__", {})).items():
                yield from attributes_of(f"{path}.{member}", each, seen)


def form_of(value: Any) -> Any:
    """Quick, and equal only for values that give one signature."""
    kind = type(value)
    if kind in (int, bool, str, types.NoneType):
        return kind, value
    if hasattr(value, "data_ptr"):
        return value.dtype, value.shape, value.stride(), value.device
    if hasattr(value, "strides") and is_array(value):
        return value.dtype, value.shape, value.strides
    if isinstance(value, dict):
        return tuple((name, form_of(each)) for name, each in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(form_of, value))
    if is_float(value):
        return kind
    if not is_labelled(value):
        return kind, *((k, form_of(v)) for k, v in attributes_of("", value) if _is_plain(v))
    # A lambda is a new object each time.
    return label(value)
