"""The gradients of a def, from another def that is derived from it."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from tuneyard import _core
from tuneyard._progress import Progress
from tuneyard.tc._arguments import Input, Inputs
from tuneyard.tc._autograd import save_inputs, saved_inputs

Gradients = Sequence[torch.Tensor | None]
MOST_KEPT = 256


@functools.lru_cache(MOST_KEPT)
def _executors_of(_source: str) -> _core.Executors:
    """Whatever the settings: they say where to tune, and change nothing that is computed."""
    return _core.Executors()


def _run(source: str, inputs: Inputs, settings: _core.Settings) -> list[torch.Tensor]:
    (entry,) = _core.parse_defs(source)
    executors = _executors_of(source)
    if (executor := executors.find(entry, inputs, False)) is None:
        with Progress() as show:
            best = _core.MappingOptions("best")
            executor = _core.compile(source, entry, inputs, best, settings, show)
        executors.add(executor)
    results = executor.run(inputs)
    return list(results) if isinstance(results, tuple) else [results]


def gradients_of(
    source: str,
    entry: str,
    settings: _core.Settings,
    inputs: Inputs,
    seeds: Gradients,
    needed: Sequence[bool],
) -> Gradients:
    """By input. `seeds` are by output. Where autograd records, they have gradients in turn."""
    seeded = [i for i, seed in enumerate(seeds) if seed is not None]
    wanted = {i: x for i, x in enumerate(inputs) if needed[i] and isinstance(x, torch.Tensor)}
    backward, parts = _core.differentiate(source, entry, tuple(inputs), seeded, [*wanted])
    # What a sum sends back is expanded, which would be one more layout to compile and tune for.
    given = (*inputs, *(seed.contiguous() for seed in seeds if seed is not None))
    results = iter(_run(backward, given, settings) if parts else ())
    sums: dict[int, torch.Tensor] = {}
    for i, is_scattered in parts:
        part = next(results)
        if is_scattered:
            zeros = part.new_zeros(wanted[i].numel())
            part = zeros.index_add(0, next(results).flatten(), part.flatten()).view(wanted[i].shape)
        sums[i] = sums[i] + part if i in sums else part
    found = {i: sums[i].to(x) if i in sums else torch.zeros_like(x) for i, x in wanted.items()}
    return [found.get(i) for i in range(len(inputs))]


class _Kernel(torch.autograd.Function):
    """The outputs have been computed. `places` says which of the def's they are."""

    @staticmethod
    def forward(
        context: Any, definition: tuple[Any, ...], places: list[int], *tensors: Input
    ) -> tuple[Input, ...]:
        outputs = tensors[: len(places)]
        context.definition, context.places = definition, places
        context.mark_dirty(*outputs)
        context.set_materialize_grads(False)
        save_inputs(context, tensors[len(places) :])
        return outputs

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        by_place = dict(zip(context.places, gradients, strict=True))
        seeds = [by_place.get(i) for i in range(max(by_place) + 1)]
        others = 2 + len(gradients)
        source, entry, settings = context.definition
        needed = context.needs_input_grad[others:]
        found = gradients_of(source, entry, settings, saved_inputs(context), seeds, needed)
        return *[None] * others, *found


def record(
    source: str, entry: str, settings: _core.Settings, inputs: Inputs, outputs: Sequence[Any]
) -> None:
    """Tells autograd of a call that has run."""
    places = [
        i for i, x in enumerate(outputs) if isinstance(x, torch.Tensor) and x.is_floating_point()
    ]
    # Autograd lets a function write to a view only if that is its one output.
    has_views = any(outputs[i]._is_view() for i in places)
    for group in [[i] for i in places] if has_views or not places else [places]:
        _Kernel.apply((source, entry, settings), group, *(outputs[i] for i in group), *inputs)
