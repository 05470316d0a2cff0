"""`torch.compile(model, backend="tuneyard", options={...})`."""

import contextlib
import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from tuneyard.models import _dynamo
from tuneyard.models._appends import appends_in, lengthen, with_room
from tuneyard.models._capture import CAPTURING, Uncapturable, capture
from tuneyard.models._config import CompileConfig, OnCacheMiss
from tuneyard.models._eager import (
    Gate,
    NeedsEager,
    has_parameters_to_train,
    is_traced,
    requires_grad,
)
from tuneyard.models._frame_graph import Arguments, Graph, returned_numbers
from tuneyard.models._gradients import Recomputation, recorded_call
from tuneyard.models._holders import Holders
from tuneyard.models._operators import MODULE_PATH
from tuneyard.models._plan import Plan
from tuneyard.models._planning import make_plan
from tuneyard.models._quantised import WrapperAttributes
from tuneyard.models._reports import latest
from tuneyard.models._strides import prepare_dynamos_graph
from tuneyard.models._training import Trainings
from tuneyard.models._trees import Call, Nesting
from tuneyard.models._variants import Variants
from tuneyard.models._varying import Varying
from tuneyard.models._weights import Outdated, Weights

_planned_programs: set[int] = set()
"""TorchDynamo hands a program over anew once its sizes change, which is no first call."""
_trained_shapes: dict[int, set[Hashable]] = {}
"""By program."""


