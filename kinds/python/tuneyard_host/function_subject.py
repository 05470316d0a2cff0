"""A function of the user's own, which takes its configuration as keyword arguments."""

import copy
import numbers
import types
from typing import Any

from tuneyard_host.subject import Base
from tuneyard_host.workload import Json, Workload


class Subject(Base):
    is_kernel = False

    def __init__(self, workload: Workload, code: dict[str, Any], call: dict[str, Any]) -> None:
        super().__init__(workload, code, call)
        self._arrays = {id(each): each for each in call["arrays"]}
        stated = zip(call["arrays"], workload.call["arrays"], strict=True)
        self._leaves = [array.requires_grad_() for array, each in stated if each["requires_grad"]]
        self._given = (call["positional"], self.arguments)
        self._positional, self._named = self._given
        self._names = call["names"]
        self._configuration: dict[str, Any] = {}
        self._warm: set[tuple[int, ...]] = set()

    def load(self, options: Json, files: dict[str, str]) -> None:
        self._configuration = self.workload.configuration(options, self.values)
        # It may compile on its first call, which a trial's cutoff would take for a hang.
        if (point := tuple(self.workload.point_of(options))) not in self._warm:
            self.before()
            self.call()
            self._warm.add(point)

    def before(self) -> None:
        """A call may change the lists, dicts and objects that it is given."""
        self._positional, self._named = copy.deepcopy(self._given, dict(self._arrays))
        for each in self._leaves:
            each.grad = None

    def call(self) -> Any:
        return self.code["function"](*self._positional, **self._named, **self._configuration)

    def outcome(self, returned: Any) -> Any:
        named = [*zip(self._names, self._positional, strict=True), *self._named.items()]
        seen = set(self._arrays)
        held = [
            self._contents(each, seen)
            for name, each in named
            if name not in self.code["unchecked"] and not isinstance(each, numbers.Number | str)
        ]
        return returned, held, [each.grad for each in self._leaves]

    def _contents(self, value: Any, seen: set[int]) -> Any:
        """The numbers, texts and new arrays in it."""
        if isinstance(value, numbers.Number | str):
            return value
        if id(value) in seen or isinstance(value, type | types.ModuleType):
            return None
        seen.add(id(value))
        if hasattr(value, "shape") and hasattr(value, "dtype"):
            return value
        members = value if isinstance(value, dict) else getattr(value, "__dict__", {})
        parts = value if isinstance(value, list | tuple) else members.values()
        return [self._contents(each, seen) for each in parts]

    def reference(self) -> Any:
        return self.code["reference"](*self._positional, **self._named)
