"""Holds tuned kernels and models to PyTorch's results, and races them, for gpu-report.

usage: race_torch.py QUESTION.json ANSWER.json

ANSWER.json is rewritten after each finding, so that a failure or running out of time loses
only the rest.
"""

from __future__ import annotations

import copy
import functools
import importlib
import json
import math
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

NO_TORCH_STATUS = 3
ROUNDS = 15
SAMPLE_MICROSECONDS = 600
MOST_CALLS = 128
WARMING_CALLS = 8
WARMING_MICROSECONDS = 2000
SHARE = Path(__file__).resolve().parent
sys.path[:0] = [str(SHARE / "suite"), str(SHARE.parent / "python")]

try:
    import torch
except ImportError as error:
    print(f"{sys.executable} has no PyTorch ({error})")
    sys.exit(NO_TORCH_STATUS)

Call = Callable[[], object]
Turn = Callable[[], float]
"""Warms a rival up, and gives the microseconds for one of its calls."""
Row = dict[str, Any]

MOST_ERROR = {torch.float32: 1e-5, torch.float16: 1e-3, torch.bfloat16: 8e-3}
"""For a 16-bit type, two roundings of the result. A model may be twice as far off as eager."""


def make_input(spec: dict[str, Any]) -> torch.Tensor:
    dtype = getattr(torch, spec["type"])
    tensor = torch.empty(spec["shape"], dtype=dtype, device="cuda")
    if dtype.is_floating_point:
        return tensor.uniform_(spec["low"], spec["high"])
    return tensor.random_(int(spec["low"]), int(spec["high"]))


def widened(tensor: torch.Tensor) -> torch.Tensor:
    if not tensor.is_floating_point():
        return tensor
    return tensor.double() if tensor.dtype == torch.float32 else tensor.float()


def errors_of(ours: Any, eager: Any, exact: Any) -> Row:
    def flat(result: Any) -> torch.Tensor:
        parts = result if isinstance(result, tuple) else (result,)
        return torch.cat([each.flatten() for each in parts])

    wanted = flat(exact)
    tuned, usual = (float((flat(each) - wanted).norm() / wanted.norm()) for each in (ours, eager))
    if not math.isfinite(usual):
        raise RuntimeError("eager's result is not finite")
    if not tuned <= max(MOST_ERROR[flat(eager).dtype], 2 * usual):
        return {"error": f"its result is off by {tuned:.1e}, and eager's by {usual:.1e}"}
    return {"tuned_error": tuned, "eager_error": usual}


def microseconds_on_device(replay: Call) -> float:
    """The work queues up behind a kernel that waits, as a worker's does."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for doublings in range(18, 31):
        torch.cuda._sleep(1 << doublings)
        start.record()
        replay()
        end.record()
        has_started = start.query()
        torch.cuda.synchronize()
        if not has_started:
            return float(1e3 * start.elapsed_time(end))
    raise RuntimeError("its calls wait for the device, so they cannot be queued")


@functools.cache
def side_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


def turn_in_a_graph(call: Call) -> Turn:
    """A sample has as many calls as a worker's, so that the events weigh the same in both."""
    torch.cuda.synchronize()
    with torch.cuda.stream(side_stream()):
        call()
    torch.cuda.synchronize()

    def graph_of(count: int) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side_stream()):
            for _ in range(count):
                call()
        graph.replay()
        return graph

    single = graph_of(1)
    once = microseconds_on_device(single.replay)
    count = max(1, min(int(SAMPLE_MICROSECONDS / once), MOST_CALLS))
    graph = graph_of(count) if count > 1 else single
    warming = max(1, int(min(WARMING_CALLS, WARMING_MICROSECONDS / once) / count))

    # A graph's memory may be lost with another's that shares its stream, so both stay.
    def turn(_single: object = single) -> float:
        for _ in range(warming):
            graph.replay()
        return microseconds_on_device(graph.replay) / count

    return turn


