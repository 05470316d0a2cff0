"""Inductor's max-autotune, through the team's cache and fleet. docs/triton.md describes it."""

import functools
import hashlib
import re
import warnings
from typing import Any, Unpack

import torch
from torch._inductor import config, remote_cache, select_algorithm
from torch._inductor.virtualized import V
from torch.fx.node import map_arg

from tuneyard import _core
from tuneyard._startup import wanted_libraries
from tuneyard.errors import CacheMiss, Error, InputError, TuningWarning
from tuneyard.functions._arrays import Array, device_name, layout_of
from tuneyard.functions._space import Space
from tuneyard.functions._tuning import Winner, choose, warn_of_own_tuner
from tuneyard.functions._workload import (
    GPUS,
    Code,
    Signature,
    Tuning,
    Workload,
    check_tuning,
    leaves,
    plain_settings,
    precisions,
    states_what_is_right,
)

__all__ = ["install", "uninstall", "winners"]

COMPILE_SECONDS = 120
"""A choice is compiled as it is loaded."""
# How the settings start that decide which choices there are.
_CONFIG = (
    "max_autotune",
    "freezing",
    "cpp.gemm_",
    "cpp.use_small_dequant",
    "triton.enable_persistent",
    "triton.num_decompose",
)
_PACKED_WEIGHTS = ("mkl._mkl_linear", "mkldnn._linear_pointwise")

winners: list[Winner] = []
"""What Tuneyard has chosen for each operator that this process has compiled."""
_tuning: Tuning | None = None
_earlier_remote_cache: tuple[Any, Any] = (None, None)


def install(**tuning: Unpack[Tuning]) -> None:
    """From now on, Inductor's choices among templates and libraries are made on the fleet, and the
    winners of its own GPU kernels are kept in the team's cache."""
    global _tuning, _earlier_remote_cache
    check_tuning(tuning, None)
    if states_what_is_right(tuning):
        raise InputError("an operator is always held to what eager gives")
    if _tuning is None:
        select_algorithm.add_preprocessing_fn(_narrow)
        cache = remote_cache.RemoteAutotuneCache
        _earlier_remote_cache = (config.autotune_remote_cache, cache.backend_override_cls)
        config.autotune_remote_cache, cache.backend_override_cls = True, _KeptWinners
    _tuning = tuning


def uninstall() -> None:
    global _tuning
    if _tuning is not None:
        select_algorithm.get_algorithm_selector_cache().preprocessing_fns.remove(_narrow)
        config.autotune_remote_cache, remote_cache.RemoteAutotuneCache.backend_override_cls = (
            _earlier_remote_cache
        )
    _tuning = None


def _label_choices(choices: list[Any]) -> list[str]:
    """Workers run this too. Inductor numbers its templates as it goes, so that is left out."""
    labels: list[str] = []
    for each in choices:
        name = re.sub(r"_\d+$", "", each.name)
        label = f"{name} {getattr(each, 'description', '')}".strip()
        labels.append(label if label not in labels else f"{label} #{len(labels)}")
    return labels


def _narrow(choices: list[Any]) -> list[Any]:
    """Inductor times nothing when it has one choice."""
    node = V.graph.current_node
    if len(choices) < 2 or _tuning is None or config.deterministic:
        return choices
    labels = _label_choices(choices)
    try:
        winner = choose(_workload(node, labels, choices[0].layout.device, _tuning)).winner
    except Error as error:
        if isinstance(error, CacheMiss):
            raise
        warn_of_own_tuner(str(getattr(node, "target", choices[0].name)), "Inductor", error)
        return choices
    winners.append(winner)
    return [choices[labels.index(winner.configuration["choice"])]]


