"""What a model keeps in Python, which compiling has to leave as it has found it."""

import collections
import contextlib
import functools
import operator
import pickle
import random
import sys
import types
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from typing import Any

import torch

from tuneyard.models._owner import Model, owner_of

Place = tuple[int, Hashable]
"""An object's id, and a key or one of these."""
CONTENTS, DATA, DRAWS = object(), object(), object()

LIBRARIES = sys.stdlib_module_names | {"numpy", "torch", "tuneyard"}
"""Their objects, such as loggers and queues, are not the model's to put back."""

_ABSENT = object()
_Change = tuple[Place, Callable[[], object]]
"""With what undoes it."""


class State:
    """Attributes, containers, closures, globals, generators, and which memory each tensor has."""

    def __init__(self, model: Model) -> None:
        self._watches: list[Callable[[], Iterable[_Change]]] = []
        self.objects: dict[int, object] = {}
        hooks = torch.nn.modules.module
        waiting: list[Any] = [model, owner_of(model), vars(random)["_inst"]]
        waiting += [hooks._global_forward_pre_hooks, hooks._global_forward_hooks]
        if numpy := sys.modules.get("numpy.random"):
            waiting.append(numpy.mtrand._rand)
        with torch._C.DisableTorchFunction():
            while waiting:
                each = waiting.pop()
                if type(each) not in (bool, int, float, str) and id(each) not in self.objects:
                    self.objects[id(each)] = each
                    waiting += self._enter(each)

    def changes(self) -> set[Place]:
        return {place for place, _ in self._changes()}

    def restore(self, but: Collection[Place] = ()) -> None:
        for place, undo in self._changes():
            if place not in but:
                undo()

    def _changes(self) -> list[_Change]:
        with torch._C.DisableTorchFunction():
            return [change for watch in self._watches for change in watch()]

    def _enter(self, it: Any) -> Iterable[object]:
        """Watches it, and gives what it leads to."""
        kind = type(it)
        if issubclass(kind, torch.Tensor):
            if kind in (torch.Tensor, torch.nn.Parameter) and _window_of(it):
                self._watch_data(it)
        elif issubclass(kind, dict):
            return self._watch_table(it, None)
        elif issubclass(kind, list | set | collections.deque):
            return self._watch_contents(it)
        elif issubclass(kind, tuple):
            return list(it)
        elif kind is types.CellType:
            self._watch(it, CONTENTS, lambda: _inside(it), functools.partial(_fill, it))
            return [_inside(it)]
        elif kind is types.FunctionType:
            return self._enter_function(it)
        elif kind is types.MethodType:
            return it.__self__, it.__func__
        elif kind is functools.partial:
            return it.func, it.args, it.keywords
        elif kind is random.Random:
            self._watch(it, DRAWS, it.getstate, it.setstate, operator.eq)
        elif kind.__module__.startswith("numpy.random") and kind.__name__ == "Generator":
            bits = it.bit_generator
            self._watch(it, DRAWS, lambda: bits.state, lambda x: setattr(bits, "state", x), _alike)
        elif kind.__module__.startswith("numpy.random") and kind.__name__ == "RandomState":
            self._watch(it, DRAWS, lambda: it.get_state(legacy=False), it.set_state, _alike)
        elif issubclass(kind, torch.nn.Module):
            # Its first call changes its class, which cannot be undone.
            is_lazy = "_initialize_hook" in vars(it)
            return [it._modules] if is_lazy else [vars(it), kind.forward]
        elif kind is types.SimpleNamespace or not _is_of_a_library(kind):
            table = vars(it) if kind.__dictoffset__ else None
            return table, vars(kind).get("__call__")
        return ()

    def _enter_function(self, function: types.FunctionType) -> list[object]:
        found: list[object] = [*(function.__closure__ or ()), function.__defaults__]
        if _is_of_a_library(function):
            return [getattr(function, "__wrapped__", None)]
        return found + [
            each
            for each in self._watch_table(function.__globals__, function.__code__.co_names)
            if type(each) is not types.FunctionType or each.__module__ == function.__module__
        ]

    def _watch(
        self,
        it: object,
        key: Hashable,
        get: Callable[[], Any],
        put: Callable[[Any], object],
        is_same: Callable[[Any, Any], bool] = operator.is_,
    ) -> None:
        old = get()
        change = (id(it), key), lambda: put(old)
        self._watches.append(lambda: () if is_same(get(), old) else [change])

    def _watch_data(self, tensor: torch.Tensor) -> None:
        def put(old: torch.Tensor) -> None:
            tensor.data = old

        self._watch(tensor, DATA, lambda: tensor.data, put, _are_one)

    def _watch_contents(self, container: Any) -> list[object]:
        def put(old: list[object]) -> None:
            container.clear()
            (container.update if isinstance(container, set) else container.extend)(old)

        def is_same(now: list[object], old: list[object]) -> bool:
            return len(now) == len(old) and all(map(operator.is_, now, old))

        self._watch(container, CONTENTS, lambda: list(container), put, is_same)
        return list(container)

    def _watch_table(self, table: dict[Any, Any], keys: Collection[str] | None) -> list[object]:
        # A subclass's own methods may do anything.
        base: Any = collections.OrderedDict if isinstance(table, collections.OrderedDict) else dict

        def read() -> dict[Any, Any]:
            return dict(dict.items(table)) if keys is None else {k: get(k) for k in keys}

        def get(key: Hashable) -> object:
            return dict.get(table, key, _ABSENT)

        def put(key: Hashable) -> None:
            if key in old and old[key] is not _ABSENT:
                base.__setitem__(table, key, old[key])
            elif get(key) is not _ABSENT:
                base.__delitem__(table, key)

        def changes() -> list[_Change]:
            changed = [key for key in old | read() if get(key) is not old.get(key, _ABSENT)]
            return [((id(table), key), functools.partial(put, key)) for key in changed]

        old = read()
        self._watches.append(changes)
        return list(old.values())


@contextlib.contextmanager
def restoring_state(model: Model) -> Iterator[None]:
    state = State(model)
    try:
        yield
    finally:
        state.restore()


def _is_of_a_library(it: object) -> bool:
    module = str(getattr(it, "__module__", "")).partition(".")[0]
    return module != "__main__" and module in LIBRARIES


def _window_of(tensor: torch.Tensor) -> Hashable:
    if tensor.layout != torch.strided or tensor.is_nested or type(tensor.data) is not torch.Tensor:
        return None
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


def _are_one(now: torch.Tensor, old: torch.Tensor) -> bool:
    return _window_of(now) == _window_of(old)


def _alike(now: object, old: object) -> bool:
    """They hold arrays, which `==` does not compare."""
    return pickle.dumps(now) == pickle.dumps(old)


def _inside(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT


def _fill(cell: types.CellType, value: object) -> None:
    if value is _ABSENT:
        del cell.cell_contents
    else:
        cell.cell_contents = value
