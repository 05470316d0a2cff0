"""The low-level API, in which inputs and outputs are tuples."""

import sys
from typing import Unpack

from tuneyard import _core
from tuneyard._core import MappingOptions, Result, TcExecutor
from tuneyard._progress import Progress
from tuneyard._settings import Settings, settings_of
from tuneyard.errors import InputError
from tuneyard.tc import _debug
from tuneyard.tc._arguments import Inputs, Options, Outputs, Results, options_of
from tuneyard.tc._debug import (
    cuda_compiler,
    debug_halide,
    debug_lang,
    debug_tc_mapper,
    debug_tuner,
    dump_cuda,
    dump_ptx,
    llvm_flags,
    logtostderr,
    nvcc_flags,
)
from tuneyard.tc._tuner import MappingOptionsCache, Tuner, TunerConfig

__all__ = [
    "CompilationCache",
    "MappingOptions",
    "MappingOptionsCache",
    "Result",
    "TcExecutor",
    "Tuner",
    "TunerConfig",
    "compile",
    "cuda_compiler",
    "debug_halide",
    "debug_lang",
    "debug_tc_mapper",
    "debug_tuner",
    "dump_cuda",
    "dump_ptx",
    "llvm_flags",
    "logtostderr",
    "nvcc_flags",
    "parse_defs",
]


def parse_defs(tc: str) -> list[str]:
    """The names of the defs, sorted."""
    return list(_core.parse_defs(tc))


def compile(
    tc: str,
    entry_point: str,
    inputs: Inputs,
    mapping_options: Options,
    **settings: Unpack[Settings],
) -> TcExecutor:
    """Compiles a def for the types, shapes, strides and device of `inputs`."""
    options = options_of(mapping_options)
    with Progress() as show:
        executor = _core.compile(tc, entry_point, inputs, options, settings_of(settings), show)
    if _debug.dumps_code:
        print(executor.code, file=sys.stderr)
    return executor


class CompilationCache:
    """The executors for the defs of one source, by their inputs."""

    def __init__(self, tc: str, **settings: Unpack[Settings]) -> None:
        self._source = tc
        self._settings = settings
        self._executors = _core.Executors()

    def compile(self, entry_point: str, inputs: Inputs, mapping_options: Options) -> Results:
        """Returns outputs that are allocated, but not computed."""
        return self._add(entry_point, inputs, mapping_options).alloc_outputs(inputs)

    def is_compiled(self, entry_point: str, inputs: Inputs) -> bool:
        return self._executors.find(entry_point, inputs, False) is not None

    def executor(self, entry_point: str, inputs: Inputs) -> TcExecutor:
        if found := self._executors.find(entry_point, inputs, True):
            return found
        raise InputError(f"{entry_point} has not been compiled for such inputs")

    def alloc_outputs(self, entry_point: str, inputs: Inputs) -> Results:
        return self.executor(entry_point, inputs).alloc_outputs(inputs)

    def run(self, entry_point: str, inputs: Inputs, outputs: Outputs = ()) -> Results:
        return self.executor(entry_point, inputs).run(inputs, outputs)

    def unchecked_run(self, entry_point: str, inputs: Inputs, outputs: Outputs = ()) -> Results:
        return self.executor(entry_point, inputs).unchecked_run(inputs, outputs)

    def _add(self, entry_point: str, inputs: Inputs, options: Options) -> TcExecutor:
        executor = compile(self._source, entry_point, inputs, options, **self._settings)
        self._executors.add(executor)
        return executor