def _workload(node: Any, labels: list[str], device: torch.device, tuning: Tuning) -> Workload:
    operator = getattr(node, "target", None)
    if not isinstance(operator, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        raise InputError("it is not a single operator")
    constants = {
        place: _constant(each)
        for place, each in enumerate(node.args)
        if getattr(each, "op", "") == "get_attr"
    }
    packed = tuple(place for place, each in constants.items() if each.is_mkldnn)
    if packed and not str(operator).startswith(_PACKED_WEIGHTS):
        raise InputError("its weight is packed in a way that a worker cannot repeat")
    args, kwargs = map_arg((tuple(node.args), dict(node.kwargs)), _stand_in)
    positional = [(f"arg{place}", _plain(each)) for place, each in enumerate(args)]
    if packed and str(operator).startswith("mkl."):
        # A worker packs the next argument, and the size of that depends on the machine.
        positional[packed[0]] = ("packed", None)
    signature = Signature()
    for name, value in [*positional, *kwargs.items()]:
        for path, leaf in leaves(name, value):
            if isinstance(leaf, Array):
                signature.add_array(path, layout_of(leaf))
            else:
                signature.add_value(path, leaf)
    if device.type != "cpu":
        signature.scalars |= {"matmul_precision": "highest"} | precisions()
    roots = {
        "operator": operator,
        "constants": tuple(constants),
        "packed": packed,
        "config": {
            k: v for k, v in sorted(config.get_config_copy().items()) if k.startswith(_CONFIG)
        },
        "label_choices": _label_choices,
    }
    own: Tuning = {"timeout": COMPILE_SECONDS, **tuning, "reference": operator}
    return Workload(
        Code(
            str(operator),
            "inductor",
            roots,
            own,
            ["torch"] if device.type == "cpu" else ["torch", "triton"],
        ),
        Space.listing([{"choice": each} for each in labels]),
        signature,
        device_name(device),
        ["cpu"] if device.type == "cpu" else GPUS,
        libraries=["torch"],
        arguments={name: _plain(each) for name, each in kwargs.items()},
        positional=positional,
    )


def _constant(node: torch.fx.Node) -> Any:
    return functools.reduce(getattr, str(node.target).split("."), V.graph.module)


def _plain(value: Any) -> Any:
    """FX has lists of its own."""
    return [_plain(each) for each in value] if isinstance(value, list) else value


def _stand_in(node: torch.fx.Node) -> Any:
    """A model's weights stay here."""
    value = _constant(node) if node.op == "get_attr" else node.meta.get("val")
    if isinstance(value, torch.SymInt | int):
        return _hint(value)
    if not isinstance(value, torch.Tensor):
        raise InputError(f"it takes a {type(value).__name__}")
    if not value.is_floating_point() and value.element_size() > 1:
        raise InputError("it takes indices, whose values are not known yet")
    shape = [_hint(each) for each in value.shape]
    strides = None if value.is_mkldnn else [_hint(each) for each in value.stride()]
    return Array(
        shape, value.dtype, (-1, 1) if value.is_floating_point() else (-8, 8), value.device, strides
    )


def _hint(size: Any) -> int:
    if isinstance(size, int):
        return size
    if size.node.hint is None:
        raise InputError("it has a size that depends on data")
    return int(size.node.hint)


class _KeptWinners(remote_cache.RemoteCacheBackend[bytes]):
    """Inductor times the configurations of its pointwise and reduction kernels itself."""

    def _get(self, key: str) -> bytes | None:
        text = self._ask(_core.recall, key)
        return None if text is None else str(text).encode()

    def _put(self, key: str, data: bytes) -> None:
        self._ask(_core.remember, key, data.decode())

    def _ask(self, function: Any, key: str, *more: str) -> Any:
        # The key names the GPU's model. Asking a driver would spoil a compile process's forks.
        name = hashlib.sha256(key.encode()).hexdigest()
        try:
            return function(name, *more, plain_settings(_tuning or {}))
        except Error as error:
            warnings.warn(
                f"Inductor's own winners are not shared: {error}", TuningWarning, stacklevel=1
            )
            return None


if "inductor" in wanted_libraries():
    install()
