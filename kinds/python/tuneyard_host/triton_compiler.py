"""Compiles a Triton kernel for a GPU that need not be here. It takes no PyTorch."""

import hashlib
import sys
import types
from typing import Any

import triton
from triton._C.libtriton import native_specialize_impl
from triton.backends.compiler import BaseBackend, GPUTarget

from tuneyard_host.triton_launch import Launch, Launches, configure_triton, export_binary
from tuneyard_host.unpacking import unpack
from tuneyard_host.workload import Failure, Json, Workload


class _AbsentDriver:
    def __init__(self, hardware: dict[str, str]) -> None:
        name = hardware["architecture"]
        architecture = int(name.removeprefix("sm_")) if hardware["backend"] == "cuda" else name
        self._target = GPUTarget(hardware["backend"], architecture, int(hardware["warp"]))

    def get_current_target(self) -> Any:
        return self._target

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0


class _AbsentTensor:
    """All that Triton specialises on."""

    def __init__(self, stated: Json, region: Json) -> None:
        self.dtype = f"torch.{stated['type']}"
        self.shape = tuple(stated["shape"])
        self._address = region["misalignment"] + stated["offset"]
        self._bytes = region["bytes"]
        self.data, self.device = self, "absent"

    def zero_(self) -> "_AbsentTensor":
        return self

    def data_ptr(self) -> int:
        return int(self._address)

    def ptr_range(self) -> int:
        return int(self._bytes)


def _do_without_torch() -> None:
    """The first time that Triton 3.6 looks at an argument it imports PyTorch for its class of
    tensors, which takes as long as twenty compiles."""
    if "torch" not in sys.modules:
        stand_in = sys.modules["torch"] = types.ModuleType("torch")
        vars(stand_in)["Tensor"] = type("Tensor", (), {})
        native_specialize_impl(BaseBackend, 0, False, True, True)
        del sys.modules["torch"]


class Compiler:
    def __init__(self, workload: Workload) -> None:
        _do_without_torch()
        configure_triton(workload)
        self._hardware = workload.worker["hardware"]
        triton.runtime.driver.set_active(_AbsentDriver(self._hardware))
        regions = workload.call["regions"]
        tensors = [_AbsentTensor(each, regions[each["region"]]) for each in workload.call["arrays"]]
        self._code = unpack(workload.code, only=("kernel", "hooks"))
        self._launches = Launches(workload, unpack(workload.call, tensors))

    def compile(self, options: Json) -> Json:
        launch = self._launches.of(options)
        if launch.hook is not None:
            try:
                # It may set a descriptor's block shape.
                self._code["hooks"][launch.hook](launch.arguments)
            except Exception:
                # It needs real tensors, so the sandbox has to compile.
                return {}
        kernel = self._code["kernel"].run(grid=launch.grid, warmup=True, **launch.arguments)
        shared, most = kernel.metadata.shared, int(self._hardware["shared_bytes"])
        if shared > most:
            raise Failure("compile_error", f"it needs {shared} bytes of shared memory, of {most}")
        return export_binary(kernel) | {"fingerprint": self._fingerprint(kernel, launch)}

    def _fingerprint(self, kernel: Any, launch: Launch) -> str:
        """The same for launches that must take the same time. A hook may do anything."""
        if launch.hook is not None:
            return ""
        in_binary = {each.name for each in self._code["kernel"].params if each.is_constexpr}
        in_binary |= {"num_stages", "maxnreg"}
        passed = sorted((k, repr(v)) for k, v in launch.chosen.items() if k not in in_binary)
        shape = (launch.grid, kernel.metadata.shared, passed)
        return hashlib.sha256(kernel.kernel + repr(shape).encode()).hexdigest()
