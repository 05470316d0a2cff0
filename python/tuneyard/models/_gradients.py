"""A call that autograd records. The forward pass runs the plan, and the backward one repeats the
call eagerly and differentiates that."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from tuneyard.models._eager import NeedsEager, autocast_now, under
from tuneyard.models._layout import copy_with_strides, dense_strides
from tuneyard.models._plan import RESULT, Output, Plan

MOST_COPIED_ELEMENTS = 1 << 16


class Recomputation(NamedTuple):
    tensors: Sequence[torch.Tensor]
    """All that the call reads beside its inputs."""
    run: Callable[[Sequence[torch.Tensor]], Sequence[torch.Tensor]]
    """From the inputs and then those to the plan's outputs. It reads nothing else that could
    change before the backward pass."""
    differentiable: Sequence[bool]
    """By output."""


def call_with_gradients(
    plan: Plan,
    inputs: Sequence[torch.Tensor],
    recomputation: Recomputation,
) -> Any:
    """Raises NeedsEager."""
    arguments = [*inputs, *recomputation.tensors]
    outputs = list(zip(plan.outputs, recomputation.differentiable, strict=True))
    given = (inputs, plan.weights.tensors)
    written = [inputs[i] for i in plan.written_inputs]
    written += [given[1][i] for i in plan.written_weights]
    memory = {each.untyped_storage().data_ptr() for each in written if each.numel()}
    is_written = [bool(memory) and x.untyped_storage().data_ptr() in memory for x in arguments]
    if any(each.requires_grad for each, it in zip(arguments, is_written, strict=True) if it):
        raise NeedsEager("it writes to a tensor that requires a gradient")
    if any(it and o.kind != RESULT and not given[o.kind][o.at].requires_grad for o, it in outputs):
        raise NeedsEager("it returns one of several tensors that share their memory")
    recorded = sorted({output.at for output, it in outputs if it and output.kind == RESULT})
    if recorded and plan.is_random:
        raise NeedsEager("its gradients depend on the random numbers that it draws")

    # A later write to what is not copied is an error, even if eager would not have needed it.
    cheap = {*map(id, inputs), *map(id, filter(_is_small_buffer, arguments))}
    saved = [
        _copy(each) if recorded and (it or id(each) in cheap) else each
        for each, it in zip(arguments, is_written, strict=True)
    ]
    results = plan.execute(inputs)
    if recorded:
        backward = _Backward(plan.outputs, recomputation, recorded, is_written)
        attached = _Recompute.apply(backward, [results[i] for i in recorded], *saved)
        for i, result in zip(recorded, attached, strict=True):
            results[i] = result
    # Views are taken in autograd's sight, so that a later write to one reaches the others' history.
    bases = (*given, results)
    return plan.nesting.join([o.taken_from(bases[o.kind][o.at], it) for o, it in outputs])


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
    def __init__(
        self,
        outputs: Sequence[Output],
        recomputation: Recomputation,
        recorded: list[int],
        is_written: list[bool],
    ) -> None:
        self._outputs = outputs
        # Not its tensors, which autograd frees after the backward pass.
        _, self._run, self._differentiable = recomputation
        self._recorded = recorded
        self._is_written = is_written
        self._autocast = autocast_now()

    def __call__(
        self,
        saved: Sequence[torch.Tensor],
        needed: Sequence[bool],
        gradients: Sequence[torch.Tensor | None],
    ) -> list[torch.Tensor | None]:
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
            outputs = self._run(arguments)
        seeds: dict[int, torch.Tensor] = {}
        for result, gradient in zip(self._recorded, gradients, strict=True):
            if gradient is not None:
                seeds |= self._shares_of(result, gradient)
        seeds = {i: seed for i, seed in seeds.items() if outputs[i].requires_grad}
        if not seeds:
            return [None] * len(saved)
        found = iter(
            torch.autograd.grad(
                [outputs[i] for i in seeds],
                [each for each, is_needed in zip(arguments, needed, strict=True) if is_needed],
                list(seeds.values()),
                create_graph=is_recorded,
                allow_unused=True,
            )
        )
        return [next(found) if is_needed else None for is_needed in needed]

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
        context: Any, backward: _Backward, results: list[torch.Tensor], *arguments: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        context.backward_pass = backward
        context.set_materialize_grads(False)
        # Autograd refuses to save a tensor of inference mode, which eager may not need to.
        context.unsaved = {i: each for i, each in enumerate(arguments) if each.is_inference()}
        context.save_for_backward(*(None if each.is_inference() else each for each in arguments))
        return tuple(results)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        saved = [context.unsaved.get(i, each) for i, each in enumerate(context.saved_tensors)]
        return None, None, *context.backward_pass(saved, context.needs_input_grad[2:], gradients)
