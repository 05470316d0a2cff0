"""The user's program of triton_tuning.py."""

import json
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import triton
import triton.language as tl

import tuneyard.triton

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples/suite"))

from triton_cases import triton_matmul

CALLS = 2000
ROUNDS = 21


def our_tuner(output: str) -> Callable[..., Any]:
    """The pretended GPU writes no output, and a launch that must write one would get no winner."""
    return partial(tuneyard.triton.autotune, unchecked=[output])


@triton.constexpr_function
def sleep_while_compiling(seconds: float) -> None:
    # Triton refuses a global that is not its own.
    from time import sleep

    sleep(seconds)


@triton.jit
def fill(out: tl.tensor, PADDING: tl.constexpr, NUMBER: tl.constexpr) -> None:
    sleep_while_compiling(PADDING)
    tl.store(out, NUMBER)


def time_launches() -> dict[str, float]:
    """Medians, taken in turns."""
    case = triton_matmul(small=True)
    configs = case.configs[:2]
    a, b = case.inputs
    arguments = (a, b, torch.empty_like(a), len(a))
    tuners = {
        "triton.autotune": triton.autotune,
        "tuneyard.triton.autotune": our_tuner("c"),
    }
    calls: dict[str, Callable[[], object]] = {
        name: partial(tuner(configs, case.key)(case.kernel)[(1, 1)], *arguments)
        for name, tuner in tuners.items()
    }
    calls["no autotuner"] = partial(case.kernel[(1, 1)], *arguments, **configs[0].all_kwargs())
    for call in calls.values():
        call()
    rounds = [
        [1e6 * timeit.timeit(call, number=CALLS) / CALLS for call in calls.values()]
        for _ in range(ROUNDS)
    ]
    return dict(zip(calls, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def time_tuning(padding: float) -> float:
    """Until the winner is known. Compiling that in this process is left out."""
    case = triton_matmul(small=True)
    if padding:
        kernel = our_tuner("out")({"NUMBER": range(len(case.configs))}, [])(fill)
        launch = partial(kernel[(1,)], torch.zeros(1), padding)
    else:
        kernel = our_tuner("c")(case.configs, case.key)(case.kernel)
        launch = partial(case.launch, kernel, *case.inputs)
    ends = []
    kernel.fn.add_pre_run_hook(lambda *_, **__: ends.append(time.perf_counter()))
    start = time.perf_counter()
    launch()
    winner = tuneyard.triton.last_winner(kernel)
    if winner is None or winner.trials != len(case.configs):
        raise RuntimeError(f"not every configuration was tried: {winner}")
    return ends[0] - start


if __name__ == "__main__":
    if sys.argv[1] == "launch":
        print("facts:", json.dumps({"microseconds": time_launches()}))
    else:
        print("facts:", json.dumps({"seconds": time_tuning(float(sys.argv[2]))}))
