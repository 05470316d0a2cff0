"""Races Tuneyard against `triton.autotune` on one kernel and one list of configurations."""

from __future__ import annotations

import functools
import importlib
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
import triton
import triton.testing
from rivalry import Call, Row, errors_of, race, widened

import tuneyard.triton

EMULATED_CONFIGS = 3


def first_launch(tuner: Callable[..., Any], case: Any) -> tuple[Any, float]:
    """The tuned kernel, and the seconds until its first result, from an empty cache."""
    kernel = tuner(case.configs, case.key)(triton.jit(case.kernel.fn))
    with tempfile.TemporaryDirectory() as cache, triton.knobs.cache.scope():
        triton.knobs.cache.dir = cache
        start = time.perf_counter()
        case.launch(kernel, *case.inputs)
        torch.cuda.synchronize()
        return kernel, time.perf_counter() - start


def microseconds(call: Call) -> float:
    """As `triton.autotune` times a configuration."""
    return 1e3 * float(triton.testing.do_bench(call, return_mode="median"))


def race_tuners(name: str, is_emulated: bool) -> Iterator[Row]:
    case = getattr(importlib.import_module("triton_cases"), name)(small=is_emulated)
    if is_emulated:
        del case.configs[EMULATED_CONFIGS:]
    # What Triton does once for a process would count against whichever came first.
    first_launch(lambda configs, key: triton.autotune(configs[:1], key), case)
    ours, our_seconds = first_launch(
        functools.partial(tuneyard.triton.autotune, on_cache_miss="tune"), case
    )
    winner = tuneyard.triton.last_winner(ours)
    if winner is None or winner.origin != "tuned":
        raise RuntimeError("Tuneyard has not tuned it; its --cache must be empty")
    yield {"configs": len(case.configs), "trials": winner.trials, "tuned": str(ours.best_config)}
    if winner.faults:
        yield {"error": "; ".join(map(str, winner.faults))}
    yield errors_of(
        case.launch(ours, *case.inputs),
        case.eager(*case.inputs),
        case.eager(*map(widened, case.inputs)),
    )
    theirs, their_seconds = first_launch(triton.autotune, case)
    yield {"triton": str(theirs.best_config)}
    if is_emulated:
        return
    yield {"tuned_seconds": our_seconds, "triton_seconds": their_seconds}
    calls = {
        rival: functools.partial(case.launch, kernel, *case.inputs)
        for rival, kernel in (("tuned", ours), ("triton", theirs))
    }
    yield race({rival: functools.partial(microseconds, call) for rival, call in calls.items()})
