"""Times the suite's PyTorch equivalents on a GPU, for gpu-report.

usage: time_torch.py cuda|hip ORDINAL CALLS.json TIMES.json

TIMES.json is rewritten after each measurement, so that running out of time loses only one.
"""

from __future__ import annotations

import functools
import importlib
import json
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

try:
    import torch
except ImportError as error:
    sys.exit(f"{sys.executable} has no PyTorch ({error})")

CALLS_PER_SAMPLE = 10
SAMPLES = 21
LONGEST_DELAY_CYCLES = 1 << 31


def make_input(spec: dict[str, Any]) -> Any:
    dtype = getattr(torch, spec["type"])
    tensor = torch.empty(spec["shape"], dtype=dtype, device="cuda")
    if dtype.is_floating_point:
        return tensor.uniform_(spec["low"], spec["high"])
    return tensor.random_(int(spec["low"]), int(spec["high"]))


def microseconds_per_call(enqueue: Callable[[], object]) -> float:
    """`enqueue` makes CALLS_PER_SAMPLE calls. They queue up behind a kernel that waits."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    cycles = 1 << 21
    samples: list[float] = []
    while len(samples) < SAMPLES:
        torch.cuda._sleep(cycles)
        start.record()
        enqueue()
        end.record()
        has_started = start.query()
        torch.cuda.synchronize()
        if not has_started:
            samples.append(1e3 * start.elapsed_time(end) / CALLS_PER_SAMPLE)
        elif (cycles := 2 * cycles) >= LONGEST_DELAY_CYCLES:
            raise RuntimeError("its calls wait for the device, so they cannot be queued")
    return statistics.median(samples)


def repeat(function: Callable[..., object], inputs: list[Any]) -> None:
    for _ in range(CALLS_PER_SAMPLE):
        function(*inputs)


def time_eager(function: Callable[..., object], inputs: list[Any]) -> float:
    repeat(function, inputs)
    return microseconds_per_call(functools.partial(repeat, function, inputs))


def time_compiled(function: Callable[..., object], inputs: list[Any]) -> float:
    # The graph is captured here, since mode="reduce-overhead" would copy the inputs at each call.
    torch.compiler.reset()
    compiled = torch.compile(function, dynamic=False)
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        repeat(compiled, inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        repeat(compiled, inputs)
    return microseconds_per_call(graph.replay)


def main(backend: str, ordinal: int, calls_file: Path, times_file: Path) -> None:
    if not torch.cuda.is_available() or (torch.version.hip is not None) != (backend == "hip"):
        sys.exit(f"PyTorch {torch.__version__} sees no {backend} device")
    torch.cuda.set_device(ordinal)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    sys.path.insert(0, str(Path(__file__).parent / "suite"))
    equivalents = importlib.import_module("torch_equivalents")

    calls = json.loads(calls_file.read_text())
    times: list[dict[str, float | str]] = [{} for _ in calls]
    for field, measure in (("eager_us", time_eager), ("compiled_us", time_compiled)):
        for call, row in zip(calls, times, strict=True):
            try:
                inputs = [make_input(spec) for spec in call["inputs"]]
                row[field] = measure(getattr(equivalents, call["function"]), inputs)
            except Exception as error:
                row["torch_error"] = f"{type(error).__name__} in PyTorch: {error}"[:500]
            draft = times_file.with_suffix(".draft")
            draft.write_text(json.dumps({"torch": str(torch.__version__), "times": times}))
            draft.replace(times_file)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[4]))
