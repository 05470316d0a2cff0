"""A call that autograd records. The forward pass runs the plan, and the backward one repeats the
call eagerly and differentiates that."""

import functools
import graphlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from tuneyard.models._eager import NeedsEager, autocast_now, under
from tuneyard.models._history import History
from tuneyard.models._layout import copy_with_strides, dense_strides, memory_of
from tuneyard.models._nested_autograd import Gradients, edge_to, gradients_of
from tuneyard.models._plan import RESULT, Output, Plan

MOST_COPIED_ELEMENTS = 1 << 16


class Recomputation(NamedTuple):
    tensors: Sequence[torch.Tensor]
    """All that the call reads beside its inputs."""
    run: Callable[[Sequence[torch.Tensor]], Sequence[torch.Tensor]]
    """From the inputs and then those to the plan's outputs. It reads nothing else that could
    change before the backward pass."""
    history: History


class _Stage(NamedTuple):
    """Results that share a node of autograd's. An output that others are computed from is of an
    earlier stage than they, so that its own gradient and its hooks get what comes from them."""

    results: list[int]
    parents: list[int]
    """Outputs, of earlier stages."""


class RecordedCall:
    """Making one raises NeedsEager, and calling it runs the plan."""

    def __init__(
        self, plan: Plan, inputs: Sequence[torch.Tensor], recomputation: Recomputation
    ) -> None:
        self._plan, self._inputs, self._recomputation = plan, inputs, recomputation
        self._forms = plan.outputs_for(inputs)
        self._arguments = arguments = [*inputs, *recomputation.tensors]
        given = (inputs, plan.weights.tensors)
        written = [inputs[i] for i in plan.written_inputs]
        written += [given[1][i] for i in plan.written_weights]
        memory = {memory_of(each) for each in written if each.numel()}
        self._is_written = [bool(memory) and memory_of(each) in memory for each in arguments]
        if any(each.requires_grad for each in itertools.compress(arguments, self._is_written)):
            raise NeedsEager("it writes to a tensor that requires a gradient")
        outputs = itertools.compress(self._forms, recomputation.history.differentiable)
        if any(o.kind != RESULT and not given[o.kind][o.at].requires_grad for o in outputs):
            raise NeedsEager("it returns one of several tensors that share their memory")
        self._stages = _stages_of(self._forms, recomputation.history)
        if self._stages and plan.is_random:
            raise NeedsEager("its gradients depend on the random numbers that it draws")
        self._results: list[torch.Tensor] = []
        self._outputs: dict[int, torch.Tensor] = {}

    def __call__(self) -> Any:
        plan, arguments = self._plan, self._arguments
        # A later write to what is not copied is an error, even if eager would not have needed it.
        cheap = {*map(id, self._inputs), *map(id, filter(_is_small_buffer, arguments))}
        saved = [
            _copy(each) if self._stages and (is_written or id(each) in cheap) else each
            for each, is_written in zip(arguments, self._is_written, strict=True)
        ]
        self._results = results = plan.execute(self._inputs)
        backward = _Backward(self._forms, self._recomputation, self._is_written)
        for stage in self._stages:
            attached = _Recompute.apply(
                functools.partial(backward, stage),
                [results[i] for i in stage.results],
                len(saved),
                *saved,
                *(edge_to(self._output(i)) for i in stage.parents),
            )
            for i, result in zip(stage.results, attached, strict=True):
                results[i] = result
        return plan.nesting.join(list(map(self._output, range(len(plan.outputs)))))

    def _output(self, i: int) -> torch.Tensor:
        """Taken in autograd's sight, so that a write to a view reaches the others' history."""
        history = self._recomputation.history
        if (i := history.firsts[i]) not in self._outputs:
            outputs = self._forms
            kind, at, _, _ = outputs[i]
            base = (self._inputs, self._plan.weights.tensors, self._results)[kind][at]
            view = outputs[i].taken_from(base, history.differentiable[i])
            for parent in (
                self._output(j) for j in history.parents[i] if outputs[j][:2] == (kind, at)
            ):
                if memory_of(parent) == memory_of(view):
                    view = parent.as_strided(view.shape, view.stride(), view.storage_offset())
            self._outputs[i] = view
        return self._outputs[i]


def _stages_of(outputs: Sequence[Output], history: History) -> list[_Stage]:
    """Of the results that autograd records."""
    parents: dict[int, set[int]] = {}
    for output, is_differentiable, its in zip(
        outputs, history.differentiable, history.parents, strict=True
    ):
        if output.kind == RESULT and is_differentiable:
            parents.setdefault(output.at, set()).update(
                j for j in its if _is_apart(outputs[j], output)
            )
    if not any(parents.values()):
        return [_Stage(sorted(parents), [])] if parents else []
    order = graphlib.TopologicalSorter(
        {i: {outputs[j].at for j in parents[i] if outputs[j].kind == RESULT} for i in parents}
    )
    try:
        order.prepare()
    except graphlib.CycleError:
        raise NeedsEager("its outputs are computed from parts of each other") from None
    stages = []
    while ready := sorted(order.get_ready()):
        stages.append(_Stage(ready, sorted({j for i in ready for j in parents[i]})))
        order.done(*ready)
    return stages


