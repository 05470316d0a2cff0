"""Generated kernels against PyTorch eager and Inductor. docs/performance.md has the method."""

import argparse
import functools
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import torch
from racing import (
    Call,
    Race,
    duel,
    flops_of,
    keep_freed_memory,
    largest_error,
    print_heading,
    print_row,
    summary,
)
from torch.utils import _pytree as pytree
from workloads import LAYERS, SUITE, Workload, bytes_touched, read_workloads

import tuneyard.tc as tc

PEERS = ("eager", "inductor")
LEAST_MEAN, LEAST_RATIO, LEAST_DEFAULT_MEAN = 1.5, 1.1, 1.0
NEAR_PEAK = 0.9
WIDEST_SPREAD = 1.05
LEAST_OVER_DEFAULT = 1 / 1.02
DUEL_SECONDS = 2


class Gains(NamedTuple):
    tuned: float
    """Over the better peer, as is `default`."""
    default: float
    over_default: float
    """The winner's, in the worse of the two ways to pass outputs."""
    share_of_peak: float


def executor_of(
    workload: Workload, inputs: list[torch.Tensor], seconds: float, seed: int
) -> tc.Executor:
    """Tuned into an empty cache, or with no time the default schedule."""
    tc.SILENT = True
    options = tc.MappingOptions("default")
    if seconds:
        config = tc.TunerConfig().seconds(seconds).seed(seed)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
            tuner = tc.Tuner(workload.source, cache=cache)
            options = tuner.tune(workload.entry, tuple(inputs), "default", config)
        print(f"{workload.name}: {options}", file=sys.stderr)
    return tc.compile(workload.source, workload.entry, options, *inputs)


def generated(workload: Workload, inputs: list[torch.Tensor], seconds: float, seed: int) -> Call:
    return functools.partial(executor_of(workload, inputs, seconds, seed), *inputs)


def race(
    workload: Workload, inputs: list[torch.Tensor], calls: dict[str, Call], rounds: int
) -> Race:
    eager = functools.partial(workload.equivalent, *inputs)
    for call in calls.values():
        largest_error(call(), eager())
    return Race(calls, flops_of(eager), bytes_touched(inputs, eager()), rounds, seconds=0.04)


def gains_over_default(
    winner: tc.Executor, default: tc.Executor, inputs: list[torch.Tensor]
) -> list[float]:
    """With outputs that each call allocates, and with given ones."""
    return [
        duel(
            functools.partial(winner, *inputs, outputs=outputs),
            functools.partial(default, *inputs, outputs=outputs),
            DUEL_SECONDS,
        )
        for outputs in (None, pytree.tree_leaves(default(*inputs)))
    ]


def compare(workload: Workload, options: argparse.Namespace) -> Gains:
    inputs = workload.make_inputs()
    torch.compiler.reset()
    compiled = torch.compile(workload.equivalent, mode="max-autotune", dynamic=False)
    untuned = executor_of(workload, inputs, 0, 0)
    start = time.monotonic()
    winner = executor_of(workload, inputs, options.time, 0)
    tuning = time.monotonic() - start
    calls: dict[str, Call] = {
        "eager": functools.partial(workload.equivalent, *inputs),
        "inductor": functools.partial(compiled, *inputs),
        "default": functools.partial(untuned, *inputs),
        "tuned": functools.partial(winner, *inputs),
    }
    times = race(workload, inputs, calls, options.rounds)
    tuned, default = (min(times.gain(own, peer) for peer in PEERS) for own in ("tuned", "default"))
    medians = (f"{times.seconds(name) * 1e6:,.1f}" for name in (*PEERS, "tuned"))
    allocated, given = gains_over_default(winner, untuned, inputs)
    is_default = winner.options == untuned.options
    ratios = f"{tuned:.2f}", f"{default:.2f}", f"{allocated:.2f}, {given:.2f}" + " =" * is_default
    print_row(workload.name, *medians, *ratios, times.share_of_peak("tuned"), f"{tuning:.0f} s")
    share = max(times.gain("tuned", probe) for probe in ("arithmetic", "bandwidth"))
    return Gains(tuned, default, min(allocated, given), share)


def repeat(workload: Workload, options: argparse.Namespace) -> float:
    """The slowest winner's time over the fastest one's."""
    inputs = workload.make_inputs()
    seeds = range(options.repeat)
    calls = {str(seed): generated(workload, inputs, options.time, seed) for seed in seeds}
    times = race(workload, inputs, calls, options.rounds)
    spread = max(times.gain(min(calls, key=times.seconds), name) for name in calls)
    medians = ", ".join(f"{times.seconds(name) * 1e6:,.1f}" for name in calls)
    print_row(workload.name, medians, f"{spread:.3f}")
    return spread


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of workloads' names")
    parser.add_argument("--time", type=float, default=60, help="seconds for each search")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--repeat", type=int, help="race the winners of this many searches instead")
    parser.add_argument("--manifest", type=Path, nargs="+", default=[SUITE, LAYERS])
    options = parser.parse_args()
    workloads = [each for manifest in options.manifest for each in read_workloads(manifest)]
    workloads = [w for w in workloads if any(part in w.name for part in options.names or [""])]
    if not workloads:
        parser.error("no workload has such a name")
    os.environ.update(TUNEYARD_COORDINATOR="", TUNEYARD_REDIS="")
    keep_freed_memory()
    torch.set_grad_enabled(False)
    if options.repeat:
        print_heading("Workload", "Winners, µs", "Slowest ÷ fastest")
        return max(repeat(each, options) for each in workloads) <= WIDEST_SPREAD
    times = "Eager, µs", "Inductor, µs", "Tuned, µs"
    gains = "Gain", "Default's gain", "Over the default"
    print_heading("Workload", *times, *gains, "Share of peak", "Tuning")
    rows = [compare(each, options) for each in workloads]
    tuned, default, over_default, _ = zip(*rows, strict=True)
    print(f"\nTuned: {summary(tuned)}. Default: {summary(default)}.")
    print(f"Tuned over the default: {summary(over_default)}.")
    return (
        statistics.geometric_mean(tuned) >= LEAST_MEAN
        and statistics.geometric_mean(default) >= LEAST_DEFAULT_MEAN
        and min(over_default) >= LEAST_OVER_DEFAULT
        and all(row.tuned >= LEAST_RATIO or row.share_of_peak >= NEAR_PEAK for row in rows)
    )


if __name__ == "__main__":
    sys.exit(not main())
