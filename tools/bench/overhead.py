"""What a call and a compile call cost from Python. docs/performance.md has the method."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import torch

import tuneyard.tc as tc

ADD = "def add(float(N) A, float(N) B) -> (C) { C(i) = A(i) + B(i) }"
SUITE = (Path(__file__).resolve().parents[2] / "examples/suite/kernels.tc").read_text()
COMPILED: dict[str, tuple[str, list[tuple[int, ...]]]] = {
    "add": (ADD, [(16,), (16,)]),
    "matmul": (SUITE, [(300, 400), (400, 500)]),
    "tensordot": (SUITE, [(40, 16, 8, 13, 15), (40, 8, 20, 13, 15)]),
    "softmax": (SUITE, [(1024, 1024)]),
}
CALLS = 20_000
ROUNDS = 21
PROCESSES = 3


def time_calls() -> dict[str, float]:
    """Median seconds, taken in turns."""
    a, b, c = (torch.randn(16) for _ in range(3))
    add = tc.compile(ADD, "add", "default", a, b)
    names = {"a": a, "b": b, "c": c, "add": add, "low": add.executor, "torch": torch}
    statements = [
        "low.unchecked_run((a, b), (c,))",
        "low.run((a, b))",
        "add(a, b)",
        "torch.add(a, b)",
    ]
    rounds = [
        [timeit.timeit(each, globals=names, number=CALLS) / CALLS for each in statements]
        for _ in range(ROUNDS)
    ]
    return dict(zip(statements, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def first_compile(entry: str) -> float:
    source, shapes = COMPILED[entry]
    inputs = [torch.empty(shape) for shape in shapes]
    start = time.perf_counter()
    tc.compile(source, entry, "best", *inputs, on_cache_miss="error")
    return time.perf_counter() - start


def time_new_processes(entry: str) -> float:
    source, shapes = COMPILED[entry]
    inputs = [torch.empty(shape) for shape in shapes]
    tc.compile(source, entry, "best", *inputs, on_cache_miss="tune", level=1)
    command = [sys.executable, __file__, entry]
    return statistics.median(float(subprocess.check_output(command)) for _ in range(PROCESSES))


def main() -> int:
    tc.SILENT = True
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TUNEYARD_CACHE=cache, TUNEYARD_COORDINATOR="", TUNEYARD_REDIS="")
        calls = time_calls()
        print("| Call | Microseconds |\n|---|---|")
        for statement, seconds in calls.items():
            print(f"| `{statement}` | {seconds * 1e6:.2f} |")
        print("\n| A new process's first compile call | Milliseconds |\n|---|---|", flush=True)
        compiles = {}
        for entry in COMPILED:
            compiles[entry] = time_new_processes(entry)
            print(f"| {entry} | {compiles[entry] * 1e3:.1f} |", flush=True)
    unchecked, _, allocating, usual = calls.values()
    return int(unchecked >= 2e-6 or allocating > 2 * usual or max(compiles.values()) >= 10e-3)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(first_compile(sys.argv[1]))
    else:
        sys.exit(main())