def _is_apart(parent: Output, child: Output) -> bool:
    """Whether it is neither part of the child's result, nor an argument itself."""
    return parent.at != child.at if parent.kind == RESULT else parent.window is not parent.base


def _is_small_buffer(tensor: torch.Tensor) -> bool:
    return not isinstance(tensor, torch.nn.Parameter) and tensor.numel() <= MOST_COPIED_ELEMENTS


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    """With its strides, which the recomputation has built in."""
    copy: torch.Tensor = tensor.clone() if tensor.is_contiguous() else _Copy.apply(tensor)
    return copy


class _Copy(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tensor: torch.Tensor) -> torch.Tensor:
        context.set_materialize_grads(False)
        return copy_with_strides(tensor)

    @staticmethod
    def backward(_context: Any, gradient: torch.Tensor | None) -> torch.Tensor | None:
        return gradient


class _Backward:
    """The stages of a call share one recomputation in each backward pass."""

    def __init__(
        self, outputs: Sequence[Output], recomputation: Recomputation, is_written: list[bool]
    ) -> None:
        self._outputs = outputs
        # Not its tensors, which autograd frees after the backward pass.
        self._run, self._differentiable = recomputation.run, recomputation.history.differentiable
        self._is_shared = any(recomputation.history.parents)
        self._is_written = is_written
        self._autocast = autocast_now()
        self._repeats: dict[int, tuple[Sequence[torch.Tensor], Sequence[torch.Tensor]]] = {}
        """The arguments and the outputs, under the number of the latest backward pass."""

    def __call__(
        self,
        stage: _Stage,
        saved: Sequence[torch.Tensor],
        edges: Sequence[torch.Tensor],
        needed: Sequence[bool],
        gradients: Gradients,
    ) -> Gradients:
        """Gives the gradients of the arguments, and then of the stage's parents."""
        arguments, outputs = self._repeat(saved, needed)
        seeds: dict[int, torch.Tensor] = {}
        for result, gradient in zip(stage.results, gradients, strict=True):
            if gradient is not None:
                seeds |= self._shares_of(result, gradient)
        inner = list(itertools.compress([*arguments, *(outputs[i] for i in stage.parents)], needed))
        outer = list(itertools.compress([*saved, *edges], needed))
        seeded = [outputs[i] for i in seeds]
        found = iter(gradients_of(seeded, [*seeds.values()], inner, outer, self._is_shared))
        return [next(found) if is_needed else None for is_needed in needed]

    def _repeat(
        self, saved: Sequence[torch.Tensor], needed: Sequence[bool]
    ) -> tuple[Sequence[torch.Tensor], Sequence[torch.Tensor]]:
        task = torch._C._current_graph_task_id()
        if repeat := self._repeats.get(task):
            return repeat

        def alias(tensor: torch.Tensor, is_needed: bool, is_written: bool) -> torch.Tensor:
            if tensor.is_inference():
                tensor = _copy(tensor)
            # With the tensors themselves, their hooks would run here and then again.
            if is_needed:
                return tensor.detach().requires_grad_()
            return _copy(tensor) if is_written else tensor.detach()

        with torch.enable_grad(), under(self._autocast):
            arguments = list(map(alias, saved, needed, self._is_written))
            repeat = arguments, self._run(arguments)
        if self._is_shared:
            self._repeats = {task: repeat}
            torch.autograd.Variable._execution_engine.queue_callback(self._repeats.clear)
        return repeat

    def _shares_of(self, result: int, gradient: torch.Tensor) -> dict[int, torch.Tensor]:
        """By output, the gradients that add up to that of the result which they are views of."""
        views = {
            i: output
            for i, output in enumerate(self._outputs)
            if (output.kind, output.at) == (RESULT, result) and self._differentiable[i]
        }
        for i, output in views.items():
            shape, strides, _ = output.window
            if strides == dense_strides(shape, strides) and (
                len(views) == 1 or torch.Size(shape).numel() == gradient.numel()
            ):
                return {i: output.taken_from(gradient, True)}
        places = torch.arange(gradient.numel(), device=gradient.device)
        covered = torch.cat([places.as_strided(*each.window).flatten() for each in views.values()])
        counts = torch.zeros_like(places).index_add_(0, covered, torch.ones_like(covered))
        share = gradient / counts.clamp_(min=1).as_strided(*next(iter(views.values())).base)
        return {i: output.taken_from(share, True) for i, output in views.items()}


class _Recompute(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        backward: Callable[..., Gradients],
        results: list[torch.Tensor],
        count: int,
        *sources: torch.Tensor,
    ) -> tuple[torch.Tensor, ...]:
        """`sources` are `count` arguments, and then an edge to each of the stage's parents."""
        arguments, context.edges = sources[:count], sources[count:]
        context.backward_pass = backward
        context.set_materialize_grads(False)
        # Autograd refuses to save a tensor of inference mode, which eager may not need to.
        context.unsaved = {i: each for i, each in enumerate(arguments) if each.is_inference()}
        context.save_for_backward(*(None if each.is_inference() else each for each in arguments))
        return tuple(results)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        saved = [context.unsaved.get(i, each) for i, each in enumerate(context.saved_tensors)]
        needed = context.needs_input_grad[3:]
        return None, None, None, *context.backward_pass(saved, context.edges, needed, gradients)
