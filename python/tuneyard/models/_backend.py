"""`torch.compile(model, backend="tuneyard", options={...})`."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
import torch.fx.traceback

from tuneyard.models import _dynamo
from tuneyard.models._capture import CAPTURING, Uncapturable, capture
from tuneyard.models._config import CompileConfig, OnCacheMiss
from tuneyard.models._eager import (
    Gate,
    NeedsEager,
    has_parameters_to_train,
    is_traced,
    requires_grad,
)
from tuneyard.models._gradients import Recomputation, RecordedCall
from tuneyard.models._operators import MODULE_PATH
from tuneyard.models._plan import Plan
from tuneyard.models._planning import make_plan
from tuneyard.models._reports import latest
from tuneyard.models._strides import prepare_dynamos_graph
from tuneyard.models._trees import Call, Nesting
from tuneyard.models._variants import Variants, key_of
from tuneyard.models._weights import Outdated, Weights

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
        self._gate = Gate("a graph of torch.compile")
        modules = _dynamo.traced_modules()
        trained = [each for each in modules if each.training and has_parameters_to_train(each)]
        self._why_eager = _dynamo.why_not_recomputable(graph.graph)
        if trained and torch.is_grad_enabled():
            self._why_eager = f"{type(trained[0]).__name__} is in training mode; call eval()"
        self._history = _dynamo.history_of_outputs(graph.graph)
        buffers = {id(each) for module in modules for each in module._buffers.values()}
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
        if is_traced():
            return self._graph(*arguments)
        if not (reason := self._why_eager):
            try:
                return self._run_plan(arguments)
            except Uncapturable as error:
                reason = self._why_eager = str(error)
            except NeedsEager as error:
                reason = str(error)
        self._gate.warn(reason)
        return self._graph(*arguments)

    def _run_plan(self, arguments: Sequence[Any]) -> Any:
        inputs = [arguments[i] for i in self._inputs]
        weights = [arguments[i] for i in self._weights]
        numbers = [_number_of(arguments[i]) for i in self._numbers]
        # A plan holds its weights, so their ids are not used again while it is kept.
        key = (key_of(inputs), repr(numbers), *map(id, weights))
        plan = self._variants.get(key, lambda: self._compile(weights, inputs, numbers))
        try:
            plan.take_weights()
        except Outdated:
            self._variants.drop(key)
            return self._run_plan(arguments)
        latest.plan = plan
        if not (torch.is_grad_enabled() and any(map(requires_grad, [*weights, *inputs]))):
            return plan(inputs)
        others = {i: arguments[i] for i in self._numbers}
        run = functools.partial(self._recompute, others)
        return RecordedCall(plan, inputs, Recomputation(weights, run, self._history))()

    def _recompute(
        self, numbers: dict[int, Any], tensors: Sequence[torch.Tensor]
    ) -> list[torch.Tensor]:
        given = numbers | dict(zip([*self._inputs, *self._weights], tensors, strict=True))
        return Nesting.split(self._graph(*map(given.get, range(len(given)))))[1]

    def _compile(
        self, weights: list[torch.Tensor], inputs: list[torch.Tensor], numbers: list[object]
    ) -> Plan:
        order = [*self._weights, *self._inputs, *self._numbers]
        module = Graph(self._graph, order, weights, numbers)
        call = Call(tuple(inputs), {})
        config = self._config
        config._check()
        with CAPTURING:
            captured = capture(module, call)
            watched = Weights(captured.weights, lambda: weights, module, config.freeze_weights)
        on_miss: OnCacheMiss = "tune" if self._is_first else "default"
        plan = make_plan(module, call, captured, watched, config, on_miss)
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
            return _WithoutGradients(self.graph).run(*map(arguments.get, range(len(given))))


class _WithoutGradients(torch.fx.Interpreter):
    """The end of a `no_grad` would turn them on, which torch.export cannot flatten."""

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        if target is torch._C._set_grad_enabled:
            return None
        return super().call_function(target, args, kwargs)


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
