"""Compiles a Triton kernel for a GPU that need not be here. It takes no PyTorch."""

import contextlib
import hashlib
import os
from typing import Any

import triton
from triton.backends.compiler import GPUTarget

from tuneyard_host.triton_launch import Launches, export_binary, use_own_cache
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

    def data_ptr(self) -> int:
        return int(self._address)

    def ptr_range(self) -> int:
        return int(self._bytes)


class Compiler:
    def __init__(self, workload: Workload) -> None:
        os.environ.update(workload.call["environment"])
        use_own_cache()
        self._hardware = workload.worker["hardware"]
        triton.runtime.driver.set_active(_AbsentDriver(self._hardware))
        regions = workload.call["regions"]
        tensors = [_AbsentTensor(each, regions[each["region"]]) for each in workload.call["arrays"]]
        self._code = unpack(workload.code, only=("kernel", "hooks"))
        self._launches = Launches(workload, unpack(workload.call, tensors))

    def compile(self, options: Json) -> Json:
        launch = self._launches.of(options)
        if launch.hook is not None:
            # It may set a descriptor's block shape. What it does to tensors changes no code.
            with contextlib.suppress(AttributeError, TypeError):
                self._code["hooks"][launch.hook](launch.arguments)
        kernel = self._code["kernel"].run(grid=launch.grid, warmup=True, **launch.arguments)
        shared, most = kernel.metadata.shared, int(self._hardware["shared_bytes"])
        if shared > most:
            raise Failure("compile_error", f"it needs {shared} bytes of shared memory, of {most}")
        shape = (
            launch.grid,
            launch.hook,
            shared,
            kernel.metadata.num_warps,
            kernel.metadata.num_ctas,
        )
        fingerprint = hashlib.sha256(kernel.kernel + repr(shape).encode()).hexdigest()
        return export_binary(kernel) | {"fingerprint": fingerprint}
