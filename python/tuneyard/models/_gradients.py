"""A call that autograd records. The forward pass runs a plan. The backward one runs another if it
has one, and else repeats the call eagerly and differentiates that."""

import contextlib
import functools
import graphlib
import itertools
import weakref
from collections.abc import Callable, Hashable, Sequence, Sized
from typing import Any, NamedTuple

import torch

from tuneyard.models._eager import NeedsEager, autocast_now, under
from tuneyard.models._generators import Generators
from tuneyard.models._history import History
from tuneyard.models._layout import copy_with_strides, dense_strides, memory_of
from tuneyard.models._nested_autograd import Gradients, edge_to, gradients_of
from tuneyard.models._plan import RESULT, Output, Plan
from tuneyard.models._training import Training, Trainings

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


class _Kept(NamedTuple):
    """What a stage has for its backward pass."""

    arguments: Sequence[torch.Tensor]
    edges: Sequence[torch.Tensor]
    """To its parents."""
    residuals: Sequence[torch.Tensor]


def recorded_call(
    plan: Plan | None,
    inputs: Sequence[torch.Tensor],
    recomputation: Recomputation,
    trainings: Trainings | None,
    family: Hashable = None,
) -> "RecordedCall | None":
    """`plan` is for the forward pass alone. Most calls that are recorded never have a backward
    pass, so both are planned once one has had it, or at once if there is no such plan. None if the
    call is to be eager for now. Raises NeedsEager."""
    if trainings is None:
        assert plan is not None
        return RecordedCall(plan, inputs, recomputation)
    arguments = [*inputs, *recomputation.tensors]
    key = trainings.key_of(arguments, family)
    if plan is None or plan.is_random:
        trainings.count_step(key)
    differentiable = recomputation.history.differentiable
    try:
        if any(differentiable) and (
            training := trainings.get(key, recomputation.run, arguments, differentiable)
        ):
            return RecordedCall(training, inputs, recomputation)
    except NeedsEager:
        if plan is None or plan.is_random:
            raise
    if plan is None:
        return None
    return RecordedCall(plan, inputs, recomputation, functools.partial(trainings.count_step, key))


class RecordedCall:
    """Making one raises NeedsEager. Calling it runs `plan`, and gives the outputs."""

    def __init__(
        self,
        planned: Plan | Training,
        inputs: Sequence[torch.Tensor],
        recomputation: Recomputation,
        count_step: Callable[[], None] = lambda: None,
    ) -> None:
        self._training = planned if isinstance(planned, Training) else None
        self.plan = plan = planned.forward if isinstance(planned, Training) else planned
        self._recomputation, self._count_step = recomputation, count_step
        self._arguments = arguments = [*inputs, *recomputation.tensors]
        self._cheap = {*map(id, inputs), *map(id, filter(_is_small_buffer, arguments))}
        self._inputs = inputs = arguments if self._training else inputs
        self._forms = plan.outputs_for(inputs)[: len(recomputation.history.differentiable)]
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
        if self._stages and plan.is_random and not self._training:
            raise NeedsEager("its gradients depend on the random numbers that it draws")
        self._results: list[torch.Tensor] = []
        self._outputs: dict[int, torch.Tensor] = {}

    def __call__(self) -> list[torch.Tensor]:
        plan, arguments, cheap = self.plan, self._arguments, self._cheap
        # A later write to what is not copied is an error, even if eager would not have needed it.
        saved = [
            _copy(each) if self._stages and (is_written or id(each) in cheap) else each
            for each, is_written in zip(arguments, self._is_written, strict=True)
        ]
        generators = Generators(arguments) if plan.is_random else None
        self._results = results = plan.execute(self._inputs)
        backward = _Backward(
            self._forms, self._recomputation, self._is_written, generators, self._count_step
        )
        planned = _PlannedBackward(self._training, backward) if self._training else None
        residuals = self._training.residuals(saved, results) if self._training else []
        for stage in self._stages:
            is_first = stage is self._stages[0]
            attached = _Recompute.apply(
                functools.partial(planned, is_first, stage)
                if planned
                else functools.partial(backward, stage),
                [results[i] for i in stage.results],
                residuals if is_first else [],
                len(saved),
                *saved,
                *(edge_to(self._output(i)) for i in stage.parents),
            )
            for i, result in zip(stage.results, attached, strict=True):
                results[i] = result
        if planned:
            planned.watch([self._output(i) for stage in self._stages for i in stage.parents])
        return list(map(self._output, range(len(self._forms))))

    def _output(self, i: int) -> torch.Tensor:
        """Taken in autograd's sight, so that a write to a view reaches the others' history."""
        history = self._recomputation.history
        if (i := history.firsts[i]) not in self._outputs:
            outputs = self._forms
            kind, at, _, _ = outputs[i]
            base = (self._inputs, self.plan.weights.tensors, self._results)[kind][at]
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
        self,
        outputs: Sequence[Output],
        recomputation: Recomputation,
        is_written: list[bool],
        generators: Generators | None,
        count_step: Callable[[], None],
    ) -> None:
        self._outputs, self._generators, self._count_step = outputs, generators, count_step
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
        kept: _Kept,
        needed: Sequence[bool],
        gradients: Gradients,
    ) -> Gradients:
        """Gives the gradients of the arguments, and then of the stage's parents."""
        saved, edges, _ = kept
        arguments, outputs = self._repeat(saved, needed)
        seeds = self.seeds_of(stage, gradients)
        inner = list(itertools.compress([*arguments, *(outputs[i] for i in stage.parents)], needed))
        outer = list(itertools.compress([*saved, *edges], needed))
        seeded = [outputs[i] for i in seeds]
        found = iter(gradients_of(seeded, [*seeds.values()], inner, outer, self._is_shared))
        return [next(found) if is_needed else None for is_needed in needed]

    def seeds_of(self, stage: _Stage, gradients: Gradients) -> dict[int, torch.Tensor]:
        """By output."""
        seeds: dict[int, torch.Tensor] = {}
        for result, gradient in zip(stage.results, gradients, strict=True):
            if gradient is not None:
                seeds |= self._shares_of(result, gradient)
        return seeds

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

        if not torch.is_grad_enabled():
            self._count_step()
        draws = self._generators.rewound() if self._generators else contextlib.nullcontext()
        with torch.enable_grad(), under(self._autocast), draws:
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


