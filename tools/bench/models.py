"""Models against eager, Inductor, ONNX Runtime and OpenVINO. See docs/performance.md."""

import argparse
import functools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from compiling import time_compiling
from decoding import race_decoding, race_int8
from lengths import race_lengths
from published import MODELS, load
from racing import (
    Call,
    Race,
    flops_of,
    keep_freed_memory,
    largest_error,
    print_heading,
    print_row,
    summary,
)
from runtimes import by_inductor, by_way_of_onnx
from streaming import race_streaming
from training import race_training

import tuneyard as tt
from tuneyard.models._guarded import GuardedPlan

PEERS = ("eager", "Inductor", "ONNX Runtime", "OpenVINO")
LEAST_OVER_BEST = 1.15
"""With frozen weights, which two of the peers always have."""
LEAST_OVER_EAGER, LEAST_OVER_INDUCTOR = 1.2, 1.05
MOST_GUARDS_SHARE = 0.02
WEIGHTS = {"default": False, "frozen": True}


class Measured(NamedTuple):
    gains: list[float]
    """Over each of PEERS, and then over the best."""
    guards_share: float
    row: list[str]
    """About the plan."""


OTHERS: dict[str, Callable[[tt.CompileConfig, int], bool]] = {
    "lengths": race_lengths,
    "decoding": race_decoding,
    "int8": race_int8,
    "streaming": lambda _, rounds: race_streaming(rounds=rounds),
    "training": race_training,
    "compiling": time_compiling,
}


def time_guards(compiled: tt.CompiledModel, inputs: dict[str, Any]) -> tuple[float, float]:
    """Their seconds, and their share of a call. They are timed between calls, which leave the
    processor's caches as cold as the guards of a real call find them."""
    (variant,) = compiled._plans.values()
    assert isinstance(variant, GuardedPlan)
    guards: list[float] = []
    calls: list[float] = []
    while len(calls) < 20 or sum(calls) < 1:
        start = time.perf_counter()
        compiled(**inputs)
        middle = time.perf_counter()
        is_current = variant.is_current()
        guards.append(time.perf_counter() - middle)
        calls.append(middle - start)
        assert is_current, "the guards have failed"
    return statistics.median(guards), statistics.median(guards) / statistics.median(calls)


def config_for(weights: str, options: argparse.Namespace, cache: str) -> tt.CompileConfig:
    return tt.CompileConfig(
        optimization_level=options.level,
        allow_gpu=False,
        cache=cache,
        freeze_weights=WEIGHTS[weights],
    )


def measure(name: str, config: tt.CompileConfig, options: argparse.Namespace) -> Measured:
    """Prints the times."""
    model, inputs = load(name)
    start = time.perf_counter()
    compiled = tt.compile(model, inputs, config)
    compile_seconds = time.perf_counter() - start
    eager = functools.partial(model, **inputs)
    calls: dict[str, Call] = {
        "eager": eager,
        "Inductor": by_inductor(model, inputs, config.freeze_weights),
        **by_way_of_onnx(model, inputs),
        "compiled": functools.partial(compiled, **inputs),
    }
    errors = {contender: largest_error(call(), eager()) for contender, call in calls.items()}
    size = sum(each.nbytes for each in model.parameters())
    times = Race(calls, flops_of(eager), size, options.rounds, seconds=0.15)
    gains = [times.gain("compiled", peer) for peer in PEERS]
    gains.append(min(gains))
    medians = (f"{times.seconds(each) * 1e3:.2f}" for each in calls)
    print_row(
        name, *medians, f"{gains[0]:.2f}", f"{gains[-1]:.2f}", times.share_of_peak("compiled")
    )
    guards_seconds, guards_share = time_guards(compiled, inputs)
    report = compiled.report()
    assert report["runs"] > 0, "the plan has not run"
    if options.explain:
        print(compiled.explain(), file=sys.stderr)

    # After the timing, so that the compile above finds none of these kernels built.
    config.optimization_level, config.executors = 0, ["generated"]
    generated = tt.compile(model, inputs, config)
    error = max(errors["compiled"], largest_error(generated(**inputs), eager()))
    lowered, operators = (generated.report()[key] for key in ("lowered", "operators"))
    simulated = report["simulated_seconds"] / times.seconds("compiled") - 1
    plan = [
        f"{compile_seconds:.0f} s",
        f"{lowered} of {operators}",
        f"{simulated:+.0%}",
        f"{error:.0e}",
        f"{guards_seconds * 1e6:.0f} µs, {guards_share:.2%}",
    ]
    return Measured(gains, guards_share, [name, *plan])


