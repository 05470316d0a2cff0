"""How to rebuild the objects of Triton, Numba, Helion and PyTorch that hold code or compiled state.

None of those is imported here: an object of theirs can exist only if they have been.
"""

import sys
import types
from dataclasses import dataclass, field
from typing import Any

from tuneyard.errors import InputError


@dataclass
class Reference:
    """What a worker imports."""

    module: str
    name: str = ""


@dataclass
class Call:
    """What a worker calls. The last three are as `__reduce__` gives them."""

    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any] | None = None
    state: Any = None
    items: tuple[Any, ...] | None = None
    entries: tuple[Any, ...] | None = None


@dataclass
class Kernel:
    """A function that travels as source."""

    function: types.FunctionType
    is_compiled: bool = True
    """By a library that reads its source."""
    text: str = ""
    scope: dict[str, Any] = field(default_factory=dict)
    """Beside the names that it uses."""


Recipe = Reference | Call | Kernel


def is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_array(value: object) -> bool:
    kinds = (("numpy", "ndarray"), ("torch", "Tensor"), ("tuneyard.functions._arrays", "Array"))
    return any(is_a(value, *each) for each in kinds)


def is_tuned(value: object) -> bool:
    return is_a(value, "tuneyard.functions._autotune", "TunedFunction")


def short_name(value: object) -> str:
    """For a type of elements; else empty."""
    kinds = (("torch", "dtype"), ("numpy", "dtype"), ("triton.language", "dtype"))
    return str(value) if any(is_a(value, *each) for each in kinds) else ""


def is_triton_kernel(value: object) -> bool:
    return is_a(value, "triton.runtime.interpreter", "InterpretedFunction") or (
        is_a(value, "triton.runtime.jit", "JITFunction")
    )


def recipe_for(value: Any) -> Recipe | None:
    if isinstance(value, Recipe):
        return value
    if is_a(value, "torch", "Tensor"):
        raise InputError("a tensor can reach a worker only as an argument")
    if is_a(value, "torch._ops", "OpOverload") or is_a(value, "torch._ops", "OpOverloadPacket"):
        return Reference("torch", f"ops.{value}")
    if is_a(value, "numba.core.dispatcher", "Dispatcher"):
        options = dict(sorted(value.targetoptions.items()))
        return Call(Reference("numba", "jit"), (value.py_func,), options | {"locals": value.locals})
    if is_tuned(value):
        raise InputError("a tuned function cannot be called by another that is being tuned")
    return _triton_recipe(value) if "triton" in sys.modules else None


def _triton_recipe(value: Any) -> Recipe | None:
    if is_triton_kernel(value) or is_a(value, "triton.runtime.jit", "ConstexprFunction"):
        return _triton_function(value)
    if is_a(value, "triton.language", "constexpr"):
        return Call(Reference("triton.language", "constexpr"), (value.value,))
    if type(value) is getattr(sys.modules.get("triton.language"), "dtype", None):
        return Call(Reference("triton.language", "dtype"), (value.name,))
    if is_a(value, "triton.runtime.jit", "TensorWrapper"):
        return Call(Reference("triton.runtime.jit", "TensorWrapper"), (value.base, value.dtype))
    if is_a(value, "triton.runtime.autotuner", "Heuristics"):
        return Call(Call(Reference("triton", "heuristics"), (value.values,)), (value.fn,))
    if is_a(value, "triton.runtime.autotuner", "Autotuner"):
        raise InputError("an autotuned kernel cannot be called by what is being tuned")
    return None


def _triton_function(value: Any) -> Recipe:
    function = value.fn
    if function.__module__.startswith("triton.") and "<" not in function.__qualname__:
        return Reference(function.__module__, function.__qualname__)
    # The interpreter looks for the language among a kernel's globals.
    scope = {"_triton_language": Reference("triton.language")}
    kernel = Kernel(function, text=getattr(value, "src", ""), scope=scope)
    if not is_triton_kernel(value):
        return Call(Reference("triton", "constexpr_function"), (kernel,))
    if getattr(value, "is_gluon", bool)():
        raise InputError("Gluon's kernels are not supported")
    stated = getattr(value, "kwargs", vars(value))
    names = ("debug", "do_not_specialize", "do_not_specialize_on_alignment", "noinline")
    return Call(
        Reference("triton", "jit"), (kernel,), {k: stated[k] for k in names if stated.get(k)}
    )
