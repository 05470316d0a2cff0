"""What the graph's JSON says about an operator and its arguments."""

import math
from collections.abc import Iterator
from typing import Any, Protocol

import torch
from torch.export import ExportGraphSignature
from torch.fx import Node

from tuneyard.errors import InputError

Json = dict[str, Any]

LIBTORCH_NUMBERS: dict[object, int] = {
    torch.strided: 0,
    torch.contiguous_format: 0,
    torch.preserve_format: 1,
    torch.channels_last: 2,
    torch.channels_last_3d: 3,
}
MODULE_PATH = "tuneyard_module"
"""A key in a node's custom metadata, which outlasts tracing the node again."""


class Program(Protocol):
    """What a graph is written from. An exported program is one."""

    @property
    def graph(self) -> torch.fx.Graph: ...

    @property
    def graph_signature(self) -> ExportGraphSignature: ...

    @property
    def constants(self) -> dict[str, Any]: ...

    @property
    def state_dict(self) -> dict[str, Any]: ...

    @property
    def range_constraints(self) -> dict[Any, Any]: ...


def type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def device_name(device: torch.device) -> str:
    if device.type == "cpu":
        return "cpu"
    if device.type != "cuda":
        raise InputError(f"tensors must be on the CPU or on a CUDA or HIP GPU, not on {device}")
    return f"{'hip' if torch.version.hip else 'cuda'}:{device.index or 0}"


def module_path(node: Node, prefix: str) -> str:
    """Of the innermost module that has called the operator, without `prefix`."""
    if MODULE_PATH in (custom := node.meta.get("custom", {})):
        return str(custom[MODULE_PATH])
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    return f"{paths[-1]}.".removeprefix(prefix).removesuffix(".") if paths else ""


def named_arguments(node: Node) -> Iterator[tuple[str, Any]]:
    """All of the schema's, in its order, with defaults filled in."""
    assert isinstance(node.target, torch._ops.OpOverload)
    for position, formal in enumerate(node.target._schema.arguments):
        if position < len(node.args):
            given: Any = node.args[position]
        else:
            given = node.kwargs.get(formal.name, formal.default_value)
        if type(given) is int and "float" in str(formal.type):
            given = float(given)
        if type(given) in (int, float) and "List[" in str(formal.type):
            given = [given]
        yield formal.name, given


def is_random(node: Node) -> bool:
    """Attention and recurrent layers have the tag even when their dropout is off."""
    assert isinstance(node.target, torch._ops.OpOverload)
    if torch.Tag.nondeterministic_seeded not in node.target.tags:
        return False
    switches = ("dropout", "dropout_p", "train", "training")
    return all(given != 0 for name, given in named_arguments(node) if name in switches)


def constant_argument(given: object) -> object:
    if isinstance(given, float) and not math.isfinite(given):
        return {"real": str(given)}
    if given is None or isinstance(given, bool | int | float | str):
        return given
    if isinstance(given, torch.dtype):
        return {"type": type_name(given)}
    if isinstance(given, torch.device):
        return {"device": True}
    if isinstance(given, torch.layout | torch.memory_format) and given in LIBTORCH_NUMBERS:
        return LIBTORCH_NUMBERS[given]
    raise InputError(f"an operator of the model has the argument {given!r}, which a graph cannot")
