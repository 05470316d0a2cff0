"""Tuneyard finds the fastest correct way to run a kernel, and remembers it.

`tuneyard.compile` and `tuneyard.jit` do so for whole PyTorch models. `tuneyard.tc` compiles and
tunes single kernels on PyTorch's tensors.
"""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from tuneyard import _core
from tuneyard.errors import AssertionFailure, CacheMiss, Error, InputError, NumericsError

if TYPE_CHECKING:
    from tuneyard.models._compile import compile, compile_modules, load_compiled
    from tuneyard.models._config import CompileConfig, Objective
    from tuneyard.models._jit import jit, last_traces
    from tuneyard.models._module import CompiledModel
    from tuneyard.models._module_graph import GraphInput, ModuleGraph, ModuleNode, NodeOutput
    from tuneyard.models._query import Answer, query
    from tuneyard.models._reports import last_report

__all__ = [
    "Answer",
    "AssertionFailure",
    "CacheMiss",
    "CompileConfig",
    "CompiledModel",
    "Error",
    "GraphInput",
    "InputError",
    "ModuleGraph",
    "ModuleNode",
    "NodeOutput",
    "NumericsError",
    "Objective",
    "cmake_prefix_path",
    "compile",
    "compile_modules",
    "jit",
    "last_report",
    "last_traces",
    "load_compiled",
    "query",
]
__version__ = _core.version()

cmake_prefix_path = str(Path(__file__).parent)
"""For CMAKE_PREFIX_PATH, so that `find_package(Tuneyard)` finds the C++ API."""

# These import PyTorch, which the command line does without.
_NAMES_BY_MODULE = {
    "_compile": ("compile", "compile_modules", "load_compiled"),
    "_config": ("CompileConfig", "Objective"),
    "_jit": ("jit", "last_traces"),
    "_module": ("CompiledModel",),
    "_module_graph": ("GraphInput", "ModuleGraph", "ModuleNode", "NodeOutput"),
    "_query": ("Answer", "query"),
    "_reports": ("last_report",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                found = getattr(importlib.import_module(f"tuneyard.models.{module}"), name)
                return globals().setdefault(name, found)
        raise AttributeError(f"module 'tuneyard' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
