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

NO_TORCH_STATUS = 3
SAMPLES = 21
SAMPLE_MICROSECONDS = 600
MOST_CALLS = 128
LONGEST_DELAY_CYCLES = 1 << 31

try:
    import torch
except ImportError as error:
    print(f"{sys.executable} has no PyTorch ({error})")
    sys.exit(NO_TORCH_STATUS)

Call = Callable[[], object]


def make_input(spec: dict[str, Any]) -> Any:
    dtype = getattr(torch, spec["type"])
    tensor = torch.empty(spec["shape"], dtype=dtype, device="cuda")
    if dtype.is_floating_point:
        return tensor.uniform_(spec["low"], spec["high"])
    return tensor.random_(int(spec["low"]), int(spec["high"]))


def microseconds_for(enqueue: Call) -> float:
    """The work queues up behind a kernel that waits, as Tuneyard's does."""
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
            samples.append(1e3 * start.elapsed_time(end))
        elif (cycles := 2 * cycles) >= LONGEST_DELAY_CYCLES:
            raise RuntimeError("its calls wait for the device, so they cannot be queued")
    return statistics.median(samples)


def microseconds_per_call(batch_of: Callable[[int], Call]) -> float:
    """A sample has as many calls as Tuneyard's would, so that the events weigh the same in both."""
    count = max(1, min(int(SAMPLE_MICROSECONDS / microseconds_for(batch_of(1))), MOST_CALLS))
    return microseconds_for(batch_of(count)) / count


def repeat(call: Call, count: int) -> None:
    for _ in range(count):
        call()


def time_eager(function: Callable[..., object], inputs: list[Any]) -> float:
    call = functools.partial(function, *inputs)
    repeat(call, 3)
    return microseconds_per_call(lambda count: functools.partial(repeat, call, count))


def time_compiled(function: Callable[..., object], inputs: list[Any]) -> float:
    torch.compiler.reset()
    call = functools.partial(torch.compile(function, dynamic=False), *inputs)
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        repeat(call, 3)
    torch.cuda.synchronize()

    # The graph is captured here, since mode="reduce-overhead" would copy the inputs at each call.
    def graph_of(count: int) -> Call:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            repeat(call, count)
        replay: Call = graph.replay
        return replay

    return microseconds_per_call(graph_of)


def main(backend: str, ordinal: int, calls_file: Path, times_file: Path) -> None:
    if not torch.cuda.is_available() or (torch.version.hip is not None) != (backend == "hip"):
        print(f"PyTorch {torch.__version__} sees no {backend} device")
        sys.exit(NO_TORCH_STATUS)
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
