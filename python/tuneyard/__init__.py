"""Tuneyard finds the fastest correct way to run a kernel, and remembers it.

`tuneyard.compile` and `tuneyard.jit` do so for whole PyTorch models. `tuneyard.tc` compiles and
tunes single kernels on PyTorch's tensors. `tuneyard.autotune` tunes a Python function, and
`tuneyard.triton`, `tuneyard.helion` and `tuneyard.inductor` the kernels of those libraries.
"""

import importlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from tuneyard import _core
from tuneyard.errors import (
    AssertionFailure,
    CacheMiss,
    Error,
    InputError,
    NumericsError,
    TuningWarning,
)

if TYPE_CHECKING:
    from tuneyard.functions._arrays import Array
    from tuneyard.functions._autotune import TunedFunction, autotune
    from tuneyard.functions._exports import export_fused_moe, export_triton_configs
    from tuneyard.functions._recording import record
    from tuneyard.functions._tuning import Fault, Winner
    from tuneyard.models._compile import compile, compile_modules, load_compiled
    from tuneyard.models._config import CompileConfig, Objective
    from tuneyard.models._jit import jit, last_traces
    from tuneyard.models._module import CompiledModel
    from tuneyard.models._module_graph import GraphInput, ModuleGraph, ModuleNode, NodeOutput
    from tuneyard.models._query import Answer, query
    from tuneyard.models._reports import last_report

# The Python whose Triton compiles generated kernels, even if its environment is not activated.
os.environ.setdefault("TUNEYARD_PYTHON", sys.executable)

__all__ = [
    "Answer",
    "Array",
    "AssertionFailure",
    "CacheMiss",
    "CompileConfig",
    "CompiledModel",
    "Error",
    "Fault",
    "GraphInput",
    "InputError",
    "ModuleGraph",
    "ModuleNode",
    "NodeOutput",
    "NumericsError",
    "Objective",
    "TunedFunction",
    "TuningWarning",
    "Winner",
    "autotune",
    "cmake_prefix_path",
    "compile",
    "compile_modules",
    "export_fused_moe",
    "export_triton_configs",
    "jit",
    "last_report",
    "last_traces",
    "load_compiled",
    "query",
    "record",
]
__version__ = _core.version()

cmake_prefix_path = str(Path(__file__).parent)
"""For CMAKE_PREFIX_PATH, so that `find_package(Tuneyard)` finds the C++ API."""

# These import PyTorch or NumPy, which the command line does without.
_NAMES_BY_MODULE = {
    "functions._arrays": ("Array",),
    "functions._autotune": ("TunedFunction", "autotune"),
    "functions._exports": ("export_fused_moe", "export_triton_configs"),
    "functions._recording": ("record",),
    "functions._tuning": ("Fault", "Winner"),
    "models._compile": ("compile", "compile_modules", "load_compiled"),
    "models._config": ("CompileConfig", "Objective"),
    "models._jit": ("jit", "last_traces"),
    "models._module": ("CompiledModel",),
    "models._module_graph": ("GraphInput", "ModuleGraph", "ModuleNode", "NodeOutput"),
    "models._query": ("Answer", "query"),
    "models._reports": ("last_report",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("helion", "inductor", "triton"):
            return importlib.import_module(f"tuneyard.{name}")
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                found = getattr(importlib.import_module(f"tuneyard.{module}"), name)
                return globals().setdefault(name, found)
        raise AttributeError(f"module 'tuneyard' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
