"""Generated kernels against PyTorch eager and Inductor. docs/performance.md has the method."""

import argparse
import functools
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import torch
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
from workloads import LAYERS, SUITE, Workload, bytes_touched, read_workloads

import tuneyard.tc as tc

PEERS = ("eager", "inductor")
LEAST_MEAN, LEAST_RATIO, LEAST_DEFAULT_MEAN = 1.5, 1.1, 1.0
NEAR_PEAK = 0.9
WIDEST_SPREAD = 1.05


def generated(workload: Workload, inputs: list[torch.Tensor], seconds: float, seed: int) -> Call:
    """Tuned into an empty cache, or with no time the default schedule."""
    tc.SILENT = True
    options = tc.MappingOptions("default")
    if seconds:
        config = tc.TunerConfig().seconds(seconds).seed(seed)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
            tuner = tc.Tuner(workload.source, cache=cache)
            options = tuner.tune(workload.entry, tuple(inputs), "default", config)
        print(f"{workload.name}: {options}", file=sys.stderr)
    return functools.partial(tc.compile(workload.source, workload.entry, options, *inputs), *inputs)


def race(
    workload: Workload, inputs: list[torch.Tensor], calls: dict[str, Call], rounds: int
) -> Race:
    eager = functools.partial(workload.equivalent, *inputs)
    for call in calls.values():
        largest_error(call(), eager())
    return Race(calls, flops_of(eager), bytes_touched(inputs, eager()), rounds, seconds=0.04)


def compare(workload: Workload, options: argparse.Namespace) -> tuple[float, float, bool]:
    """The gains over the better peer, tuned and by default, and whether the first is enough."""
    inputs = workload.make_inputs()
    torch.compiler.reset()
    compiled = torch.compile(workload.equivalent, mode="max-autotune", dynamic=False)
    calls: dict[str, Call] = {
        "eager": functools.partial(workload.equivalent, *inputs),
        "inductor": functools.partial(compiled, *inputs),
        "default": generated(workload, inputs, 0, 0),
    }
    start = time.monotonic()
    calls["tuned"] = generated(workload, inputs, options.time, 0)
    tuning = time.monotonic() - start
    times = race(workload, inputs, calls, options.rounds)
    tuned, default = (min(times.gain(own, peer) for peer in PEERS) for own in ("tuned", "default"))
    medians = (f"{times.seconds(name) * 1e6:,.1f}" for name in (*PEERS, "tuned"))
    ratios = f"{tuned:.2f}", f"{default:.2f}"
    print_row(workload.name, *medians, *ratios, times.share_of_peak("tuned"), f"{tuning:.0f} s")
    share = max(times.gain("tuned", probe) for probe in ("arithmetic", "bandwidth"))
    return tuned, default, tuned >= LEAST_RATIO or share >= NEAR_PEAK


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
    print_heading("Workload", *times, "Gain", "Default's gain", "Share of peak", "Tuning")
    tuned, default, suffice = zip(*(compare(each, options) for each in workloads), strict=True)
    print(f"\nTuned: {summary(tuned)}. Default: {summary(default)}.")
    mean = statistics.geometric_mean
    return mean(tuned) >= LEAST_MEAN and all(suffice) and mean(default) >= LEAST_DEFAULT_MEAN


if __name__ == "__main__":
    sys.exit(not main())
