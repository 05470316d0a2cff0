"""Lets PyTorch and Triton pretend that the emulated driver's GPU is theirs.

Tensors stay on the CPU. Triton really compiles for that GPU and loads the binary from its cache,
but a launch runs the kernel in the interpreter, or with `launches=False` does nothing. Its times
are no GPU's.
"""

import importlib.abc
import importlib.machinery
import sys
import time
import types

TARGETS = {"cuda": ("cuda", 90, 32), "hip": ("hip", "gfx942", 64)}


def start(backend, launches=True):
    """For a .pth file. A compiler, or any process that never imports PyTorch, stays as it is."""

    class Finder(importlib.abc.MetaPathFinder):
        def find_spec(self, name, path, target=None):
            if name != "torch" or "compiler" in sys.orig_argv:
                return None
            spec = importlib.machinery.PathFinder.find_spec(name)
            if spec is None:
                return None
            execute = spec.loader.exec_module

            def execute_and_patch(torch):
                execute(torch)
                patch_torch(torch, backend)
                patch_triton(backend, launches)

            spec.loader.exec_module = execute_and_patch
            return spec

    sys.meta_path.insert(0, Finder())


class Event:
    def __init__(self, enable_timing):
        self.seconds = None

    def record(self):
        self.seconds = time.perf_counter()

    def elapsed_time(self, end):
        return 1e3 * (end.seconds - self.seconds)


def patch_torch(torch, backend):
    def on_cpu(function):
        def call(*args, **kwargs):
            args = ["cpu" if isinstance(a, str) and a.startswith("cuda") else a for a in args]
            return function(*args, **kwargs | ({"device": "cpu"} if "device" in kwargs else {}))

        return call

    class Generator(torch.Generator):
        def __new__(cls, device="cpu"):
            return super().__new__(cls)

    torch.Generator = Generator
    for name in ("empty", "rand", "randn"):
        setattr(torch, name, on_cpu(getattr(torch, name)))
    torch.Tensor.to = on_cpu(torch.Tensor.to)
    for name in ("set_device", "synchronize", "_sleep", "empty_cache"):
        setattr(torch.cuda, name, lambda *_: None)
    torch.cuda.is_available = lambda: True
    torch.cuda.current_device = lambda: 0
    torch.cuda.Event = Event
    torch.version.hip = "6" if backend == "hip" else None
    if "sandbox" in sys.orig_argv:
        importlib.import_module("tuneyard_host.timers").FLUSH_BYTES = 64


def patch_triton(backend, launches):
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.runtime.interpreter import InterpretedFunction, _patch_lang

    def call_from_a_kernel(function, *args, **kwargs):
        # The compiler needs the language as it was.
        patches = _patch_lang(function.fn)
        try:
            return InterpretedFunction(function.fn).rewrite()(*args, **kwargs)
        finally:
            patches.restore()

    triton.JITFunction.__call__ = call_from_a_kernel

    def load_binary(name, binary, shared, device):
        assert binary.startswith(b"\x7fELF")
        assert name.encode() in binary
        return 1, 1, 32, 0, 1024

    def launcher(source, metadata):
        interpreted = InterpretedFunction(source.fn.fn)

        def launch(x, y, z, stream, function, packed, details, enter, leave, *arguments):
            if launches:
                interpreted.run(*arguments, grid=(x, y, z), warmup=False)

        return launch

    def current_target():
        if backend == "cuda":
            # As the real driver does, with a program that a confined sandbox must be able to run.
            importlib.import_module("triton.backends.nvidia.driver").libcuda_dirs()
        return GPUTarget(*TARGETS[backend])

    def benchmark(call, quantiles):
        call()
        return [1.0] * len(quantiles)

    def check_compile(cache_hit, src, metadata, **_):
        assert metadata["enable_fp_fusion"], "a variable of the worker's own has changed the code"
        # A descriptor's hook may need real tensors.
        assert cache_hit or "tensordesc" in str(src.signature), "the sandbox has compiled"

    triton.runtime.driver.set_active(
        types.SimpleNamespace(
            get_current_target=current_target,
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
            get_benchmarker=lambda: benchmark,
            launcher_cls=launcher,
            utils=types.SimpleNamespace(
                load_binary=load_binary,
                unload_module=lambda module: None,
                get_device_properties=lambda device: {"max_shared_mem": 1 << 20},
            ),
        )
    )
    if "sandbox" in sys.orig_argv:
        triton.knobs.compilation.listener = check_compile
