"""What a graph has built in of a module, other than its tensors."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

_SETTINGS = (bool, int, float, str, type(None))


class _Setting(NamedTuple):
    path: str
    table: dict[str, Any]
    key: str
    value: object

    def holds(self) -> bool:
        now = self.table.get(self.key)
        return now is self.value or (isinstance(now, _SETTINGS) and now == self.value)


class Structure:
    """Submodules, forward hooks, absent parameters, and attributes that are numbers or text."""

    def __init__(self, owner: torch.nn.Module) -> None:
        self._owner = owner
        self._settings = list(_settings_of(owner))
        self.settle()

    def settle(self) -> None:
        """After a call. What the forward itself assigns to is its state, and no setting."""
        self._settings = [each for each in self._settings if each.holds()]
        self._tables = [each.table for each in self._settings]
        self._keys = [each.key for each in self._settings]
        self._values = [each.value for each in self._settings]
        modules = list(self._owner.modules())
        self._children = [each._modules for each in modules]
        self._hooks = [
            t for each in modules for t in (each._forward_pre_hooks, each._forward_hooks)
        ]
        self._old_children = list(map(dict, self._children))
        self._old_hooks = list(map(dict, self._hooks))

    def change(self) -> str:
        """Empty if there has been none."""
        if self._children != self._old_children:
            return "a submodule has been added, removed or replaced"
        if self._hooks != self._old_hooks:
            return "a forward hook has been added or removed"
        try:
            if list(map(dict.get, self._tables, self._keys)) == self._values:
                return ""
        except (RuntimeError, ValueError):  # An array is where a number was.
            pass
        changed = (each.path for each in self._settings if not each.holds())
        return next((f"the attribute {path} has changed" for path in changed), "")


def _settings_of(owner: torch.nn.Module) -> Iterator[_Setting]:
    for path, module in owner.named_modules():
        for table in (vars(module), module._parameters, module._buffers):
            for key, value in table.items():
                if isinstance(value, _SETTINGS) and key != "training" and not key.startswith("_"):
                    yield _Setting(f"{path}.{key}".removeprefix("."), table, key, value)
