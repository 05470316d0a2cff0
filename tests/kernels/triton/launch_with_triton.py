"""Launches a printed module as a user of Triton would, on the emulated driver.

usage: launch_with_triton.py ARCHITECTURE DRIVER_FOLDER MODULE FAULT SCRATCH TENSOR...

The last arguments are addresses. It prints Triton's version.
"""

import ctypes
import os
import runpy
import sys
from types import SimpleNamespace

architecture, folder, path, *addresses = sys.argv[1:]
fault, scratch, *tensors = map(int, addresses)
os.environ |= {"TRITON_LIBCUDA_PATH": folder, "TRITON_LIBHIP_PATH": f"{folder}/libamdhip64.so"}
os.environ["TRITON_CACHE_DIR"] = f"{os.path.dirname(path)}/cache"
# The real one would only be slow to import.
sys.modules["torch"] = SimpleNamespace(Tensor=type("Absent", (), {}))
# Triton's module links to functions that the emulator lacks, and that a launch does not call.
sys.setdlopenflags(os.RTLD_LAZY)

TYPES = {"i32": "int32", "bf16": "bfloat16", "fp16": "float16", "fp32": "float32", "u8": "uint8"}
TYPES |= {"fp64": "float64", "i64": "int64"}


class ElementType(str):
    @property
    def itemsize(self):
        return int("".join(filter(str.isdigit, self))) // 8


class Tensor:
    def __init__(self, address, element):
        self.address, self.dtype = address, ElementType(f"torch.{TYPES[element]}")

    def data_ptr(self):
        return self.address


def start_driver(triton):
    """Triton's own, less what it asks PyTorch."""
    if architecture.startswith("sm_"):
        from triton.backends.nvidia.driver import CudaLauncher, CudaUtils

        ctypes.CDLL(f"{folder}/libcuda.so.1").cuInit(0)
        target, utils, launcher = ("cuda", int(architecture[3:]), 32), CudaUtils(), CudaLauncher
    else:
        from triton.backends.amd.driver import HIPLauncher, HIPUtils

        target, utils, launcher = ("hip", architecture, 64), HIPUtils(), HIPLauncher
    utils.get_device_properties = lambda device: {"max_shared_mem": 227 * 1024}
    driver = SimpleNamespace(
        utils=utils,
        launcher_cls=launcher,
        get_current_target=lambda: triton.backends.compiler.GPUTarget(*target),
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
    )
    triton.runtime.driver.set_active(driver)


def main():
    import triton
    from triton.tools.tensor_descriptor import TensorDescriptor

    def argument(stated):
        place = stated["place"]
        tensor = Tensor(tensors[place] if place >= 0 else scratch - 1 - place, stated["type"])
        if "shape" not in stated:
            return tensor
        return TensorDescriptor(tensor, stated["shape"], stated["strides"], stated["block"])

    # Hashing its own files would take longer than all the rest.
    triton.runtime.cache.triton_key = str
    start_driver(triton)
    for launch in runpy.run_path(path)["LAUNCHES"]:
        arguments = [Tensor(fault, "i32"), *map(argument, launch["arguments"])]
        options = {name: launch[name] for name in ("num_warps", "num_stages")}
        launch["kernel"][(launch["blocks"],)](*arguments, **options, enable_fp_fusion=False)
    print(triton.__version__)


main()
