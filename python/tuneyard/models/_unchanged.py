"""A quick proof that guards which have held still do.

A call leaves the processor's caches cold, and walking TorchDynamo's tree of guards then takes
several percent of a small model's time. But guards cannot fail while no object on their paths has
been changed, which Python itself keeps count of. This never says that a guard fails."""

import ast
import collections
import dataclasses
import enum
import inspect
import types
from collections.abc import Iterable, KeysView
from typing import Any

import torch

from tuneyard import _core

ON_IDENTITY = {
    *("BOOL_MATCH", "BUILTIN_MATCH", "CLASS_MATCH", "CLOSURE_MATCH", "FUNCTION_MATCH", "ID_MATCH"),
    *("MODULE_MATCH", "NONE_MATCH", "NOT_NONE_MATCH", "TENSOR_MATCH", "TYPE_MATCH"),
    *("DUPLICATE_INPUT", "HASATTR", "NOT_PRESENT_IN_GENERIC_DICT"),
}
ON_MEMBERS = {
    *("DICT_CONTAINS", "DICT_NOT_CONTAINS", "DICT_KEYS_MATCH", "DICT_VERSION", "SEQUENCE_LENGTH"),
    *("EMPTY_NN_MODULE_HOOKS_DICT", "MAPPING_KEYS_CHECK", "SET_CONTAINS", "SET_NOT_CONTAINS"),
}
ON_VALUE = {"CONSTANT_MATCH", "EQUALS_MATCH"}
"""By kind of guard, how much of its object it reads."""

CONSTANTS = (
    *(type(None), bool, int, float, complex, str, bytes, range, frozenset, enum.Enum, type),
    *(types.CodeType, types.FunctionType, types.BuiltinFunctionType, torch.dtype, torch.device),
)
CONTAINERS = (dict, list, tuple, set, frozenset)
PURE_CALLS = {"type", "dict", "list", "tuple", "dict.keys", "dict.__getitem__", "__import__"}
COVERED_FIELDS = {
    *("__class__", "__closure__", "__code__", "__defaults__", "__dict__", "__func__"),
    *("__globals__", "__kwdefaults__", "__mro__", "__self__", "cell_contents"),
}

_ABSENT = object()
_HEAP_TYPE = 1 << 9


class Unprovable(Exception):
    """A guard could fail with no change that Python counts."""


