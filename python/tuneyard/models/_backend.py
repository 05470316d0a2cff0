"""`torch.compile(model, backend="tuneyard", options={...})`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
import torch.fx.traceback

from tuneyard.models import _dynamo
from tuneyard.models._capture import Uncapturable
from tuneyard.models._config import CompileConfig
from tuneyard.models._eager import Gate
from tuneyard.models._module_graph import ModuleGraph
from tuneyard.models._operators import MODULE_PATH
from tuneyard.models._plan import Plan
from tuneyard.models._planning import make_plan
from tuneyard.models._reports import latest
from tuneyard.models._strides import prepare_dynamos_graph
from tuneyard.models._trees import Call
from tuneyard.models._variants import Variants, key_of
from tuneyard.models._weights import Outdated

_planned_programs: set[int] = set()
"""TorchDynamo hands a program over anew once its sizes change, which is no first call."""


def backend(
    graph: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """`options` are the fields of a CompileConfig."""
    return _Frame(graph, example_inputs, CompileConfig._of(options)).run


class _Number(NamedTuple):
    """TorchDynamo passes a float that may change as a tensor, and calls `item` on it."""

    number: float

    def item(self) -> float:
        return self.number


class _Frame:
    """A graph of TorchDynamo's, whose arguments are weights, inputs and numbers."""

    def __init__(
        self, graph: torch.fx.GraphModule, examples: Sequence[Any], config: CompileConfig
    ) -> None:
        self._graph = graph
        self._config = config
        self._variants: Variants[Plan] = Variants()
        self._gate = Gate(self.run, "a graph of torch.compile")
        modules = _dynamo.traced_modules()
        self._knows_mode = modules is not None
        training = [m for m in modules or () if m.training and not isinstance(m, ModuleGraph)]
        self._why_eager = ""
        if training:
            self._why_eager = f"{type(training[0]).__name__} is in training mode; call eval()"
        buffers = {id(each) for module in modules or () for each in module._buffers.values()}
        self._weights: list[int] = []
        self._inputs: list[int] = []
        self._numbers: list[int] = []
        for i, node in enumerate(graph.graph.find_nodes(op="placeholder")):
            if not isinstance(examples[i], torch.Tensor) or _is_wrapped_float(node):
                self._numbers.append(i)
            elif isinstance(examples[i], torch.nn.Parameter) or id(examples[i]) in buffers:
                self._weights.append(i)
            else:
                self._inputs.append(i)
        prepare_dynamos_graph(graph)
        for node in graph.graph.nodes:
            custom = node.meta.get("custom", {})
            node.meta["custom"] = custom | {MODULE_PATH: _dynamo.module_path(node)}
        shapes = [examples[i].shape for i in self._weights]
        self._program = hash((_operators_of(graph.graph), str(shapes), repr(config)))
        self._is_first = not (_dynamo.is_recompiling() and self._program in _planned_programs)

    def run(self, *arguments: Any) -> Any:
        inputs = [arguments[i] for i in self._inputs]
        weights = [arguments[i] for i in self._weights]
        # Where the mode is not known, a weight that wants a gradient has to be taken at its word.
        watched = inputs if self._knows_mode else inputs + weights
        if not (reason := self._why_eager or self._gate.why_eager(watched)):
            numbers = [_number_of(arguments[i]) for i in self._numbers]
            # A plan holds its weights, so their ids are not used again while it is kept.
            key = (key_of(inputs), repr(numbers), *map(id, weights))
            try:
                plan = self._variants.get(key, lambda: self._compile(weights, inputs, numbers))
                latest.plan = plan
                return plan(inputs)
            except Outdated:
                self._variants.clear()
                return self.run(*arguments)
            except Uncapturable as error:
                reason = self._why_eager = str(error)
        self._gate.warn(reason)
        return self._graph(*arguments)

    def _compile(
        self, weights: list[torch.Tensor], inputs: list[torch.Tensor], numbers: list[object]
    ) -> Plan:
        order = [*self._weights, *self._inputs, *self._numbers]
        module = Graph(self._graph, order, weights, numbers)
        call = Call(tuple(inputs), {})
        plan = make_plan(module, call, self._config, "tune" if self._is_first else "default")
        self._is_first = False
        _planned_programs.add(self._program)
        return plan


class Graph(torch.nn.Module):
    """The graph with its weights and numbers bound, so that all its sizes are concrete."""

    def __init__(
        self,
        graph: torch.fx.GraphModule,
        order: list[int],
        weights: list[torch.Tensor],
        numbers: list[object],
    ) -> None:
        super().__init__()
        self.graph = graph
        self.order = order
        self.numbers = numbers
        placeholders = graph.graph.find_nodes(op="placeholder")
        self.names = [placeholders[i].name for i in order[: len(weights)]]
        for name, weight in zip(self.names, weights, strict=True):
            if isinstance(weight, torch.nn.Parameter):
                self.register_parameter(name, weight)
            else:
                self.register_buffer(name, weight)

    def forward(self, *inputs: torch.Tensor) -> Any:
        given = [*(getattr(self, name) for name in self.names), *inputs, *self.numbers]
        arguments = dict(zip(self.order, given, strict=True))
        with torch.fx.traceback.preserve_node_meta():
            return torch.fx.Interpreter(self.graph).run(*map(arguments.get, range(len(given))))


def _is_wrapped_float(node: torch.fx.Node) -> bool:
    return bool(getattr(node.meta.get("grapharg"), "pass_arg_as_tensor", False)) and all(
        user.target == "item" for user in node.users
    )


def _number_of(argument: object) -> object:
    return _Number(argument.item()) if isinstance(argument, torch.Tensor) else argument


def _operators_of(graph: torch.fx.Graph) -> tuple[str, ...]:
    """Those that give tensors, which symbolic sizes do not add to."""
    return tuple(
        str(node.target)
        for node in graph.nodes
        if node.op != "placeholder" and isinstance(node.meta.get("example_value"), torch.Tensor)
    )
