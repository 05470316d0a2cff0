"""Branches and joins of modules, as one module."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils import _pytree as pytree

from tuneyard.errors import InputError


@dataclass(frozen=True)
class GraphInput:
    """A positional argument of the graph."""

    index: int


@dataclass(frozen=True)
class NodeOutput:
    """The result of the node of that name. `path` has the indices, keys or fields of a part."""

    node: str
    path: Sequence[int | str] = ()


@dataclass(frozen=True)
class ModuleNode:
    """`inputs` and `kwargs` hold GraphInputs, NodeOutputs and constants, in any nesting."""

    name: str
    module: torch.nn.Module
    inputs: Sequence[Any]
    kwargs: Mapping[str, Any] = field(default_factory=dict)


class ModuleGraph(torch.nn.Module):
    """`nodes` are in an order in which they can run. `outputs` is a NodeOutput or a GraphInput, or
    any nesting of them; by default it is the last node's result."""

    def __init__(self, nodes: Sequence[ModuleNode], outputs: Any = None) -> None:
        super().__init__()
        if not nodes:
            raise InputError("a ModuleGraph needs at least one node")
        self._calls: list[tuple[str, Any]] = []
        self._outputs = NodeOutput(nodes[-1].name) if outputs is None else outputs
        for node in nodes:
            self._add(node)
        self._check(self._outputs, "the outputs")
        self.training = any(node.module.training for node in nodes)

    def forward(self, *inputs: Any) -> Any:
        results: dict[str, Any] = {}

        def resolve(source: object) -> object:
            if isinstance(source, NodeOutput):
                return _part_of(results[source.node], source)
            if not isinstance(source, GraphInput):
                return source
            if source.index >= len(inputs):
                raise InputError(f"the graph reads {source}, but has {len(inputs)} inputs")
            return inputs[source.index]

        for name, arguments in self._calls:
            args, kwargs = pytree.tree_map(resolve, arguments)
            results[name] = getattr(self, name)(*args, **kwargs)
        return pytree.tree_map(resolve, self._outputs)

    def _add(self, node: ModuleNode) -> None:
        if not isinstance(node.module, torch.nn.Module):
            raise InputError(f"node '{node.name}' needs a module, not {type(node.module).__name__}")
        if not isinstance(node.inputs, Sequence):
            raise InputError(f"the inputs of node '{node.name}' must be a tuple or a list")
        if node.name in self._modules:
            raise InputError(f"two nodes are named '{node.name}'")
        arguments = (tuple(node.inputs), dict(node.kwargs))
        self._check(arguments, f"node '{node.name}'")
        try:
            self.add_module(node.name, node.module)
        except (KeyError, TypeError) as error:
            raise InputError(f"a node cannot be named {node.name!r}: {error.args[0]}") from None
        self._calls.append((node.name, arguments))

    def _check(self, sources: object, reader: str) -> None:
        for source in pytree.tree_leaves(sources):
            if isinstance(source, NodeOutput) and source.node not in self._modules:
                raise InputError(f"'{source.node}', in {reader}, is not an earlier node")
            if isinstance(source, GraphInput) and source.index < 0:
                raise InputError(f"{source}, in {reader}, has a negative index")


def _part_of(result: Any, source: NodeOutput) -> Any:
    try:
        for step in source.path:
            is_field = isinstance(step, str) and not isinstance(result, Mapping)
            result = getattr(result, str(step)) if is_field else result[step]
    except (LookupError, AttributeError, TypeError):
        raise InputError(f"the result of '{source.node}' has no part {source.path}") from None
    return result
