"""A call that autograd records. The forward pass runs the plan, and the backward one repeats the
call eagerly and differentiates that."""

import contextlib
import functools
import graphlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from tuneyard.models._eager import NeedsEager, autocast_now, under
from tuneyard.models._history import History
from tuneyard.models._layout import copy_with_strides, dense_strides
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


def call_with_gradients(
    plan: Plan,
    inputs: Sequence[torch.Tensor],
    recomputation: Recomputation,
) -> Any:
    """Raises NeedsEager."""
    arguments = [*inputs, *recomputation.tensors]
    outputs = list(zip(plan.outputs, recomputation.history.differentiable, strict=True))
    given = (inputs, plan.weights.tensors)
    written = [inputs[i] for i in plan.written_inputs]
    written += [given[1][i] for i in plan.written_weights]
    memory = {each.untyped_storage().data_ptr() for each in written if each.numel()}
    is_written = [bool(memory) and x.untyped_storage().data_ptr() in memory for x in arguments]
    if any(each.requires_grad for each, it in zip(arguments, is_written, strict=True) if it):
        raise NeedsEager("it writes to a tensor that requires a gradient")
    if any(it and o.kind != RESULT and not given[o.kind][o.at].requires_grad for o, it in outputs):
        raise NeedsEager("it returns one of several tensors that share their memory")
    stages = _stages_of(plan.outputs, recomputation.history)
    if stages and plan.is_random:
        raise NeedsEager("its gradients depend on the random numbers that it draws")

    # A later write to what is not copied is an error, even if eager would not have needed it.
    cheap = {*map(id, inputs), *map(id, filter(_is_small_buffer, arguments))}
    saved = [
        _copy(each) if stages and (it or id(each) in cheap) else each
        for each, it in zip(arguments, is_written, strict=True)
    ]
    results = plan.execute(inputs)
    bases = (*given, results)

    @functools.cache
    def output_at(i: int) -> torch.Tensor:
        # Taken in autograd's sight, so that a later write to a view reaches the others' history.
        output, is_differentiable = outputs[i]
        return output.taken_from(bases[output.kind][output.at], is_differentiable)

    backward = _Backward(plan.outputs, recomputation, is_written)
    for stage in stages:
        attached = _Recompute.apply(
            functools.partial(backward, stage),
            [results[i] for i in stage.results],
            len(saved),
            *saved,
            *map(output_at, stage.parents),
        )
        for i, result in zip(stage.results, attached, strict=True):
            results[i] = result
    return plan.nesting.join(list(map(output_at, range(len(outputs)))))


def _stages_of(outputs: Sequence[Output], history: History) -> list[_Stage]:
    """Of the results that autograd records."""
    recorded = {
        i: output.at
        for i, output in enumerate(outputs)
        if output.kind == RESULT and history.differentiable[i]
    }
    parents: dict[int, set[int]] = {result: set() for result in recorded.values()}
    for i, result in recorded.items():
        parents[result] |= {j for j in history.parents[i] if recorded.get(j, result) != result}
    if not any(parents.values()):
        return [_Stage(sorted(parents), [])] if parents else []
    order = graphlib.TopologicalSorter({i: {recorded[j] for j in parents[i]} for i in parents})
    try:
        order.prepare()
    except graphlib.CycleError:
        raise NeedsEager("its outputs are computed from parts of each other") from None
    stages = []
    while ready := sorted(order.get_ready()):
        stages.append(_Stage(ready, sorted({j for i in ready for j in parents[i]})))
        order.done(*ready)
    return stages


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
        """By backward pass, the arguments and the outputs."""

    def __call__(
        self,
        stage: _Stage,
        saved: Sequence[torch.Tensor],
        needed: Sequence[bool],
        gradients: Sequence[torch.Tensor | None],
    ) -> list[torch.Tensor | None]:
        """Gives the gradients of the arguments, and then of the stage's parents."""
        arguments, outputs = self._repeat(saved, needed[: len(saved)])
        seeds: dict[int, torch.Tensor] = {}
        for result, gradient in zip(stage.results, gradients, strict=True):
            if gradient is not None:
                seeds |= self._shares_of(result, gradient)
        seeds = {i: seed for i, seed in seeds.items() if outputs[i].requires_grad}
        if not seeds:
            return [None] * len(needed)
        parents = [outputs[i] for i in stage.parents]
        sources = zip([*arguments, *parents], needed, strict=True)
        with _stopping_at(parents):
            found = iter(
                torch.autograd.grad(
                    [outputs[i] for i in seeds],
                    [each for each, is_needed in sources if is_needed],
                    list(seeds.values()),
                    retain_graph=self._is_shared or torch.is_grad_enabled(),
                    create_graph=torch.is_grad_enabled(),
                    allow_unused=True,
                )
            )
        return [next(found) if is_needed else None for is_needed in needed]

    def _repeat(
        self, saved: Sequence[torch.Tensor], needed: Sequence[bool]
    ) -> tuple[Sequence[torch.Tensor], Sequence[torch.Tensor]]:
        if (task := torch._C._current_graph_task_id()) in self._repeats:
            return self._repeats[task]
        is_recorded = torch.is_grad_enabled()

        def alias(tensor: torch.Tensor, is_needed: bool, is_written: bool) -> torch.Tensor:
            if tensor.is_inference():
                tensor = _copy(tensor)
            # With the tensors themselves, their hooks would run here and then again.
            if is_needed:
                return tensor.view_as(tensor) if is_recorded else tensor.detach().requires_grad_()
            return _copy(tensor) if is_written else tensor.detach()

        with torch.enable_grad(), under(self._autocast):
            arguments = list(map(alias, saved, needed, self._is_written))
            repeat = arguments, self._run(arguments)
        if self._is_shared:
            self._repeats[task] = repeat
            forget = functools.partial(self._repeats.__delitem__, task)
            torch.autograd.Variable._execution_engine.queue_callback(forget)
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


@contextlib.contextmanager
def _stopping_at(tensors: Sequence[torch.Tensor]) -> Iterator[None]:
    """Gradients reach them, and go no further."""

    def without(number: int, gradients: tuple[torch.Tensor | None, ...]) -> object:
        return tuple(None if i == number else each for i, each in enumerate(gradients))

    with contextlib.ExitStack() as stack:
        for each in tensors:
            assert each.grad_fn is not None
            hook = functools.partial(without, each.output_nr)
            stack.enter_context(each.grad_fn.register_prehook(hook))
        yield


class _Recompute(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        backward: Callable[..., list[torch.Tensor | None]],
        results: list[torch.Tensor],
        count: int,
        *sources: torch.Tensor,
    ) -> tuple[torch.Tensor, ...]:
        """`sources` are `count` arguments, and then the parents, of which it needs no values."""
        arguments = sources[:count]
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
        return None, None, None, *context.backward_pass(saved, needed, gradients)
