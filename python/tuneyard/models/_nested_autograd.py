"""Differentiating a recomputation from within a backward pass.

Its tensors are inner ones, which stand for the caller's outer ones."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch

Gradients = Sequence[torch.Tensor | None]


def gradients_of(
    outputs: Gradients,
    seeds: Gradients,
    inner: Sequence[torch.Tensor],
    outer: Sequence[torch.Tensor],
    retain_graph: bool,
) -> Gradients:
    """For each of `inner`, by the paths that pass through no other. Where autograd records, they
    are functions of `outer` and of the seeds."""
    pairs = [
        (output, seed)
        for output, seed in zip(outputs, seeds, strict=True)
        if output is not None and output.requires_grad and seed is not None
    ]
    if not pairs:
        return [None] * len(inner)
    is_recorded = torch.is_grad_enabled()
    inner_seeds = [seed.detach().requires_grad_(is_recorded) for _, seed in pairs]
    with _stopping_at(inner):
        found = torch.autograd.grad(
            [output for output, _ in pairs],
            inner,
            inner_seeds,
            retain_graph=retain_graph or is_recorded,
            create_graph=is_recorded,
            allow_unused=True,
        )
    if not is_recorded:
        return found
    attached: Gradients = _Attach.apply(
        list(found), [*inner, *inner_seeds], *outer, *(seed for _, seed in pairs)
    )
    return attached


def edge_to(tensor: torch.Tensor) -> torch.Tensor:
    """It hands its gradient to the tensor, but keeps none of its memory and sees no later write."""
    edge: torch.Tensor = _Edge.apply(tensor)
    return edge


@contextlib.contextmanager
def _stopping_at(tensors: Sequence[torch.Tensor]) -> Iterator[None]:
    """Gradients reach them, and go no further."""

    def without(number: int, gradients: tuple[torch.Tensor | None, ...]) -> object:
        return tuple(None if i == number else each for i, each in enumerate(gradients))

    with contextlib.ExitStack() as stack:
        for each in tensors:
            if each.grad_fn is not None:
                hook = functools.partial(without, each.output_nr)
                stack.enter_context(each.grad_fn.register_prehook(hook))
        yield


class _Attach(torch.autograd.Function):
    """Makes functions of inner tensors those of the outer ones."""

    @staticmethod
    def forward(
        context: Any, values: Gradients, inner: Sequence[torch.Tensor], *outer: torch.Tensor
    ) -> tuple[torch.Tensor | None, ...]:
        context.set_materialize_grads(False)
        context.tensors = values, inner, outer
        return tuple(None if each is None else each.detach() for each in values)

    @staticmethod
    def backward(context: Any, *seeds: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        values, inner, outer = context.tensors
        return None, None, *gradients_of(values, seeds, inner, outer, retain_graph=True)


class _Edge(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tensor: torch.Tensor) -> torch.Tensor:
        context.set_materialize_grads(False)
        return tensor.new_empty_strided(tensor.shape, [0] * tensor.dim())

    @staticmethod
    def backward(_context: Any, gradient: torch.Tensor | None) -> torch.Tensor | None:
        return gradient
