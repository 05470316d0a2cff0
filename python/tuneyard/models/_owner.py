"""Finding the modules whose weights and mode a model depends on."""

import contextlib
import dis
import types
from collections.abc import Callable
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
    variables = _variables_of(model) if isinstance(model, types.FunctionType) else {}
    for name, value in variables.items():
        if isinstance(value, torch.nn.Module) and not hasattr(owner, name):
            owner.add_module(name, value)
    return owner


def _variables_of(function: types.FunctionType) -> dict[str, object]:
    code = function.__code__
    names = [each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"]
    variables = {name: function.__globals__.get(name) for name in names}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It has not been assigned yet.
            variables[name] = cell.cell_contents
    return variables
