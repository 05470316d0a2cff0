"""Comparing rivals' results, and timing them in turns."""

from __future__ import annotations

import functools
import math
import random
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

ROUNDS = 15
SAMPLE_MICROSECONDS = 600
MOST_CALLS = 128
WARMING_CALLS = 8
WARMING_MICROSECONDS = 2000

Call = Callable[[], object]
Turn = Callable[[], float]
"""Warms a rival up, and gives the microseconds for one of its calls."""
Row = dict[str, Any]

MOST_ERROR = {torch.float32: 1e-5, torch.float16: 1e-3, torch.bfloat16: 8e-3}
"""For a 16-bit type, two roundings of the result. A model may be twice as far off as eager."""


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
