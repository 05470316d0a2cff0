"""Defs as PyTorch's custom operators, which torch.compile and torch.export can trace."""

import itertools
from collections.abc import Callable
from typing import Any, Unpack

import torch

from tuneyard import _core
from tuneyard._settings import Settings, settings_of
from tuneyard.errors import InputError
from tuneyard.tc._arguments import Input, Inputs, Options, Results
from tuneyard.tc._autograd import Function, input_gradients, save_inputs, saved_inputs
from tuneyard.tc._define import TC, Factory
from tuneyard.tc._derivative import Gradients, gradients_of


def _kind_of(dtype: torch.dtype, is_scalar: bool) -> str:
    """A float is a tensor, since it may have a gradient, or lie on a GPU."""
    if not is_scalar or dtype.is_floating_point:
        return "Tensor"
    return "bool" if dtype == torch.bool else "int"


def _arguments(kinds: list[str]) -> str:
    return ", ".join(f"{kind} input{i}" for i, kind in enumerate(kinds))


def _schema(kinds: list[str], output_count: int) -> str:
    results = "Tensor" if output_count == 1 else f"({', '.join(['Tensor'] * output_count)})"
    return f"({_arguments(kinds)}) -> {results}"


def _as_operand(value: Input, kind: str) -> Input:
    if kind != "Tensor" or isinstance(value, torch.Tensor):
        return value
    return torch.scalar_tensor(value, dtype=torch.double, device="cpu")


def _fake_outputs(tc: str, entry_point: str, inputs: tuple[Input, ...]) -> Results:
    tensors = [each for each in inputs if isinstance(each, torch.Tensor)]
    # A kernel is made for its sizes, so symbolic ones are fixed here.
    shapes = [[int(size) for size in getattr(each, "shape", ())] for each in inputs]
    forms = [each.dtype if isinstance(each, torch.Tensor) else int(each) for each in inputs]
    device = next((each.device for each in tensors if not each.is_cpu), "cpu")
    outputs = tuple(
        torch.empty(shape, dtype=dtype, device=device)
        for shape, dtype in _core.infer_outputs(tc, entry_point, forms, shapes)
    )
    return outputs[0] if len(outputs) == 1 else outputs


def _derived_backward(
    name: str, tc: str, entry_point: str, kinds: list[str], settings: Settings
) -> Callable[..., Gradients]:
    """It calls an operator too, so that the backward pass can be traced."""

    def derive(seeds: Gradients, needed: list[bool], inputs: Inputs) -> Gradients:
        floats = [x if x is not None and x.is_floating_point() else None for x in seeds]
        return gradients_of(tc, entry_point, settings_of(settings), inputs, floats, needed)

    def run(seeds: list[torch.Tensor], needed: list[bool], *inputs: Input) -> list[torch.Tensor]:
        return [each.contiguous() for each in derive(seeds, needed, inputs) if each is not None]

    def fake(_seeds: list[torch.Tensor], needed: list[bool], *inputs: Any) -> list[torch.Tensor]:
        return [each.new_empty(each.shape) for each in itertools.compress(inputs, needed)]

    schema = f"(Tensor[] seeds, bool[] needed, {_arguments(kinds)}) -> Tensor[]"
    operator = torch.library.custom_op(name, run, mutates_args=(), schema=schema)
    operator.register_fake(fake)

    def backward(context: Any, *seeds: torch.Tensor) -> Gradients:
        needed, inputs = list(context.needs_input_grad), saved_inputs(context)
        if torch.is_grad_enabled():
            return tuple(derive(seeds, needed, inputs))  # For a second derivative.
        found = iter(operator(list(seeds), needed, *inputs))
        return tuple(next(found) if is_needed else None for is_needed in needed)

    return backward


def custom_op(
    name: str,
    tc: str,
    entry_point: str,
    mapping_options: Factory | Options = "best",
    backward: Function | str | None = None,
    **settings: Unpack[Settings],
) -> Function:
    """Registers a def as the operator `name`, such as "mine::matmul", and returns a call of it.

    It is compiled for each kind of inputs that it meets, as with `define`. `backward` is as for
    `make_autograd`, and must be traceable; or it names a def, which becomes NAME_backward. Without
    it, the gradients are derived from the def, by the operator NAME_gradients.
    """
    known = _core.parse_defs(tc)
    if entry_point not in known:
        raise InputError(f"there is no def called '{entry_point}' (there is {', '.join(known)})")
    parameters, output_count = known[entry_point]
    kinds = [_kind_of(*each) for each in parameters]
    if isinstance(backward, str):
        backward = custom_op(f"{name}_backward", tc, backward, mapping_options, **settings)
    defs = TC(tc, mapping_options, **settings)

    def run(*inputs: Input) -> Results:
        return defs(entry_point, *inputs)

    operator = torch.library.custom_op(
        name, run, mutates_args=(), schema=_schema(kinds, output_count)
    )
    operator.register_fake(lambda *inputs: _fake_outputs(tc, entry_point, inputs))
    operator.register_autograd(
        _derived_backward(f"{name}_gradients", tc, entry_point, kinds, settings)
        if backward is None
        else lambda context, *gradients: input_gradients(context, backward, gradients),
        setup_context=lambda ctx, inputs, output: save_inputs(ctx, inputs),
    )

    def call(*inputs: Input) -> Results:
        if len(inputs) != len(kinds):
            raise InputError(f"{name} takes {len(kinds)} inputs, but was given {len(inputs)}")
        return operator(*[_as_operand(*each) for each in zip(inputs, kinds, strict=True)])

    return call
