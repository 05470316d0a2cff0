"""Makes objects of what python/tuneyard/functions/_packing.py has written."""

import base64
import functools
import hashlib
import importlib
import linecache
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

from tuneyard_host.workload import Failure, Json


class _NotYet(Exception):
    """A definition refers to one that is still being made."""


def unpack(document: Json, arrays: Sequence[Any] = (), only: Sequence[str] = ()) -> dict[str, Any]:
    """Its roots, or those that `only` names."""
    unpacker = _Unpacker(document["definitions"], arrays)
    try:
        roots = {
            name: unpacker.value(document["roots"][name]) for name in only or document["roots"]
        }
        while unpacker.deferred:
            unpacker.deferred.pop()()
    except ModuleNotFoundError as error:
        raise Failure("unfit", f"lacks {error.name}") from None
    return roots


class _Unpacker:
    def __init__(self, definitions: list[Json], arrays: Sequence[Any]) -> None:
        self.deferred: list[Callable[[], None]] = []
        self._definitions = definitions
        self._arrays = arrays
        self._made: dict[int, Any] = {}
        self._making: set[int] = set()

    def value(self, packed: Any) -> Any:
        match packed:
            case list():
                return tuple(map(self.value, packed))
            case {"list": items}:
                return list(self.value(items))
            case {"set": items}:
                return set(self.value(items))
            case {"dict": pairs}:
                return dict(self.value(pairs))
            case {"bytes": text}:
                return base64.b64decode(text)
            case {"array": number}:
                return self._arrays[number]
            case {"import": module, "name": name}:
                for inner in packed.get("with", ()):
                    importlib.import_module(inner)
                path = name.split(".") if name else []
                return functools.reduce(getattr, path, importlib.import_module(module))
            case {"definition": number}:
                return self._define(number)
        return packed

    def _define(self, number: int) -> Any:
        if number in self._making:
            raise _NotYet
        if number not in self._made:
            definition = self._definitions[number]
            self._making.add(number)
            try:
                make = self._call if "call" in definition else self._module
                self._made[number] = make(definition)
            finally:
                self._making.remove(number)
        return self._made[number]

    def _call(self, definition: Json) -> Any:
        """As pickle treats what `__reduce__` gives."""
        function, args, kwargs, state, items, entries = (
            self.value(definition.get(name))
            for name in ("call", "args", "kwargs", "state", "items", "entries")
        )
        made = function(*args, **kwargs or {})
        if state is not None and hasattr(made, "__setstate__"):
            made.__setstate__(state)
        elif state is not None:
            members, slots = state if isinstance(state, tuple) else (state, None)
            for name, each in {**(members or {}), **(slots or {})}.items():
                object.__setattr__(made, name, each)
        if items:
            made.extend(items)
        for key, each in entries or ():
            made[key] = each
        return made

    def _module(self, definition: Json) -> Any:
        """A function or a class in a module of its own, or else a part of one of the user's."""
        source = definition.get("source", "")
        name = f"tuneyard_code_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
        module = sys.modules[name] = types.ModuleType(name)
        for member, packed in definition["scope"].items():
            self._bind(module, member, packed)
        if not source:
            return module
        # Triton and Helion read their kernels' source.
        file = module.__file__ = f"/tuneyard/{name}.py"
        linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
        shadowed = {k: v for k, v in vars(module).items() if k == definition["name"]}
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
        made = getattr(module, definition["name"])
        vars(module).update(shadowed)
        for attribute, packed in definition.get("attributes", {}).items():
            self._bind(made, attribute, packed)
        return made

    def _bind(self, owner: object, name: str, packed: Any) -> None:
        try:
            setattr(owner, name, self.value(packed))
        except _NotYet:
            self.deferred.append(lambda: setattr(owner, name, self.value(packed)))
