"""A graph of TorchDynamo's as a module that takes only tensors."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import torch
import torch.fx.traceback
from torch.fx import Node
from torch.utils import _pytree as pytree

from tuneyard.models._appends import Append, write_behind
from tuneyard.models._symbols import example_of, plain
from tuneyard.models._varying import Varying

MOST_UNTIED_SIZES = 4
"""TorchDynamo gives each layer's cache a size of its own. Among more, equal ones are one."""


class Extent(NamedTuple):
    """A number among the graph's arguments that an input's shape gives."""

    at: int
    axis: int
    less: int = 0


class _Number(NamedTuple):
    """TorchDynamo passes a float that may change as a tensor, and calls `item` on it."""

    number: float

    def item(self) -> float:
        return self.number


class Arguments:
    """Sorts a graph's arguments, by their positions."""

    def __init__(
        self,
        graph: torch.fx.Graph,
        examples: Sequence[Any],
        buffers: set[int],
        appends: Sequence[Append],
    ) -> None:
        """`buffers` are ids. The arguments of `appends` are taken to be longer already."""
        self.weights: list[int] = []
        self.inputs: list[int] = []
        self.numbers: list[int] = []
        """Those that a plan has built in."""
        self.extents: dict[int, Extent] = {}
        self.integers: list[int] = []
        """Those that vary, and are no extent. Each is passed as the length of an empty input."""
        placeholders = graph.find_nodes(op="placeholder")
        for i, node in enumerate(placeholders):
            if isinstance(examples[i], torch.Tensor) and not _is_wrapped_float(node):
                is_weight = (
                    isinstance(examples[i], torch.nn.Parameter) or id(examples[i]) in buffers
                )
                (self.weights if is_weight else self.inputs).append(i)
        added = {(each.argument, each.axis): each.length for each in appends}
        self._places: dict[tuple[int, int], Any] = {}
        extents: dict[Any, Extent] = {}
        for at, i in enumerate(self.inputs):
            for axis, extent in enumerate(placeholders[i].meta["example_value"].shape):
                if not isinstance(expression := plain(extent), int):
                    more = added.get((i, axis), 0)
                    self._places[at, axis] = expression + more
                    extents.setdefault(expression, Extent(at, axis, more))
        tensors = {*self.weights, *self.inputs}
        for i, node in enumerate(placeholders):
            if i in tensors or not node.users:
                continue
            example = node.meta.get("example_value")
            if not isinstance(example, torch.SymInt) or isinstance(plain(example), int):
                self.numbers.append(i)
            elif plain(example) in extents:
                self.extents[i] = extents[plain(example)]
            elif example_of(example) >= 0:
                self._places[len(self.inputs) + len(self.integers), 0] = plain(example)
                self.integers.append(i)
            else:
                self.numbers.append(i)

    def inputs_in(self, arguments: Sequence[Any]) -> list[torch.Tensor]:
        carriers = [torch.empty(max(arguments[i], 0), 0) for i in self.integers]
        return [*(arguments[i] for i in self.inputs), *carriers]

    def numbers_in(self, arguments: Sequence[Any]) -> dict[int, object]:
        """No shape can carry a negative integer, so that is built in too."""
        built_in = [*self.numbers, *(i for i in self.integers if arguments[i] < 0)]
        given = ((i, arguments[i]) for i in built_in)
        return {i: _Number(x.item()) if isinstance(x, torch.Tensor) else x for i, x in given}

    def varies(self) -> bool:
        return bool(self._places)

    def varying(self, inputs: Sequence[torch.Tensor]) -> Varying:
        is_crowded = len({*self._places.values()}) > MOST_UNTIED_SIZES
        # Nothing need say that a cache's keys are as many as its values.
        firsts: dict[Hashable, Any] = {}
        tied: dict[Any, Any] = {}
        for (at, axis), expression in self._places.items():
            first = firsts.setdefault((inputs[at].shape, axis), expression)
            tied.setdefault(expression, tied.get(first, first))
        classes: list[tuple[Hashable, tuple[int, int]]] = [
            (inputs[at].shape[axis] if is_crowded else tied[expression], (at, axis))
            for (at, axis), expression in self._places.items()
        ]
        return Varying.of_classes(classes)


class Graph(torch.nn.Module):
    """With its weights and numbers bound. It gives a size that varies as a tensor."""

    def __init__(
        self,
        graph: torch.fx.GraphModule,
        arguments: Arguments,
        appends: Sequence[Append],
        weights: list[torch.Tensor],
        numbers: dict[int, object],
    ) -> None:
        super().__init__()
        self.graph = graph
        self.arguments = arguments
        self.appends = {each.node: each for each in appends}
        self.numbers = numbers
        placeholders = graph.graph.find_nodes(op="placeholder")
        self.count = len(placeholders)
        self.names = {i: placeholders[i].name for i in arguments.weights}
        for name, weight in zip(self.names.values(), weights, strict=True):
            if isinstance(weight, torch.nn.Parameter):
                self.register_parameter(name, weight)
            else:
                self.register_buffer(name, weight)

    def forward(self, *inputs: torch.Tensor) -> Any:
        sorted_out = self.arguments
        given: dict[int, Any] = {i: getattr(self, name) for i, name in self.names.items()}
        given |= zip(sorted_out.inputs, inputs, strict=False)
        carriers = inputs[len(sorted_out.inputs) :]
        given |= zip(sorted_out.integers, (each.shape[0] for each in carriers), strict=True)
        given |= {i: inputs[x.at].shape[x.axis] - x.less for i, x in sorted_out.extents.items()}
        given |= self.numbers
        with torch.fx.traceback.preserve_node_meta():
            results = _Interpreter(self.graph, self.appends).run(*map(given.get, range(self.count)))
        if not (types := returned_numbers(self.graph.graph)):
            return results
        return [
            torch.full((), x, dtype=types[i]) if i in types else x for i, x in enumerate(results)
        ]


def returned_numbers(graph: torch.fx.Graph) -> dict[int, torch.dtype]:
    """By their positions among the results."""
    types = {torch.SymInt: torch.int64, torch.SymFloat: torch.float64, torch.SymBool: torch.bool}
    results = pytree.tree_leaves(graph.output_node().args)
    examples = [x.meta.get("example_value") if isinstance(x, Node) else None for x in results]
    return {i: types[type(each)] for i, each in enumerate(examples) if type(each) in types}


class _Interpreter(torch.fx.Interpreter):
    def __init__(self, graph: torch.fx.GraphModule, appends: dict[Node, Append]) -> None:
        super().__init__(graph)
        self._appends = appends
        self._lengthened = {node.args[0][0]: each for node, each in appends.items()}  # type: ignore[index]

    def run_node(self, node: Node) -> Any:
        # The end of a `no_grad` would turn gradients on, which torch.export cannot flatten.
        if node.target is torch._C._set_grad_enabled:
            return None
        if append := self._appends.get(node):
            with self._set_current_node(node):
                longer, new = self.fetch_args_kwargs_from_env(node)[0][0]
                return write_behind(longer, new, append)
        if node.op == "call_method" and (append := self._lengthened.get(node.args[0])):
            (longer, *others), keywords = self.fetch_args_kwargs_from_env(node)
            old = longer.narrow(append.axis, 0, longer.shape[append.axis] - append.length)
            return getattr(old, str(node.target))(*others, **keywords)
        return super().run_node(node)


def _is_wrapped_float(node: Node) -> bool:
    return bool(getattr(node.meta.get("grapharg"), "pass_arg_as_tensor", False)) and all(
        user.target == "item" for user in node.users
    )
