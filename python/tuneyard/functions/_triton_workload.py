"""An autotuned Triton kernel's launches, as workloads."""

import contextlib
import functools
import inspect
import os
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch
import triton
from triton._C.libtriton import get_cache_invalidating_env_vars
from triton.runtime.autotuner import Heuristics

from tuneyard.errors import InputError
from tuneyard.functions._arrays import device_name
from tuneyard.functions._libraries import is_a, is_triton_kernel
from tuneyard.functions._packing import Json, label
from tuneyard.functions._source import function_source
from tuneyard.functions._space import Space
from tuneyard.functions._workload import GPUS, Code, Signature, Tuning, Workload

ALIGNMENT = 16
"""Triton compiles other code for a pointer that is not a multiple of it."""
_PLAIN = frozenset({int, float, bool, str})
_NOT_ARGUMENTS = ("grid", "warmup")


class TritonWorkloads:
    def __init__(self, autotuner: Any, tuning: Tuning) -> None:
        self._autotuner = autotuner
        self._constrained: list[str] | None = getattr(autotuner, "constrained", None)
        self._tuning = tuning
        self._heuristics: list[Any] = []
        self._kernel = autotuner.fn
        while type(self._kernel) is Heuristics:
            self._heuristics.append(self._kernel)
            self._kernel = self._kernel.fn
        parameters = inspect.signature(autotuner.base_fn).parameters
        self._defaults = {k: v.default for k, v in parameters.items() if v.default is not v.empty}
        self._is_variadic = any(each.kind == each.VAR_POSITIONAL for each in parameters.values())
        # Other arguments count only by their types. Launch options count by their values.
        self._typed = frozenset(
            name
            for name, each in parameters.items()
            if name not in autotuner.keys and "constexpr" not in str(each.annotation)
        ).union(_NOT_ARGUMENTS)

    def variant(self, named: Mapping[str, Any]) -> Hashable:
        """Quick, and equal only for launches that have one signature."""
        typed = self._typed
        forms: list[Hashable] = [*named]
        for name, value in named.items():
            kind = type(value)
            if kind in _PLAIN:
                forms.append(None if name in typed else value)
            elif kind is torch.Tensor:
                forms.append((value.dtype, value.data_ptr() % ALIGNMENT == 0, value.device))
            elif name != "grid":
                forms.append(_form(value, name in typed))
        if self._constrained:
            forms += [_extents(named.get(name)) for name in self._constrained]
        return tuple(forms)

    @functools.cached_property
    def _hooks(self) -> list[Any]:
        return list(dict.fromkeys(c.pre_hook for c in self._autotuner.configs if c.pre_hook))

    @functools.cached_property
    def code(self) -> Code:
        autotuner = self._autotuner
        if not is_triton_kernel(self._kernel) or self._is_variadic:
            raise InputError("it is not a plain triton.jit function with named parameters")
        # Triton then puts a function of its own in the place of the user's.
        has_older_timing = autotuner.use_cuda_graph or (
            (autotuner.num_warmups, autotuner.num_reps) != (None, None)
        )
        roots = {
            "kernel": self._kernel,
            "hooks": tuple(self._hooks),
            "reset_to_zero": tuple(autotuner.reset_to_zero),
            "pre_hook": autotuner.pre_hook if autotuner.user_defined_pre_hook else None,
            "post_hook": autotuner.post_hook if autotuner.user_defined_post_hook else None,
            "do_bench": None if has_older_timing else autotuner._do_bench,
            "heuristics": tuple(_label_of_heuristics(each) for each in self._heuristics),
        }
        return Code(autotuner.base_fn.__name__, "triton", roots, self._tuning, ["triton"])

    @functools.cached_property
    def whole_space(self) -> Space:
        return Space.listing([each.all_kwargs() for each in self._autotuner.configs])

    @functools.cached_property
    def _edition(self) -> str:
        return self.whole_space.edition()

    def workload(self, configs: Sequence[Any], named: Mapping[str, Any]) -> Workload:
        """`configs` are those that pruning has left."""
        arguments = _arguments_in(named)
        listed = [each.all_kwargs() for each in configs]
        space = Space.listing(listed)
        if conflicts := arguments.keys() & space.values.keys():
            raise ValueError(f"Conflicting meta-parameters: {', '.join(sorted(conflicts))}")
        signature = Signature()
        given = self._defaults | arguments
        order = [
            *self._autotuner.arg_names,
            *sorted(arguments.keys() - set(self._autotuner.arg_names)),
        ]
        for name in order:
            if name in given and name not in space.values:
                _add(signature, name, given[name], name in self._typed)
        if self._constrained is not None:
            signature.add_constraints(space)
        environment = compiler_environment()
        signature.scalars |= environment
        by_identity = {id(values): config for values, config in zip(listed, configs, strict=True)}
        kept = [by_identity[id(each)] for each in space.configurations or ()]
        is_interpreted = is_a(self._kernel, "triton.runtime.interpreter", "InterpretedFunction")
        return Workload(
            self.code,
            space,
            signature,
            # The interpreter's times say nothing of a GPU, wherever its tensors are.
            "cpu" if is_interpreted else _current_gpu(),
            [] if is_interpreted else GPUS,
            self._edition,
            ["torch"],
            arguments,
            more_roots=lambda: self._launches(kept, named["grid"], arguments),
            environment=environment,
        )

    def is_empty(self, config: Any, named: Mapping[str, Any]) -> bool:
        """Whether its grid has no blocks."""
        arguments = _arguments_in(named)
        return 0 in self._launches([config], named["grid"], arguments)["launches"][0][0]

    def _launches(self, configs: Sequence[Any], grid: Any, arguments: Json) -> Json:
        """Grids and heuristics are worked out here, since they may close over anything."""
        numbers: dict[str, int] = {}
        launches: list[tuple[Any, ...]] = []
        launch_numbers = []
        for config in configs:
            values = arguments | config.all_kwargs()
            derived = {}
            for heuristics in self._heuristics:
                for name, rule in heuristics.values.items():
                    values[name] = derived[name] = rule(dict(values))
            bound = {
                k: v for k, v in (self._defaults | values).items() if k in self._autotuner.arg_names
            }
            extents = tuple(map(int, grid(bound) if callable(grid) else grid))
            if config.pre_hook is not None and config.pre_hook not in self._hooks:
                raise InputError("pruning has made a configuration with a pre_hook of its own")
            launch = (
                extents,
                derived,
                self._hooks.index(config.pre_hook) if config.pre_hook else None,
            )
            number = numbers.setdefault(
                label((extents, tuple(derived.items()), launch[2])), len(launches)
            )
            if number == len(launches):
                launches.append(launch)
            launch_numbers.append(number)
        return {"launches": tuple(launches), "launch_numbers": tuple(launch_numbers)}