def race_all(names: list[str], weights: str, options: argparse.Namespace) -> bool:
    times = "Eager, ms", *PEERS[1:], "Compiled"
    print_heading("Model", *times, "Gain over eager", "Over the best", "Share of peak")
    results = []
    for name in names:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
            config = config_for(weights, options, options.cache or empty)
            results.append(measure(name, config, options))
    print()
    columns = "Compile", "Operators lowered", "Simulated against measured", "Error", "Guards"
    print_heading("Model", *columns)
    for result in results:
        print_row(*result.row)
    print()
    by_peer = zip(*(each.gains for each in results), strict=True)
    gains = dict(zip([*PEERS, "the best"], by_peer, strict=True))
    for peer, each in gains.items():
        print(f"Over {peer}: {summary(each)}.")
    eager, inductor, *_, best = map(statistics.geometric_mean, gains.values())
    is_ahead = best >= LEAST_OVER_BEST and min(gains["the best"]) >= 1
    return (
        eager >= LEAST_OVER_EAGER
        and inductor >= LEAST_OVER_INDUCTOR
        and min(gains["eager"]) >= 1
        and (is_ahead or not WEIGHTS[weights])
        and max(each.guards_share for each in results) < MOST_GUARDS_SHARE
    )


def time_all_guards(names: list[str], weights: str, options: argparse.Namespace) -> bool:
    print_heading("Model", "Call, ms", "Guards, µs", "Share")
    shares = []
    for name in names:
        model, inputs = load(name)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
            compiled = tt.compile(
                model, inputs, config_for(weights, options, options.cache or empty)
            )
            seconds, share = time_guards(compiled, inputs)
        print_row(name, f"{seconds / share * 1e3:.2f}", f"{seconds * 1e6:.1f}", f"{share:.2%}")
        shares.append(share)
    return max(shares) < MOST_GUARDS_SHARE


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"parts of names among {', '.join([*MODELS, *OTHERS])}"
    )
    parser.add_argument("--level", type=int, default=3, choices=range(6))
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--cache", help="a cache to use and keep, in place of an empty one")
    parser.add_argument("--explain", action="store_true", help="show each plan on stderr")
    parser.add_argument("--weights", choices=WEIGHTS, help="one kind, in place of both")
    parser.add_argument("--guards", action="store_true", help="time only them, and race no peer")
    options = parser.parse_args()
    for part in options.names:
        if not any(part in name for name in [*MODELS, *OTHERS]):
            parser.error(f"no model has '{part}' in its name")
    names, others = (
        [name for name in table if any(part in name for part in options.names or [""])]
        for table in (MODELS, OTHERS)
    )
    os.environ.update(TUNEYARD_COORDINATOR="", TUNEYARD_REDIS="")
    keep_freed_memory()
    run, passes = time_all_guards if options.guards else race_all, []
    for weights in ([options.weights] if options.weights else WEIGHTS) if names else ():
        print(f"With {weights} weights:\n")
        with torch.no_grad():
            passes.append(run(names, weights, options))
        print()
    for name in () if options.guards else others:
        weights = options.weights or "frozen"
        print(f"{name.capitalize()}:\n")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty, torch.no_grad():
            config = config_for(weights, options, options.cache or empty)
            config.on_cache_miss = "tune"
            passes.append(OTHERS[name](config, options.rounds))
        print()
    return all(passes)


if __name__ == "__main__":
    sys.exit(not main())