def backend(
    graph: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """`options` are the fields of a CompileConfig."""
    return Frame(graph, example_inputs, CompileConfig._of(options)).run


class Frame:
    """A graph of TorchDynamo's, whose arguments are weights, inputs and numbers."""

    def __init__(
        self, graph: torch.fx.GraphModule, examples: Sequence[Any], config: CompileConfig
    ) -> None:
        self._graph = graph
        self._config = config
        self._variants: Variants[Plan] = Variants()
        self._gate = Gate("a graph of torch.compile")
        modules = _dynamo.traced_modules()
        self._is_trained = any(x.training and has_parameters_to_train(x) for x in modules)
        self._why_eager = _dynamo.why_not_recomputable(graph.graph)
        self._history = _dynamo.history_of_outputs(graph.graph)
        buffers = {id(each) for module in modules for each in module._buffers.values()}
        appends = [
            each
            for each in appends_in(graph.graph)
            if each.argument is None or id(examples[each.argument]) not in buffers
        ]
        self._growing = {x.argument: x for x in appends if x.argument is not None}
        self._holders = Holders([*self._growing])
        results = pytree.tree_leaves(graph.graph.output_node().args)
        self._starting = {
            results.index(each.node): each.axis
            for each in appends
            if each.argument is None and each.node in results
        }
        self._arguments = Arguments(graph.graph, examples, buffers, [*self._growing.values()])
        # A graph that lengthens a cache of a fixed length seldom runs twice.
        self._is_passing = bool(self._growing) and not self._arguments.varies()
        self._returned_numbers = returned_numbers(graph.graph)
        prepare_dynamos_graph(graph)
        for node in graph.graph.nodes:
            custom = node.meta.get("custom", {})
            node.meta["custom"] = custom | {MODULE_PATH: _dynamo.module_path(node)}
        shapes = [examples[i].shape for i in self._arguments.weights]
        self._program = hash((_operators_of(graph.graph), str(shapes), repr(config)))
        self._is_first = not (_dynamo.is_recompiling() and self._program in _planned_programs)
        if not _dynamo.is_recompiling() or self._program not in _trained_shapes:
            _trained_shapes[self._program] = set()
        self.trainings = Trainings(Graph.__name__, config, _trained_shapes[self._program])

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

    def refresh_weights(self) -> None:
        for plan in self._variants.all():
            # Its next call compiles one that is outdated again.
            with contextlib.suppress(Outdated):
                plan.take_weights(even_if_unchanged=True)

    def _run_plan(self, arguments: Sequence[Any]) -> Any:
        if self._growing and self._is_trained and torch.is_grad_enabled():
            raise NeedsEager("it lengthens a cache in training mode; call eval()")
        if self._growing:
            pairs = zip(self._growing.items(), self._holders.are_last(arguments), strict=True)
            longer = {i: lengthen(arguments[i], each, is_last) for (i, each), is_last in pairs}
            arguments = [longer.get(i, each) for i, each in enumerate(arguments)]
        inputs = self._arguments.inputs_in(arguments)
        weights = [arguments[i] for i in self._arguments.weights]
        numbers = self._arguments.numbers_in(arguments)
        if self._is_passing:
            self._is_passing = False
            return self._finished(self._module(weights, numbers)(*inputs))
        if not (torch.is_grad_enabled() and any(map(requires_grad, [*weights, *inputs]))):
            latest.plan = plan = self._plan_for(weights, inputs, numbers)
            return self._finished(plan(inputs))
        if self._returned_numbers:
            raise NeedsEager("it returns a size, and autograd records")
        tensors = {*self._arguments.inputs, *self._arguments.weights}
        others = [None if i in tensors else each for i, each in enumerate(arguments)]
        run = functools.partial(self._recompute, others)
        recomputation = Recomputation(weights, run, self._history)
        untrained = None if self._is_trained else self._plan_for(weights, inputs, numbers)
        trainings = None if self._growing else self.trainings
        family = repr(numbers), *(each for each in others if isinstance(each, int))
        recorded = recorded_call(untrained, inputs, recomputation, trainings, family)
        if recorded is None:
            return self._graph(*arguments)
        latest.plan = recorded.plan
        return tuple(recorded())

    def _plan_for(
        self, weights: list[torch.Tensor], inputs: list[torch.Tensor], numbers: dict[int, object]
    ) -> Plan:
        def make(varying: Varying | None) -> Plan:
            return self._compile(self._module(weights, numbers), weights, inputs, varying)

        # A plan holds its weights, so their ids are not used again while it is kept.
        family = repr(numbers), *map(id, weights)
        plan = self._variants.get(family, inputs, make, lambda: self._arguments.varying(inputs))
        try:
            if plan.wrappers.have_changed():
                raise Outdated("a quantised weight has changed")
            # The weights are those that it was made for, and their parts are still the same.
            if plan.weights.have_changed_within():
                plan.take_weights()
        except Outdated:
            self._variants.drop(plan)
            return self._plan_for(weights, inputs, numbers)
        return plan

    def _finished(self, results: Any) -> Any:
        if not (self._starting or self._returned_numbers):
            return results
        results = list(results)
        for i, axis in self._starting.items():
            results[i] = with_room(results[i], axis)
        for i in self._returned_numbers:
            results[i] = results[i].item()
        return tuple(results)

    def _recompute(self, others: list[Any], tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        inputs, weights = self._arguments.inputs, self._arguments.weights
        given = dict(zip(inputs, tensors, strict=False))
        given |= zip(weights, tensors[len(tensors) - len(weights) :], strict=True)
        return Nesting.split(self._graph(*(given.get(i, x) for i, x in enumerate(others))))[1]

    def _module(self, weights: list[torch.Tensor], numbers: dict[int, object]) -> Graph:
        return Graph(self._graph, self._arguments, [*self._growing.values()], weights, numbers)

    def _compile(
        self,
        module: Graph,
        weights: list[torch.Tensor],
        inputs: list[torch.Tensor],
        varying: Varying | None,
    ) -> Plan:
        call = Call(tuple(inputs), {})
        config = self._config
        config._check()
        with CAPTURING:
            captured = capture(module, call, varying)
            watched = Weights(captured.weights, lambda: weights, module, config.freeze_weights)
        on_miss: OnCacheMiss = "tune" if self._is_first else "hot"
        plan = make_plan(module, call, captured, watched, config, on_miss)
        plan.wrappers = WrapperAttributes(weights)
        self._is_first = False
        _planned_programs.add(self._program)
        return plan


def _operators_of(graph: torch.fx.Graph) -> tuple[str, ...]:
    """Those that give tensors, which symbolic sizes do not add to."""
    return tuple(
        str(node.target)
        for node in graph.nodes
        if node.op != "placeholder" and isinstance(node.meta.get("example_value"), torch.Tensor)
    )
