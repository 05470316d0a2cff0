"""Writes functions, with all that they call, and other values as JSON that a worker can rebuild.

Code travels as source, and the same code always gives the same text, so that text is its cache key.
A pickle is neither. kinds/python/tuneyard_host/unpacking.py reads it.
"""

import base64
import collections
import copyreg
import functools
import hashlib
import importlib.metadata
import importlib.util
import json
import pickle
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from tuneyard.errors import InputError
from tuneyard.functions import _libraries
from tuneyard.functions._libraries import Call, Kernel, Reference, is_array
from tuneyard.functions._source import Source, class_source, function_source

Json: TypeAlias = dict[str, Any]

PLATFORM = frozenset({"helion", "numba", "numpy", "torch", "triton"})
"""Workers must have these themselves."""
MOST_VALUES = 1_000_000
MOST_DEFINITIONS = 2000


class Packer:
    def __init__(
        self, copies_libraries: bool, add_array: Callable[[Any], int] | None = None
    ) -> None:
        """With `copies_libraries`, installed packages travel as the user's own code does."""
        self.packages: set[str] = set()
        self._copies_libraries = copies_libraries
        self._add_array = add_array
        self._definitions: list[Json] = []
        self._numbers: dict[int, tuple[int, object]] = {}
        self._count = 0

    def document(self, roots: Json) -> Json:
        """`roots` have been packed."""
        return {"definitions": self._definitions, "roots": roots}

    def pack(self, value: Any) -> Any:
        try:
            return self._pack(value)
        except RecursionError:
            raise InputError(
                "a value that it uses contains itself, or is nested too deeply"
            ) from None

    def _pack(self, value: Any) -> Any:
        self._count += 1
        if self._count > MOST_VALUES or len(self._definitions) > MOST_DEFINITIONS:
            raise InputError(
                f"it uses over {MOST_VALUES:,} values or {MOST_DEFINITIONS:,} functions and objects"
            )
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if kind is tuple:
            return list(map(self._pack, value))
        if kind is list:
            return {"list": self._pack(tuple(value))}
        if kind is dict:
            return {"dict": self._pack(tuple(value.items()))}
        if kind is set:
            return {"set": self._pack(tuple(sorted(value, key=repr)))}
        if kind is bytes:
            return {"bytes": base64.b64encode(value).decode()}
        if id(value) in self._numbers:
            return {"definition": self._numbers[id(value)][0]}
        if is_array(value) and self._add_array is not None:
            return {"array": self._add_array(value)}
        return self._pack_object(value)

    def _pack_object(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            return self._module(value, [])
        if (found := self._reference_to(value) or _libraries.recipe_for(value)) is None:
            if isinstance(value, types.FunctionType):
                found = Kernel(value, is_compiled=False)
            elif isinstance(value, type) and not hasattr(value, "_field_defaults"):
                return self._define(value, lambda: self._class(value))
            else:
                found = _recipe_by_pickle(value)
        match found:
            case Reference(module, name):
                self._need(module)
                return {"import": module, "name": name}
            case Kernel():
                return self._define(value, lambda: self._function(found))
            case Call():
                return self._define(value, lambda: self._call(found))

    def _define(self, value: object, make: Callable[[], Json]) -> Json:
        number = len(self._definitions)
        self._numbers[id(value)] = (number, value)
        self._definitions.append({})
        self._definitions[number] = make()
        return {"definition": number}

    def _call(self, call: Call) -> Json:
        parts = {"call": call.function, "args": call.args} | {
            name: part
            for name in ("kwargs", "state", "items", "entries")
            if (part := getattr(call, name)) is not None
        }
        return {name: self._pack(part) for name, part in parts.items()}

    def _function(self, kernel: Kernel) -> Json:
        function = kernel.function
        source = function_source(function, kernel.is_compiled, kernel.text)
        outer = dict(function.__globals__)
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            try:
                outer[name] = cell.cell_contents
            except ValueError:
                outer.pop(name, None)
        definition = self._with_scope(source, outer)
        definition["scope"] |= {name: self._pack(each) for name, each in kernel.scope.items()}
        if not kernel.is_compiled:
            defaults = {
                name: getattr(function, name) for name in ("__defaults__", "__kwdefaults__")
            }
            definition["attributes"] = {k: self._pack(v) for k, v in defaults.items() if v}
        return definition

    def _class(self, kind: type) -> Json:
        tuned = [name for name, each in vars(kind).items() if _libraries.is_tuned(each)]
        return self._with_scope(class_source(kind, tuned), vars(sys.modules[kind.__module__]))

    def _with_scope(self, source: Source, outer: dict[str, Any]) -> Json:
        for package in source.imports():
            if package == "." or (importlib.util.find_spec(package) and not _is_installed(package)):
                raise InputError(
                    f"{source.name} imports a module that workers cannot; import it at the top of "
                    "the file instead"
                )
            if package in sys.modules or importlib.util.find_spec(package):
                self._need(package)
        scope = {}
        for name in source.outer_names():
            if name not in outer or (name == source.name and isinstance(outer[name], type)):
                continue
            try:
                if isinstance(outer[name], types.ModuleType):
                    scope[name] = self._module(outer[name], source.paths_from(name))
                else:
                    scope[name] = self._pack(outer[name])
            except InputError as error:
                raise InputError(f"{source.name} uses '{name}': {error}") from None
        return {"name": source.name, "source": source.text, "scope": scope}

    def _module(self, module: types.ModuleType, paths: list[list[str]]) -> Json:
        """Of one that travels, only the members that `paths` name."""
        if self._stays(module.__name__):
            self._need(module.__name__)
            # `import a.b` binds only `a`, which need not import `b` by itself.
            names = {".".join([module.__name__, *path]) for path in paths}
            inner = sorted(each for each in names if each in sys.modules)
            return {"import": module.__name__, "name": ""} | ({"with": inner} if inner else {})

        def members() -> Json:
            scope = {}
            for name in sorted({path[0] for path in paths if path and hasattr(module, path[0])}):
                member = getattr(module, name)
                if isinstance(member, types.ModuleType):
                    scope[name] = self._module(member, [p[1:] for p in paths if p[:1] == [name]])
                else:
                    scope[name] = self._pack(member)
            return {"scope": scope}

        return self._define(object(), members)

    def _stays(self, module: str) -> bool:
        package = module.partition(".")[0]
        if package in PLATFORM or package in sys.stdlib_module_names:
            return True
        return not self._copies_libraries and _is_installed(package)

    def _need(self, module: str) -> None:
        if (package := module.partition(".")[0]) not in sys.stdlib_module_names:
            self.packages.add(package)

    def _reference_to(self, value: Any) -> Reference | None:
        module = getattr(value, "__module__", None)
        if not callable(value) or not isinstance(module, str) or not self._stays(module):
            return None
        for name in (getattr(value, each, "") for each in ("__qualname__", "__name__")):
            found: Any = sys.modules.get(module)
            for part in str(name).split("."):
                found = getattr(found, part, None)
            if found is value:
                return Reference(module, name)
        return None


def _recipe_by_pickle(value: Any) -> Call | Reference:
    if isinstance(value, type):
        fields = (value.__name__, value._fields)  # type: ignore[attr-defined]
        return Call(collections.namedtuple, fields)
    if isinstance(value, frozenset):
        return Call(frozenset, (set(value),))
    if hasattr(value, "cache_parameters") and hasattr(value, "__wrapped__"):
        return Call(Call(functools.lru_cache, (), value.cache_parameters()), (value.__wrapped__,))
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        parts: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:
        raise InputError(f"a {type(value).__name__} cannot be sent to a worker") from None
    if isinstance(parts, str):
        return Reference(pickle.whichmodule(value, parts), parts)  # type: ignore[attr-defined]
    function, args, state, items, entries, *_ = [*list(parts), None, None, None]
    return Call(
        function, args, None, state, *(tuple(each) if each else None for each in (items, entries))
    )


def _is_installed(package: str) -> bool:
    module = sys.modules.get(package)
    spec = None if module is not None else importlib.util.find_spec(package)
    places = [getattr(module, "__file__", None) or "", *getattr(module, "__path__", ())]
    places.append(getattr(spec, "origin", None) or "")
    is_own = package in PLATFORM or package in sys.stdlib_module_names
    return is_own or any("-packages/" in place for place in places)


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    """All of Triton's, since any release may compile differently; two numbers of the others'."""
    versions = {}
    for name in sorted(packages):
        version = getattr(importlib.import_module(name), "__version__", None)
        try:
            version = str(version or importlib.metadata.version(name))
        except importlib.metadata.PackageNotFoundError:
            version = ""
        versions[name] = version if name == "triton" else ".".join(version.split(".")[:2])
    return versions


def label(value: Any) -> str:
    """A short text that is the same in every process, and differs for different values."""
    if value is None or type(value) in (bool, int, float, str):
        return repr(value)
    if type(value) in (tuple, list):
        items = ", ".join(map(label, value))
        return f"[{items}]" if type(value) is list else f"({items}{',' * (len(value) == 1)})"
    if name := _libraries.short_name(value):
        return name
    packer = Packer(copies_libraries=False)
    text = json.dumps(packer.document({"value": packer.pack(value)}))
    name = getattr(value, "__name__", type(value).__name__)
    return f"{name}#{hashlib.sha256(text.encode()).hexdigest()[:16]}"
