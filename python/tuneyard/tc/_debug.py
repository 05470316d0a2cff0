"""The switches that Tensor Comprehensions has at the top of its module."""

import warnings
from collections.abc import Callable

from tuneyard import _core

dumps_code = False


def logtostderr(on: bool) -> None:
    """Logs all that the library does, and not only warnings."""
    _core.set_log_level("debug" if on else "warning")


def dump_cuda(on: bool) -> None:
    """Prints each kernel's generated source on stderr as it is compiled, whatever the device."""
    global dumps_code
    dumps_code = on


def _without_effect(name: str) -> Callable[[object], None]:
    def switch(value: object) -> None:
        if value:
            warnings.warn(f"{name} has no effect in Tuneyard", stacklevel=2)

    return switch


cuda_compiler = _without_effect("cuda_compiler")
debug_halide = _without_effect("debug_halide")
debug_lang = _without_effect("debug_lang")
debug_tc_mapper = _without_effect("debug_tc_mapper")
debug_tuner = _without_effect("debug_tuner")
dump_ptx = _without_effect("dump_ptx")
llvm_flags = _without_effect("llvm_flags")
nvcc_flags = _without_effect("nvcc_flags")