def compiler_environment() -> dict[str, str]:
    """The variables that change what Triton compiles."""
    names = {*get_cache_invalidating_env_vars(), "TRITON_F32_DEFAULT", "TRITON_DEFAULT_FP_FUSION"}
    return {
        name: os.environ[name]
        for name in sorted(names - {"TRITON_INTERPRET"})
        if name in os.environ
    }


def _arguments_in(named: Mapping[str, Any]) -> Json:
    return {name: value for name, value in named.items() if name not in _NOT_ARGUMENTS}


def _label_of_heuristics(heuristics: Any) -> tuple[tuple[str, str], ...]:
    """They are in the key, with what they use, but do not travel."""
    return tuple((name, _text_of(rule)) for name, rule in heuristics.values.items())


def _text_of(rule: Any) -> str:
    with contextlib.suppress(InputError):
        return label(rule)
    with contextlib.suppress(InputError):
        return function_source(rule, is_kernel=False).text if inspect.isfunction(rule) else ""
    return ""


def _extents(value: Any) -> Hashable:
    """What a constraint may read of an argument."""
    return (value.shape, value.stride()) if isinstance(value, torch.Tensor) else _form(value, False)


def _current_gpu() -> str:
    if not torch.cuda.is_available():
        raise InputError("PyTorch has no CUDA or HIP device here")
    return device_name(torch.device("cuda"))


def _is_descriptor(value: Any) -> bool:
    return hasattr(value, "block_shape") and hasattr(value, "base")


def _form(value: Any, is_typed: bool) -> Hashable:
    if _is_descriptor(value):
        return "descriptor", _form(value.base, True)
    if hasattr(value, "data_ptr"):
        return value.dtype, value.data_ptr() % ALIGNMENT == 0, getattr(value, "device", None)
    if isinstance(value, tuple | list):
        return tuple(_form(each, is_typed) for each in value)
    if isinstance(value, triton.language.constexpr):
        return _form(value.value, False)
    if value is None:
        return "None"
    if is_typed and type(value) in _PLAIN:
        return None
    return value if isinstance(value, Hashable) else label(value)


def _add(signature: Signature, name: str, value: Any, is_typed: bool) -> None:
    if _is_descriptor(value):
        signature.types[name] = f"descriptor({str(value.base.dtype).removeprefix('torch.')})"
    elif hasattr(value, "data_ptr"):
        signature.types[name] = str(value.dtype).removeprefix("torch.")
        if value.data_ptr() % ALIGNMENT:
            signature.strides[name] = "unaligned"
    elif isinstance(value, tuple | list):
        for place, each in enumerate(value):
            _add(signature, f"{name}[{place}]", each, is_typed)
    elif isinstance(value, triton.language.constexpr):
        signature.add_value(name, value.value)
    elif not is_typed or type(value) not in _PLAIN:
        signature.add_value(name, value)
