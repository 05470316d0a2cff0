"""What a model keeps in Python, which compiling has to leave as it has found it."""

import collections
import contextlib
import functools
import importlib.metadata
import inspect
import operator
import pickle
import random
import sys
import types
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

import torch

from tuneyard.models._owner import Model, owner_of

Place = tuple[int, Hashable]
"""An object's id, and a key or one of these."""
CONTENTS, DATA, DRAWS = object(), object(), object()

LIBRARIES = sys.stdlib_module_names | {"numpy", "torch", "tuneyard"}
"""Their objects, such as loggers and queues, are not the model's to put back."""

_ABSENT = object()
_PLAIN = {bool, int, float, str, type(None)}


class Change(NamedTuple):
    owner: object
    key: Hashable
    old: Any
    new: Any
    put: Callable[[Any], object]

    @property
    def place(self) -> Place:
        return id(self.owner), self.key


class State:
    """Attributes, containers, closures, globals, generators, and which memory each tensor has."""

    def __init__(self) -> None:
        self._watches: list[Callable[[], Iterable[Change]]] = []
        self.objects: dict[int, object] = {}

    @classmethod
    def of(cls, model: Model) -> Self:
        state, hooks = cls(), torch.nn.modules.module
        waiting: list[Any] = [model, owner_of(model), vars(random)["_inst"]]
        waiting += [hooks._global_forward_pre_hooks, hooks._global_forward_hooks]
        if numpy := sys.modules.get("numpy.random"):
            waiting.append(numpy.mtrand._rand)
        with torch._C.DisableTorchFunction():
            while waiting:
                each = waiting.pop()
                if type(each) not in _PLAIN and id(each) not in state.objects:
                    state.objects[id(each)] = each
                    waiting += state._enter(each)
        return state

    @classmethod
    def of_only(cls, owners: Iterable[object]) -> Self:
        """Without what they lead to."""
        state = cls()
        for each in owners:
            state._enter(each)
        return state

    def restore(self, but: Collection[Place] = ()) -> None:
        for change in self.differences():
            if change.place not in but:
                change.put(change.old)

    def differences(self) -> list[Change]:
        with torch._C.DisableTorchFunction():
            return [change for watch in self._watches for change in watch()]

    def _enter(self, it: Any) -> Iterable[object]:
        """Watches it, and gives what it leads to."""
        kind = type(it)
        if issubclass(kind, dict):
            old = dict(dict.items(it))
            self._watches.append(lambda: _changes_in(it, old, dict(dict.items(it))))
            return old.values()
        if issubclass(kind, torch.Tensor):
            if kind in (torch.Tensor, torch.nn.Parameter) and _window_of(it):
                self._watch_data(it)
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
        elif kind in (staticmethod, classmethod):
            return [it.__func__]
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
            return [it._modules] if is_lazy else [vars(it), kind.forward, kind]
        elif issubclass(kind, type):
            return () if _is_of_a_library(it) else self._watch_class(it)
        elif kind is types.SimpleNamespace or not _is_of_a_library(kind):
            table = vars(it) if kind.__dictoffset__ else None
            return table, vars(kind).get("__call__"), kind, *self._watch_slots(it)
        return ()

    def _enter_function(self, function: types.FunctionType) -> list[object]:
        found: list[object] = [*(function.__closure__ or ()), function.__defaults__]
        found.append(vars(function))
        if _is_of_a_library(function):
            return [getattr(function, "__wrapped__", None)]
        table, names = function.__globals__, function.__code__.co_names

        def read() -> dict[str, object]:
            return {name: table[name] for name in names if name in table}

        old = read()
        self._watches.append(lambda: _changes_in(table, old, read()))
        return found + [
            each
            for each in old.values()
            if type(each) is not types.FunctionType or each.__module__ == function.__module__
        ]

    def _watch_class(self, kind: type) -> list[object]:
        old = dict(vars(kind))
        self._watches.append(lambda: _changes_in(kind, old, vars(kind)))
        # The methods of a package's class may lead to all of the package.
        is_installed = is_of_a_package(kind.__module__)
        named = [each for name, each in old.items() if name[:2] != "__"]
        return [*kind.__bases__, *(x for x in named if not (is_installed and _is_code(x)))]

    def _watch_slots(self, it: object) -> list[object]:
        classes = [vars(each) for each in type(it).__mro__ if "__slots__" in vars(each)]
        slots = [x for each in classes for x in each.values() if inspect.ismemberdescriptor(x)]
        for slot in slots:
            get, put = functools.partial(_in_slot, it, slot), functools.partial(_put_slot, it, slot)
            self._watch(it, slot.__name__, get, put)
        return [_in_slot(it, slot) for slot in slots]

    def _watch(
        self,
        it: object,
        key: Hashable,
        get: Callable[[], Any],
        put: Callable[[Any], object],
        is_same: Callable[[Any, Any], bool] = operator.is_,
    ) -> None:
        old = get()
        self._watches.append(
            lambda: () if is_same(new := get(), old) else [Change(it, key, old, new, put)]
        )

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


@contextlib.contextmanager
def restoring_state(model: Model) -> Iterator[None]:
    state = State.of(model)
    try:
        yield
    finally:
        state.restore()


def is_of_a_package(module: str) -> bool:
    """One that has been installed, unlike the user's own code."""
    return module.partition(".")[0] in _installed_packages()


_installed_packages = functools.cache(importlib.metadata.packages_distributions)


def _changes_in(owner: object, old: Mapping[Any, Any], new: Mapping[Any, Any]) -> list[Change]:
    """Among the entries of a dictionary, or the attributes of a class."""
    changes = []
    for key in {**old, **new}:
        if (then := old.get(key, _ABSENT)) is not (now := new.get(key, _ABSENT)):
            put = functools.partial(_put_entry, owner, key)
            changes.append(Change(owner, key, then, now, put))
    return changes


def _put_entry(owner: Any, key: Any, value: object) -> None:
    # A subclass's own methods may do anything.
    base: Any = collections.OrderedDict if isinstance(owner, collections.OrderedDict) else dict
    is_class = isinstance(owner, type)
    if value is _ABSENT:
        (type.__delattr__ if is_class else base.__delitem__)(owner, key)
    else:
        (type.__setattr__ if is_class else base.__setitem__)(owner, key, value)


def _in_slot(owner: object, slot: Any) -> object:
    try:
        return slot.__get__(owner)
    except AttributeError:
        return _ABSENT


def _put_slot(owner: object, slot: Any, value: object) -> None:
    if value is _ABSENT:
        slot.__delete__(owner)
    else:
        slot.__set__(owner, value)


def _is_code(it: object) -> bool:
    return callable(it) or isinstance(it, classmethod)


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
