"""A model as other runtimes run it, each in float32 and with PyTorch's number of threads."""

import contextlib
import functools
import sys
import tempfile
from typing import Any

import torch
import torch._inductor.config
from racing import Call
from torch import nn
from torch.utils import _pytree as pytree


def by_inductor(model: nn.Module, inputs: dict[str, Any], is_frozen: bool) -> Call:
    torch.compiler.reset()
    torch._inductor.config.freezing = is_frozen
    return functools.partial(torch.compile(model, dynamic=False), **inputs)


def by_way_of_onnx(model: nn.Module, inputs: dict[str, Any]) -> dict[str, Call]:
    """Their weights are constants."""

    class Plain(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *given: torch.Tensor) -> Any:
            arguments = inputs | dict(zip(tensors, given, strict=True))
            return tuple(pytree.tree_leaves(self.model(**arguments)))

    tensors = {name: each for name, each in inputs.items() if isinstance(each, torch.Tensor)}
    arrays = {name: each.numpy() for name, each in tensors.items()}
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        file, examples = f"{folder}/model.onnx", tuple(tensors.values())
        torch.onnx.export(
            Plain().eval(), examples, file, input_names=[*tensors], external_data=False
        )
        return {
            "ONNX Runtime": _by_onnx_runtime(file, arrays),
            "OpenVINO": _by_openvino(file, arrays),
        }


def _by_onnx_runtime(file: str, arrays: dict[str, Any]) -> Call:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = torch.get_num_threads()
    # Its threads would else spin through the others' turns.
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    return functools.partial(onnxruntime.InferenceSession(file, settings).run, None, arrays)


def _by_openvino(file: str, arrays: dict[str, Any]) -> Call:
    # Else it reports its use to its makers.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "INFERENCE_PRECISION_HINT": "f32",
        # It would leave the calling thread pinned for the others.
        "ENABLE_CPU_PINNING": False,
    }
    request = openvino.Core().compile_model(file, "CPU", settings).create_infer_request()
    return lambda: request.infer(arrays, share_inputs=True, share_outputs=True).to_tuple()