def turn_by_the_clock(call: Call) -> Turn:
    def timed() -> float:
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        return 1e6 * (time.perf_counter() - start)

    def turn() -> float:
        return statistics.median([timed() for _ in range(WARMING_CALLS + 5)][WARMING_CALLS:])

    return turn


def race(turns: dict[str, Turn]) -> Row:
    samples: dict[str, list[float]] = {name: [] for name in turns}
    for _ in range(ROUNDS):
        for name in random.sample(list(turns), len(turns)):
            samples[name].append(turns[name]())
    return {f"{name}_us": statistics.median(each) for name, each in samples.items()}


def race_kernel(call: dict[str, Any]) -> Iterator[Row]:
    import tuneyard.tc as tc

    function = getattr(importlib.import_module("torch_equivalents"), call["function"])
    inputs = [make_input(spec) for spec in call["inputs"]]
    tuned = tc.compile(call["source"], call["function"], "best", *inputs, on_cache_miss="error")
    yield errors_of(tuned(*inputs), function(*inputs), function(*map(widened, inputs)))

    def race_with(**others: Any) -> Row:
        rivals = {"tuned": tuned, "eager": function, **others}
        calls = {name: functools.partial(each, *inputs) for name, each in rivals.items()}
        return race({name: turn_in_a_graph(each) for name, each in calls.items()})

    yield race_with()
    mode = "max-autotune-no-cudagraphs" if call["max_autotune"] else None
    compiled = torch.compile(function, dynamic=False, mode=mode)
    compiled(*inputs)
    yield race_with(compiled=compiled)


def race_model(name: str, question: dict[str, Any]) -> Iterator[Row]:
    import tuneyard as tt

    # PyTorch cannot use an emulated GPU, but a plan can take the host's tensors there.
    is_emulated = question["emulated"]
    make = getattr(importlib.import_module("large_models"), name)
    model, x = make(torch.device("cpu" if is_emulated else "cuda"), small=is_emulated)
    config = tt.CompileConfig(time_budget=question["model_seconds"], allow_cpu=not is_emulated)
    start = time.perf_counter()
    tuned = tt.compile(model, (x,), config)
    report = tuned.report()
    plan = (
        f"{report['plan']}; {report['source']}; {report['lowered']} of {report['operators']} "
        f"operators in generated kernels; compiled in {time.perf_counter() - start:.0f} s"
    )
    yield {"trials": report["trials"], "plan": plan}
    yield errors_of(tuned(x), model(x), copy.deepcopy(model).float()(widened(x)))
    if is_emulated:
        return

    def race_with(**others: Any) -> Row:
        rivals = {"tuned": tuned, "eager": model, **others}
        return race({key: turn_by_the_clock(functools.partial(f, x)) for key, f in rivals.items()})

    yield {"explanation": tuned.explain(), **race_with()}
    compiled = torch.compile(model, dynamic=False, mode="max-autotune")
    for _ in range(3):
        compiled(x)
    yield race_with(compiled=compiled)


def main(question_file: Path, answer_file: Path) -> None:
    question = json.loads(question_file.read_text())
    backend, calls = question["backend"], question["calls"]
    if torch.cuda.is_available() and (torch.version.hip is not None) == (backend == "hip"):
        torch.cuda.set_device(question["ordinal"])
    elif not (question["emulated"] and all("model" in call for call in calls)):
        print(f"PyTorch {torch.__version__} sees no {backend} device")
        sys.exit(NO_TORCH_STATUS)
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False

    rows: list[Row] = []

    def save() -> None:
        draft = answer_file.with_suffix(".draft")
        draft.write_text(json.dumps({"torch": str(torch.__version__), "rows": rows}))
        draft.replace(answer_file)

    for call in calls:
        rows.append({"torch_error": "the race ended early"})
        torch.compiler.reset()
        findings = race_model(call["model"], question) if "model" in call else race_kernel(call)
        try:
            for found in findings:
                rows[-1] |= found
                save()
            del rows[-1]["torch_error"]
        except Exception as error:
            rows[-1]["torch_error"] = f"{type(error).__name__} in the race: {error}"[:2000]
        save()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
