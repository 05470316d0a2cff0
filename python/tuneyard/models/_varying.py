"""Which extents of a call's tensors may differ from call to call."""

import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
from torch.utils import _pytree as pytree

from tuneyard.errors import InputError

LEAST_VARYING = 2
"""PyTorch takes an extent of 0 or 1 for a constant, since so much depends on those."""


class Unranged(InputError):
    """No one graph does what the model does for all sizes. One for each may still."""


class Size(NamedTuple):
    name: str
    places: tuple[tuple[int, int], ...]
    """Each is a tensor's position and an axis. They all have one extent."""
    least: int = 0
    most: int | None = None
    is_required: bool = False
    """It is an error if the model turns out to work for only one extent."""


@dataclass(frozen=True)
class Varying:
    sizes: tuple[Size, ...]

    def __bool__(self) -> bool:
        return bool(self.sizes)

    @classmethod
    def of_classes(cls, classes: Iterable[tuple[Hashable, tuple[int, int]]]) -> Self:
        """Places with equal keys get one size."""
        places: dict[Hashable, list[tuple[int, int]]] = {}
        for key, place in classes:
            places.setdefault(key, []).append(place)
        return cls(tuple(Size(_name_for(*each[0]), tuple(each)) for each in places.values()))

    def at(self, tensors: Sequence[torch.Tensor]) -> "Varying":
        """Without those that a capture of this call has to take for constants."""
        return Varying(tuple(x for x in self.sizes if _extent_of(x, tensors) >= LEAST_VARYING))

    def complaint_about(self, tensors: Sequence[torch.Tensor]) -> str:
        """Empty if their extents are within the bounds, and agree where they have to."""
        for size in self.sizes:
            extents = sorted({tensors[at].shape[axis] for at, axis in size.places})
            if len(extents) > 1:
                return f"'{size.name}' is both {extents[0]} and {extents[1]}"
            if extents[0] < size.least or (size.most is not None and extents[0] > size.most):
                bounds = "up" if size.most is None else f"to {size.most}"
                return f"'{size.name}' is {extents[0]}, but must be from {size.least} {bounds}"
        return ""

    def shapes_of(self, tensors: Sequence[torch.Tensor]) -> list[tuple[int | str, ...]]:
        """With names for the extents that vary."""
        names = {place: size.name for size in self.sizes for place in size.places}
        return [
            tuple(names.get((at, axis), extent) for axis, extent in enumerate(tensor.shape))
            for at, tensor in enumerate(tensors)
        ]

    def for_export(self, count: int) -> tuple[Any, ...] | None:
        """For a forward that takes so many tensors. torch.export is to find what the model needs
        of them, and refuse nothing."""
        axes: list[dict[int, Any]] = [{} for _ in range(count)]
        for size in self.sizes:
            for at, axis in size.places:
                axes[at][axis] = torch.export.Dim.AUTO
        return (tuple(each or None for each in axes),) if self else None

    def assume(self, fakes: Sequence[torch.Tensor]) -> None:
        """Tells the trace what is known."""
        for size in self.sizes:
            first, *others = (fakes[at].shape[axis] for at, axis in size.places)
            for other in others:
                torch._check(other == first)
            torch._check(first >= size.least)
            if size.most is not None:
                torch._check(first <= size.most)


def stated_by(dynamic_shapes: Any, names: Sequence[str], args: Any, kwargs: Any) -> Varying:
    """From torch.export's `dynamic_shapes`. `names` are those of the positional arguments."""
    keys = [*names[: len(args)], *map(str, range(len(names), len(args))), *kwargs]
    if isinstance(dynamic_shapes, Mapping):
        if unknown := sorted({*dynamic_shapes} - {*keys}):
            raise InputError(f"dynamic_shapes has '{unknown[0]}', but the call has {keys}")
        specs = [dynamic_shapes.get(key) for key in keys]
    elif isinstance(dynamic_shapes, tuple | list) and len(dynamic_shapes) == len(keys):
        specs = list(dynamic_shapes)
    else:
        raise InputError(
            f"dynamic_shapes must be a dict, or a tuple with an entry for each of {keys}"
        )
    by_key = dict(zip(keys, zip(specs, [*args, *kwargs.values()], strict=True), strict=True))
    # In the order of a flattened call.
    order = [*keys[: len(args)], *sorted(kwargs)]
    dims = [axes for key in order for axes in _dims_in(key, *by_key[key])]
    sizes: dict[object, Size] = {}
    for at, axes in enumerate(dims):
        for axis, dim in axes.items():
            if (size := _size_for(dim, at, axis)) is not None:
                known = sizes.setdefault(size.name, size)
                sizes[size.name] = known._replace(places=(*known.places, (at, axis)))
    return Varying(tuple(sizes.values()))


def _dims_in(key: str, spec: Any, argument: Any) -> list[dict[int, Any]]:
    """For each tensor of the argument, what is said of its axes."""
    if isinstance(argument, torch.Tensor):
        if not isinstance(spec, Mapping | tuple | list | None):
            raise InputError(f"the dynamic shape of '{key}' must be a dict or a tuple of its axes")
        axes = dict(spec) if isinstance(spec, Mapping) else dict(enumerate(spec or ()))
        for axis in axes:
            if type(axis) is not int or not -argument.ndim <= axis < argument.ndim:
                raise InputError(f"'{key}' has {argument.ndim} dimensions, so no axis {axis!r}")
        return [{axis % argument.ndim: dim for axis, dim in axes.items()}]
    children, tree = pytree.tree_flatten(argument, is_leaf=lambda each: each is not argument)
    if tree.is_leaf():
        return []
    if isinstance(spec, Mapping) and isinstance(argument, Mapping):
        spec = [spec.get(name) for name in argument]
    spec = [None] * len(children) if spec is None else spec
    if not isinstance(spec, tuple | list) or len(spec) != len(children):
        raise InputError(f"the dynamic shape of '{key}' must be nested as that argument is")
    return [axes for pair in zip(spec, children, strict=True) for axes in _dims_in(key, *pair)]


def _size_for(dim: Any, at: int, axis: int) -> Size | None:
    kinds = torch.export.Dim
    if dim is None or type(dim) is int:
        return None
    if isinstance(dim, kinds):
        name, is_required = dim.__name__, True
    elif isinstance(dim, type(kinds.AUTO)):
        if dim.type is kinds.STATIC.type:
            return None
        name, is_required = _name_for(at, axis), dim.type is kinds.DYNAMIC.type
    else:
        raise InputError(f"dynamic_shapes has {dim!r} for an axis, which is no torch.export.Dim")
    most = int(dim.max) if dim.max is not None and dim.max < sys.maxsize - 1 else None
    return Size(name, (), int(dim.min or 0), most, is_required)


def _name_for(at: int, axis: int) -> str:
    return f"input{at}.shape[{axis}]"


def _extent_of(size: Size, tensors: Sequence[torch.Tensor]) -> int:
    at, axis = size.places[0]
    return tensors[at].shape[axis]