class Unchanged:
    """`guards` are their kinds and their objects' paths, as Python among `names`."""

    def __init__(self, guards: Iterable[tuple[str, str]], names: dict[str, Any]) -> None:
        self._names = names = dict(names)
        self._values: dict[str, Any] = {}
        self._objects: dict[int, object] = {}
        self._computed: dict[str, object] = {}
        """What the snapshot does not cover, such as a property, is evaluated each time."""
        for kind, whole in dict.fromkeys(guards):
            path, flattened, _ = whole.partition(".__tensor_flatten__()")
            self._path = path.encode()
            value = self._follow(ast.parse(path, mode="eval").body)
            if flattened or kind == "TENSOR_SUBCLASS_METADATA_MATCH":
                self._add_attributes(path, value)
            elif kind in ON_VALUE:
                self._add_all_of(path, value)
            elif kind in ON_MEMBERS:
                self._add_members(path, value)
            elif kind not in ON_IDENTITY:
                raise Unprovable(kind)
        self._snapshot = _core.Snapshot(list(self._objects.values()))
        self._compute = eval(f"lambda: [{', '.join(self._computed)}]", names)
        self._expected = list(self._computed.values())

    def holds(self) -> bool:
        if not self._snapshot.holds():
            return False
        try:
            return not self._expected or all(map(_is_same, self._compute(), self._expected))
        except Exception:
            return False

    def _text_of(self, node: ast.expr) -> str:
        """Of a part of the path that is being followed."""
        return self._path[node.col_offset : node.end_col_offset].decode()

    def _follow(self, node: ast.expr) -> Any:
        path = self._text_of(node)
        if path in self._values:
            return self._values[path]
        value = self._values[path] = eval(path, self._names)
        if not self._is_covered(node, value):
            self._computed[path] = value
        self._add(value)
        return value

    def _is_covered(self, node: ast.expr, value: object) -> bool:
        match node:
            case ast.Attribute(base, name):
                return _is_stored(self._follow(base), name, value, is_generic=False)
            case ast.Call(function, [base, ast.Constant(str(name))]) if self._text_of(function) in (
                "getattr",
                "object.__getattribute__",
            ):
                is_generic = isinstance(function, ast.Attribute)
                return _is_stored(self._follow(base), name, value, is_generic)
            case ast.Call(ast.Name("hasattr"), [base, ast.Constant(str(name))]):
                return self._is_presence_covered(base, name)
            case ast.Subscript(base, key):
                self._follow(key)
                container = self._follow(base)
                return _is_counted(self._text_of(base), container, "__getitem__")
            case ast.Call(function, arguments, []) if self._text_of(function) in PURE_CALLS:
                for argument in arguments:
                    given = self._follow(argument)
                    if self._text_of(function) not in ("type", "__import__"):
                        self._add_members(self._text_of(argument), given)
                return True
        return isinstance(node, ast.Name | ast.Constant)

    def _is_presence_covered(self, base: ast.expr, name: str) -> bool:
        owner = self._follow(base)
        if inspect.getattr_static(owner, name, _ABSENT) is not _ABSENT:
            return _is_stored(owner, name, getattr(owner, name, _ABSENT), is_generic=False)
        fallback = inspect.getattr_static(owner, "__getattr__", None)
        if fallback is torch.nn.Module.__getattr__:
            for table in ("_parameters", "_buffers", "_modules"):
                self._add(vars(owner)[table])
        elif fallback is not None:
            return False
        return _is_stored(owner, name, _ABSENT, is_generic=False)

    def _add(self, value: object) -> None:
        if id(value) in self._objects or _is_restless(value):
            return
        self._objects[id(value)] = value
        for kind in (*type(value).__mro__, *(value.__mro__ if isinstance(value, type) else ())):
            if kind.__flags__ & _HEAP_TYPE:
                self._objects[id(kind)] = kind

    def _add_members(self, path: str, value: Any) -> None:
        # The view comes from a call, which has added its dictionary.
        if isinstance(value, str) or (
            isinstance(value, KeysView) and path.startswith("dict.keys(")
        ):
            return
        if not _is_counted(path, value, "__len__"):
            raise Unprovable(path)
        is_ordered = isinstance(value, collections.OrderedDict) and len(value) > 1
        if is_ordered or isinstance(value, set):
            # Neither counts a change of this kind.
            name = f"members_{len(self._names)}"
            self._names[name] = list(value)
            self._computed[f"list({path}) == {name}"] = True

    def _add_attributes(self, path: str, value: Any) -> None:
        """A tensor that wraps others, such as a quantised one, describes itself by these."""
        self._add(value)
        self._add(vars(value))
        for each in vars(value).values():
            if dataclasses.is_dataclass(each):
                self._add_attributes(path, each)
            elif not isinstance(each, torch.Tensor):
                self._add_all_of(path, each)

    def _add_all_of(self, path: str, value: Any) -> None:
        if isinstance(value, list | tuple):
            self._add(value)
            for each in value:
                self._add_all_of(path, each)
        elif not isinstance(value, CONSTANTS):
            raise Unprovable(path)


def _is_same(now: object, then: object) -> bool:
    """A text or a bound method may be made anew each time."""
    kind = type(then)
    return now is then or (
        kind in (str, int, types.MethodType) and type(now) is kind and now == then
    )


def _is_counted(path: str, container: object, method: str) -> bool:
    """Whether it takes that method from one of Python's own containers, and is in the snapshot."""
    if isinstance(container, types.MappingProxyType):
        return path.endswith(".__dict__")
    is_own = isinstance(inspect.getattr_static(type(container), method, None), types.FunctionType)
    return isinstance(container, CONTAINERS) and not is_own and not _is_restless(container)


def _is_restless(value: object) -> bool:
    """A script's globals change with each turn of its loops, so they are read one by one."""
    names = vars(value) if isinstance(value, types.ModuleType) else value
    return type(names) is dict and names.get("__name__") == "__main__"


def _is_stored(owner: object, name: str, value: object, is_generic: bool) -> bool:
    """Whether the attribute comes from the dictionary of the object or of a class."""
    if isinstance(owner, types.CodeType):
        return True
    hook = inspect.getattr_static(type(owner), "__getattribute__")
    if _is_restless(owner) or (isinstance(hook, types.FunctionType) and not is_generic):
        return False
    stored = inspect.getattr_static(owner, name, _ABSENT)
    if isinstance(stored, types.GetSetDescriptorType | types.MemberDescriptorType):
        return name in COVERED_FIELDS
    if isinstance(value, types.MethodType):
        return value.__func__ is getattr(stored, "__func__", stored)
    return value is stored or (isinstance(stored, staticmethod) and value is stored.__func__)
