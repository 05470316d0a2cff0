"""Finding the modules whose weights and mode a model depends on."""

import contextlib
import dis
import functools
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch

Model = Callable[..., Any]
"""A module or a function."""


def owner_of(model: Model) -> torch.nn.Module:
    """The module itself, that of a method, or one that holds those that a function names."""
    for each in (model, getattr(model, "__self__", None)):
        if isinstance(each, torch.nn.Module):
            return each
    owner = torch.nn.Module().eval()
    for name, module in _modules_in("module", model, set()):
        while hasattr(owner, name):
            name += "_"
        owner.add_module(name, module)
    return owner


def forward_hooks_of(model: Model) -> list[int]:
    """Their ids, with those of the global ones."""
    hooks = torch.nn.modules.module
    found = [*hooks._global_forward_pre_hooks, *hooks._global_forward_hooks]
    for module in owner_of(model).modules():
        found += [*module._forward_pre_hooks, *module._forward_hooks]
    return found


def tensor_at(owner: torch.nn.Module, path: str) -> torch.Tensor | None:
    found: object = owner
    for key in path.split("."):
        found = getattr(found, key, None)
    return found if isinstance(found, torch.Tensor) else None


def _modules_in(name: str, value: object, seen: set[int]) -> Iterator[tuple[str, torch.nn.Module]]:
    """Through containers, partials, methods, and the functions of the first one's Python module."""
    if id(value) in seen or not (callable(value) or isinstance(value, list | tuple | dict)):
        return
    seen.add(id(value))
    parts: dict[str, object] = {}
    if isinstance(value, torch.nn.Module):
        yield name, value
    elif isinstance(value, types.MethodType):
        parts = {name: value.__self__}
    elif isinstance(value, types.FunctionType):
        parts = {
            key: each
            for key, each in _variables_of(value).items()
            if not isinstance(each, types.FunctionType) or each.__module__ == value.__module__
        }
    elif isinstance(value, functools.partial):
        parts = {name: value.func, "arguments": value.args, **value.keywords}
    elif isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        parts = {f"{name}_{i}": each for i, each in enumerate(items)}
    for key, part in parts.items():
        yield from _modules_in(key, part, seen)


def _variables_of(function: types.FunctionType) -> dict[str, object]:
    code = function.__code__
    names = [each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"]
    variables = {name: function.__globals__.get(name) for name in names}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It has not been assigned yet.
            variables[name] = cell.cell_contents
    return variables
