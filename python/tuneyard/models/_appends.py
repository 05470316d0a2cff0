"""transformers' `cache.keys = torch.cat([cache.keys, new], dim)` without copying the old keys.

The result gets memory with room to spare, and has the axis that grows outermost, so that its
strides stay the same. The next call writes behind it, if nothing else could see that."""

import functools
from typing import NamedTuple

import torch
from torch._C._dynamo.guards import _reinterpret_tensor  # type: ignore[attr-defined]
from torch.fx import Node

from tuneyard.models import _dynamo
from tuneyard.models._symbols import plain

LEAST_ROOM = 64
ASK_FOR_SIZES = {"size", "numel", "dim"}
MIND_STRIDES = {"view", "view_as", "as_strided", torch.as_strided}

Shape = tuple[int, ...]


class Append(NamedTuple):
    node: Node
    axis: int
    argument: int | None
    """The graph's, if it has the earlier elements. Else there are none."""
    length: int
    """Of what each call adds, if there is such an argument."""


def appends_in(graph: torch.fx.Graph) -> list[Append]:
    """Of the graph that TorchDynamo is compiling."""
    stored = {} if torch.is_grad_enabled() else _dynamo.stored_in_caches()
    arguments = {node: i for i, node in enumerate(graph.find_nodes(op="placeholder"))}
    found = []
    for node in graph.find_nodes(op="call_function", target=torch.cat):
        pieces = node.args[0] if node.args else ()
        if node not in stored or not isinstance(pieces, list | tuple) or len(pieces) != 2:
            continue
        old, new, result = (each.meta["example_value"] for each in (*pieces, node))
        axis = node.args[1] if len(node.args) > 1 else node.kwargs.get("dim", 0)
        if (
            type(axis) is not int
            or "out" in node.kwargs
            or not old.dtype == new.dtype == result.dtype
        ):
            continue
        if result._version > 0 or _is_viewed(node):
            continue
        axis %= result.ndim
        if tuple(map(plain, old.shape)) == (0,):
            found.append(Append(node, axis, None, 0))
        elif (
            pieces[0] in arguments
            and _dynamo.source_of(pieces[0]) == stored[node]
            and all(user is node or user.target in ASK_FOR_SIZES for user in pieces[0].users)
            and pieces[0] is not pieces[1]
            and new.ndim == result.ndim
            and isinstance(length := plain(new.shape[axis]), int)
        ):
            found.append(Append(node, axis, arguments[pieces[0]], length))
    return found


def _is_viewed(node: Node) -> bool:
    """By a method that may not work with other strides."""
    storage = node.meta["example_value"].untyped_storage()

    def is_alias(user: Node) -> bool:
        example = user.meta.get("example_value")
        return isinstance(example, torch.Tensor) and example.untyped_storage() is storage

    return any(
        user.target in MIND_STRIDES or (is_alias(user) and _is_viewed(user)) for user in node.users
    )


def lengthen(old: torch.Tensor, append: Append, is_last_holder: bool) -> torch.Tensor:
    """The argument, with further elements that are yet to be written. `is_last_holder` says that
    only the attribute holds it, which is about to be replaced."""
    shape, strides, count = _layout_of(old.shape, append.axis, append.length)
    storage = old.untyped_storage()
    if (
        is_last_holder
        and old.stride() == strides
        and old.storage_offset() == 0
        and storage.nbytes() >= count * old.element_size()
        # That tensor, and `storage` itself.
        and torch._C._storage_Use_Count(storage._cdata) == 2
        and old.is_inference() == torch.is_inference_mode_enabled()
    ):
        # Unlike a view, it does not keep the old tensor alive.
        longer: torch.Tensor = _reinterpret_tensor(old, shape, strides, 0)
        return longer
    return with_room(old, append.axis, append.length)


def with_room(tensor: torch.Tensor, axis: int, more: int = 0) -> torch.Tensor:
    """A copy that is longer by `more`, in memory for twice as much."""
    shape, strides, count = _layout_of(tensor.shape, axis, more)
    made = tensor.new_empty(max(2 * count, LEAST_ROOM * strides[axis])).as_strided_(shape, strides)
    made.narrow(axis, 0, tensor.shape[axis]).copy_(tensor)
    return made


def write_behind(longer: torch.Tensor, new: torch.Tensor, append: Append) -> torch.Tensor:
    """Stands for the `cat`."""
    end = longer.shape[append.axis]
    longer.narrow(append.axis, end - append.length, append.length).copy_(new)
    return longer


@functools.lru_cache(maxsize=16)
def _layout_of(old: Shape, axis: int, more: int) -> tuple[Shape, Shape, int]:
    """The longer shape, its strides, and the count of elements."""
    shape = (*old[:axis], old[axis] + more, *old[axis + 1 :])
    strides, step = [0] * len(shape), 1
    for each in [*(other for other in reversed(range(len(shape))) if other != axis), axis]:
        strides[each], step = step, step * max(shape[each], 1)
    return shape, tuple(strides), step
