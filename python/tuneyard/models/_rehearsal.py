"""Eager calls of a model that leave its tensors, and the caller's, as they were."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from tuneyard.models._owner import Model, owner_of
from tuneyard.models._tape import Tape
from tuneyard.models._trees import Call

Attribute = tuple[dict[str, Any], str, torch.Tensor]


def warm_up(model: Model, call: Call) -> Tape | None:
    """Lets the model fill the caches that it keeps in Python, which a capture would fill with fake
    tensors. Gives the tape of a call after that, or None if no tape can hold the call."""
    before = _attributes_of(model)
    # What is wrong with the model or the call, its capture will say.
    with contextlib.suppress(Exception), torch.no_grad():
        if not (tape := _rehearse(model, call)).keeps_tensors:
            return tape
        between = _attributes_of(model)
        tape = _rehearse(model, call)
        # What only the first call assigns to is a cache. What both do is state.
        state = {(id(table), key) for table, key, old in between if table.get(key) is not old}
        _put_back([each for each in before if (id(each[0]), each[1]) in state])
        return tape
    return None


def rehearse_with_gradients(model: Model, call: Call) -> Tape:
    """Of a model that has been warmed up."""
    with restoring_attributes(model):
        return _rehearse(model, call)


@contextlib.contextmanager
def restoring_attributes(model: Model) -> Iterator[None]:
    before = _attributes_of(model)
    try:
        yield
    finally:
        _put_back(before)


def restoring_generators() -> contextlib.AbstractContextManager[None]:
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    return torch.random.fork_rng(devices=gpus)


def copies_of(examples: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """With the same strides, on which it depends whether eager's `reshape` is a view."""
    copies = []
    for example in examples:
        steps = zip(example.shape, example.stride(), strict=True)
        span = 1 + sum((extent - 1) * stride for extent, stride in steps) if example.numel() else 0
        memory = example.detach().as_strided((span,), (1,)).clone()
        copies.append(memory.as_strided(example.shape, example.stride()))
    return copies


def _rehearse(model: Model, call: Call) -> Tape:
    _, examples = call.flatten()
    inputs = [each.detach() for each in copies_of(examples)]  # So that they are no views.
    for each, example in zip(inputs, examples, strict=True):
        each.requires_grad_(example.requires_grad and torch.is_grad_enabled())
    # Autocast's cache would keep the casts of weights, and hide them from the next call.
    was_caching = torch.is_autocast_cache_enabled()
    torch.set_autocast_cache_enabled(False)
    journal = _Journal()
    try:
        with restoring_generators(), journal:
            tape = Tape(model, call.with_tensors(inputs))
    finally:
        torch.set_autocast_cache_enabled(was_caching)
        has_given_history = journal.undo()
    tape.keeps_history |= has_given_history
    if any(_memory_of(each) in journal.made for each in tape.tensors()):
        raise LookupError("it computes a tensor out of PyTorch's sight, as an extension does")
    return tape


class _Journal(TorchDispatchMode):
    """Keeps the old value of each tensor that is written to and was there before."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.made: set[int | None] = set()
        self._written: list[tuple[torch.Tensor, torch.Tensor]] = []
        self._without_history: list[torch.Tensor] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        names = [each.name for each in func._schema.arguments]
        given = dict(zip(names, args, strict=False)) | (kwargs or {})
        # Unlike the schema, this knows that a batch norm writes its statistics.
        writes = torch._C._SchemaInfo(func._schema).is_mutable
        # None of this is for the tape.
        with torch._C.DisableTorchFunction():
            for each in pytree.tree_leaves([given[name] for name in given if writes(name)]):
                if isinstance(each, torch.Tensor) and _memory_of(each) not in self.made:
                    self._note_write(each)
            result = func(*args, **kwargs or {})
            read = set(map(_memory_of, pytree.tree_leaves(given)))
            self.made |= set(map(_memory_of, pytree.tree_leaves(result))) - read - {None}
        return result

    def undo(self) -> bool:
        """Gives whether one of them had come to require a gradient."""
        with_history = [each for each in self._without_history if each.requires_grad]
        for tensor in with_history:
            tensor.detach_()
        for tensor, value in reversed(self._written):
            with torch.inference_mode(tensor.is_inference()), torch.no_grad():
                tensor.copy_(value)
        return bool(with_history)

    def _note_write(self, tensor: torch.Tensor) -> None:
        # A view that the call has made is not kept, or the tape would take it for a stored one.
        self._written.append((tensor.detach(), tensor.clone()))
        if not tensor.requires_grad and not tensor.is_inference():
            self._without_history.append(tensor if tensor._base is None else tensor._base)


def _memory_of(tensor: object) -> int | None:
    if not isinstance(tensor, torch.Tensor) or tensor.layout != torch.strided:
        return None
    return tensor.untyped_storage().data_ptr() or None


def _attributes_of(model: Model) -> list[Attribute]:
    return [
        (table, key, value)
        for module in owner_of(model).modules()
        for table in (module._buffers, vars(module))
        for key, value in table.items()
        if isinstance(value, torch.Tensor)
    ]


def _put_back(attributes: list[Attribute]) -> None:
    for table, key, tensor in attributes:
        table[key] = tensor
