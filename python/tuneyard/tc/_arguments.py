"""The forms in which callers give things, and what the C++ API takes for them."""

import os
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, TypedDict

import torch

from tuneyard import _core
from tuneyard.errors import InputError

Input: TypeAlias = torch.Tensor | float
Inputs: TypeAlias = Sequence[Input]
Outputs: TypeAlias = Sequence[torch.Tensor] | torch.Tensor | None
Results: TypeAlias = Any
"""A tensor for a def with one output, else a tuple of them."""
Options: TypeAlias = _core.MappingOptions | str
File: TypeAlias = str | os.PathLike[str]


class Settings(TypedDict, total=False):
    """What is left out comes from the environment, as on the command line."""

    cache: File | None
    coordinator: str | None
    key: File | None
    coordinator_key: File | None
    insecure: bool
    redis: str | None
    lookup_seconds: float
    on_cache_miss: Literal["default", "tune", "background", "error"] | None
    level: int


def settings_of(given: Settings) -> _core.Settings:
    if unknown := sorted(given.keys() - Settings.__optional_keys__):
        choices = ", ".join(Settings.__annotations__)
        raise TypeError(f"there is no setting '{unknown[0]}'; choose from {choices}")
    plain = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in given.items()}
    return _core.Settings(**{name: value for name, value in plain.items() if value is not None})


def options_of(given: Options) -> _core.MappingOptions:
    """A copy, which no other thread can change during a call."""
    if not isinstance(given, str | _core.MappingOptions):
        raise InputError(
            f"options are MappingOptions or a preset's name, not {type(given).__name__}"
        )
    return _core.MappingOptions(given)
