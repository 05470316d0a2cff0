import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch

from tuneyard.errors import InputError
from tuneyard.tc._arguments import Input, Inputs, Results

Function: TypeAlias = Callable[..., Results]


def save_inputs(context: Any, inputs: Inputs) -> None:
    context.numbers = [None if isinstance(each, torch.Tensor) else each for each in inputs]
    context.save_for_backward(*(each for each in inputs if isinstance(each, torch.Tensor)))


def saved_inputs(context: Any) -> list[Input]:
    saved = iter(context.saved_tensors)
    return [next(saved) if each is None else each for each in context.numbers]


def input_gradients(
    context: Any, backward: Function, gradients: Sequence[torch.Tensor]
) -> tuple[torch.Tensor | None, ...]:
    """One for each input. `backward` may leave out those of integers, and of scalars that
    need none."""
    inputs = saved_inputs(context)
    # What a sum sends back is expanded, which would be one more layout to compile and tune for.
    found = backward(*inputs, *(each.contiguous() for each in gradients))
    found = list(found) if isinstance(found, tuple | list) else [found]
    has_one = [isinstance(each, torch.Tensor) and each.is_floating_point() for each in inputs]
    if len(found) == len(inputs):
        return tuple(each if has else None for each, has in zip(found, has_one, strict=True))
    if len(found) < sum(has_one):
        has_one = [
            has and isinstance(x, torch.Tensor) and (x.dim() > 0 or x.requires_grad)
            for has, x in zip(has_one, inputs, strict=True)
        ]
    if len(found) != sum(has_one):
        raise InputError(
            f"backward gave {len(found)} gradients for {sum(has_one)} tensors of floats"
        )
    return tuple(found.pop(0) if has else None for has in has_one)


class Layer(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, forward: Function, backward: Function, *inputs: Input) -> Results:
        context.backward_function = backward
        save_inputs(context, inputs)
        return forward(*inputs)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return None, None, *input_gradients(context, context.backward_function, gradients)


def make_autograd(forward_fun: Function, backward_fun: Function) -> Function:
    """A differentiable function. `backward_fun` gets the inputs and then the outputs' gradients,
    and returns the inputs' gradients."""
    return functools.partial(Layer.apply, forward_fun, backward_fun)