class _PlannedBackward:
    """One plan does the work of all stages, so the later ones only note their seeds for the first.
    The call is repeated instead for a second derivative, and for whoever may want the gradient of
    an output that others are computed from."""

    def __init__(self, training: Training, repeating: _Backward) -> None:
        self._training, self._repeating = training, repeating
        self._parents: list[tuple[weakref.ref[torch.Tensor], Sized]] = []
        self._seeds: dict[int, dict[int, torch.Tensor] | None] = {}
        """By backward pass. None for one that repeats the call."""

    def watch(self, parents: Sequence[torch.Tensor]) -> None:
        for each in parents:
            # This makes its table of hooks, which outlives it.
            each.register_hook(lambda _: None).remove()
            assert each._backward_hooks is not None
            self._parents.append((weakref.ref(each), each._backward_hooks))

    def __call__(
        self,
        is_first: bool,
        stage: _Stage,
        kept: _Kept,
        needed: Sequence[bool],
        gradients: Gradients,
    ) -> Gradients:
        task = torch._C._current_graph_task_id()
        seeds = self._seeds.pop(task) if task in self._seeds else {} if self._may_run() else None
        if not is_first:
            self._seeds[task] = seeds

            def forget() -> None:
                self._seeds.pop(task, None)

            torch.autograd.Variable._execution_engine.queue_callback(forget)
        if seeds is None:
            return self._repeating(stage, kept, needed, gradients)
        seeds |= self._repeating.seeds_of(stage, gradients)
        if not (is_first and seeds):
            return [None] * len(needed)
        found = [*self._training.gradients(kept.residuals, seeds), *(None for _ in kept.edges)]
        return [each if is_needed else None for each, is_needed in zip(found, needed, strict=True)]

    def _may_run(self) -> bool:
        def is_watched(parent: torch.Tensor | None, hooks: Sized) -> bool:
            return len(hooks) > 0 or (parent is not None and parent.retains_grad)

        if torch.is_grad_enabled() or any(is_watched(x(), hooks) for x, hooks in self._parents):
            return False
        # Else the pass is for certain tensors, among which may be a parent.
        return not self._parents or torch.autograd._is_checkpoint_valid()


class _Recompute(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        backward: Callable[..., Gradients],
        results: list[torch.Tensor],
        residuals: list[torch.Tensor],
        count: int,
        *sources: torch.Tensor,
    ) -> tuple[torch.Tensor, ...]:
        """`sources` are `count` arguments, and then an edge to each of the stage's parents."""
        arguments, context.edges = sources[:count], sources[count:]
        context.backward_pass = backward
        context.set_materialize_grads(False)
        # Autograd refuses to save a tensor of inference mode, which eager may not need to.
        context.unsaved = {i: each for i, each in enumerate(arguments) if each.is_inference()}
        context.count = count
        context.save_for_backward(*(None if x.is_inference() else x for x in arguments), *residuals)
        return tuple(results)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        saved = [context.unsaved.get(i, each) for i, each in enumerate(context.saved_tensors)]
        kept = _Kept(saved[: context.count], context.edges, saved[context.count :])
        return *[None] * 4, *context.backward_pass(kept, context.needs_input_grad[4:], gradients)
