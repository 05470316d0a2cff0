"""The API of Tensor Comprehensions, on today's PyTorch. docs/python.md describes it."""

from tuneyard import _torch_check as _torch_check
from tuneyard.errors import CacheMiss, Error, InputError
from tuneyard.tc import tclib
from tuneyard.tc._autograd import make_autograd
from tuneyard.tc._autotune import autotune, autotune_and_compile
from tuneyard.tc._closeness import assert_almost_equal
from tuneyard.tc._custom_op import custom_op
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
from tuneyard.tc._define import (
    TC,
    define,
    make_autotuned_options_factory,
    make_load_from_cache_options_factory,
    make_naive_options_factory,
)
from tuneyard.tc._executor import Executor, compile, emit, query
from tuneyard.tc._template import compile_template
from tuneyard.tc.tclib import (
    CompilationCache,
    MappingOptions,
    MappingOptionsCache,
    Result,
    TcExecutor,
    Tuner,
    TunerConfig,
)

__all__ = [
    "CacheMiss",
    "CompilationCache",
    "Error",
    "Executor",
    "InputError",
    "MappingOptions",
    "MappingOptionsCache",
    "Result",
    "TC",
    "TcExecutor",
    "Tuner",
    "TunerConfig",
    "assert_almost_equal",
    "autotune",
    "autotune_and_compile",
    "compile",
    "compile_template",
    "cuda_compiler",
    "custom_op",
    "debug_halide",
    "debug_lang",
    "debug_tc_mapper",
    "debug_tuner",
    "define",
    "dump_cuda",
    "dump_ptx",
    "emit",
    "llvm_flags",
    "logtostderr",
    "make_autograd",
    "make_autotuned_options_factory",
    "make_load_from_cache_options_factory",
    "make_naive_options_factory",
    "nvcc_flags",
    "query",
    "tclib",
]

SILENT = False
"""Set it to hide the progress of searches."""
