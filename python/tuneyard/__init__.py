"""Tuneyard finds the fastest correct way to run a kernel, and remembers it.

`tuneyard.tc` compiles and tunes kernels on PyTorch's tensors.
"""

from pathlib import Path

from tuneyard import _core
from tuneyard.errors import CacheMiss, Error, InputError

__all__ = ["CacheMiss", "Error", "InputError", "cmake_prefix_path"]
__version__ = _core.version()

cmake_prefix_path = str(Path(__file__).parent)
"""For CMAKE_PREFIX_PATH, so that `find_package(Tuneyard)` finds the C++ API."""
