"""The suite's kernels against an earlier release's. docs/performance.md has the method."""

import argparse
import ctypes
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from racing import Call, Race, largest_error, load_c, print_heading, print_row, summary
from torch.utils import _pytree as pytree
from workloads import LAYERS, SUITE, Workload, bytes_touched, read_workloads

LEAST_GAIN = 0.97
OWN_PROGRAM = Path(__file__).resolve().parents[2] / "build/bin/tuneyard"


def build(program: Path, workload: Workload, seconds: float, folder: Path) -> tuple[bytes, Path]:
    """The source and the library of the winner, or with no time of the default schedule."""
    folder.mkdir()
    (folder / "kernels.tc").write_text(workload.source)
    words = [str(folder / "kernels.tc"), "--entry", workload.entry]
    words += [f"--size={name}={size}" for name, size in workload.sizes.items()]
    words += [f"--values={name}={values}" for name, values in workload.values.items()]
    variables = {"TUNEYARD_CACHE": str(folder), "TUNEYARD_COORDINATOR": "", "TUNEYARD_REDIS": ""}

    def run(command: str, *more: str) -> bytes:
        line = [str(program), command, *words, *more]
        return subprocess.check_output(line, env=os.environ | variables, stderr=subprocess.DEVNULL)

    if seconds:
        run("tune", "--device=cpu", f"--time={seconds}")
    options = f"--options={'best' if seconds else 'default'}"
    (folder / "kernel.so").write_bytes(run("emit", options, "--format=binary"))
    return run("emit", options), folder / "kernel.so"


def bind(library: Path, tensors: list[torch.Tensor]) -> Call:
    module = ctypes.CDLL(str(library))
    size = ctypes.c_long.in_dll(module, "tuneyard_scratch_bytes").value
    scratch = torch.empty(size, dtype=torch.uint8)
    pointers = (ctypes.c_void_p * len(tensors))(*(each.data_ptr() for each in tensors))
    parallel_for = load_c("open_mp_pool.c").parallel_for
    kernel = module.tuneyard_kernel
    return lambda: kernel(pointers, ctypes.c_void_p(scratch.data_ptr()), parallel_for, None)


def compare(workload: Workload, options: argparse.Namespace, folder: Path) -> float:
    programs = {"earlier": options.program, "ours": OWN_PROGRAM}
    built = {n: build(p, workload, options.time, folder / n) for n, p in programs.items()}
    if built["earlier"][0] == built["ours"][0]:
        print_row(workload.name, "", "", "the same code")
        return 1.0
    inputs = workload.make_inputs()
    expected = pytree.tree_leaves(workload.equivalent(*inputs))
    outputs = [torch.empty(each.shape) for each in expected]
    calls = {name: bind(library, inputs + outputs) for name, (_, library) in built.items()}
    for call in calls.values():
        for output in outputs:
            output.fill_(torch.nan)
        call()
        largest_error(outputs, expected)
    times = Race(calls, 1, bytes_touched(inputs, outputs), options.rounds, seconds=0.04)
    gain = times.gain("ours", "earlier")
    print_row(workload.name, *(f"{times.seconds(n) * 1e6:,.1f}" for n in calls), f"{gain:.2f}")
    return gain


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the earlier release's tuneyard")
    parser.add_argument("names", nargs="*", help="parts of workloads' names")
    parser.add_argument("--time", type=float, default=0, help="seconds for each search")
    parser.add_argument("--rounds", type=int, default=31)
    options = parser.parse_args()
    print_heading("Workload", "Earlier, µs", "Ours, µs", "Gain")
    gains = []
    for workload in read_workloads(SUITE) + read_workloads(LAYERS):
        if any(part in workload.name for part in options.names or [""]):
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                gains.append(compare(workload, options, Path(folder)))
    print(f"\n{summary(gains)}")
    return min(gains) >= LEAST_GAIN


if __name__ == "__main__":
    sys.exit(not main())
