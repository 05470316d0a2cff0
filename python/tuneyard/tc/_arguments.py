"""The forms in which callers give things, and what the C++ API takes for them."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch

from tuneyard import _core
from tuneyard.errors import InputError

Input: TypeAlias = torch.Tensor | float
Inputs: TypeAlias = Sequence[Input]
Outputs: TypeAlias = Sequence[torch.Tensor] | torch.Tensor | None
Results: TypeAlias = Any
"""A tensor for a def with one output, else a tuple of them."""
Options: TypeAlias = _core.MappingOptions | str


def options_of(given: Options) -> _core.MappingOptions:
    """A copy, which no other thread can change during a call."""
    if not isinstance(given, str | _core.MappingOptions):
        raise InputError(
            f"options are MappingOptions or a preset's name, not {type(given).__name__}"
        )
    return _core.MappingOptions(given)
