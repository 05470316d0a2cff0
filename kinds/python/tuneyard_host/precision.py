"""The settings under which PyTorch multiplies float32 as TF32 on a GPU."""

import importlib
import json
import re

from tuneyard_host.workload import Workload

_CONVOLUTION = re.compile(r"\b(conv(_?transpose)?[123]d|aten\.convolution)\b", re.IGNORECASE)


def adopt_precision(workload: Workload) -> None:
    """That of the process which made the workload."""
    torch = importlib.import_module("torch")
    torch.set_float32_matmul_precision(workload.call["matmul_precision"])
    torch.backends.cudnn.allow_tf32 = _convolves_in_tf32(workload)


def may_use_tf32(workload: Workload) -> bool:
    """It is the default for convolutions, so it counts only for a workload that names one."""
    return workload.call["matmul_precision"] != "highest" or (
        _convolves_in_tf32(workload)
        and "torch" in workload.worker["needs"]
        and _CONVOLUTION.search(json.dumps([workload.code, workload.call])) is not None
    )


def _convolves_in_tf32(workload: Workload) -> bool:
    """A kernel of Triton's or Helion's never calls cuDNN, and its reference should be exact."""
    may_call = workload.description["runner"] in ("function", "inductor")
    return may_call and workload.call.get("convolution_precision") != "highest"
