"""Generated kernels against TVM's MetaSchedule and Halide's autoscheduler. docs/performance.md has
the method."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import halide as hl
import psutil
import torch
import tvm
import tvm.s_tir.tensor_intrin  # It takes half a minute, which is no part of a search.
from racing import Call, keep_freed_memory, print_heading, print_row
from suite import generated, race
from tvm import te, topi
from tvm.s_tir import meta_schedule
from workloads import SUITE, read_workloads

import tuneyard.tc as tc

TRIALS_IN_A_BATCH = 16
Sizes = list[torch.Size]


def tvm_matmul(a: Any, b: Any) -> Any:
    """TOPI's takes `b` for a weight, which may be laid out beforehand."""
    k = te.reduce_axis((0, a.shape[1]))
    return te.compute((a.shape[0], b.shape[1]), lambda m, n: te.sum(a[m, k] * b[k, n], axis=k))


def halide_input(tensor: torch.Tensor) -> Any:
    """With its sizes and strides fixed."""
    image = hl.ImageParam(hl.Float(32), tensor.ndim)
    for axis in range(tensor.ndim):
        extent, stride = tensor.size(-1 - axis), tensor.stride(-1 - axis)
        image.dim(axis).set_bounds(0, extent).set_estimate(0, extent).set_stride(stride)
    return image


def halide_matmul(sizes: Sizes, a: Any, b: Any) -> Any:
    m, n, k, c = hl.Var(), hl.Var(), hl.RDom([(0, sizes[0][-1])]), hl.Func()
    c[n, m] = 0.0
    c[n, m] += a[k.x, m] * b[n, k.x]
    result = hl.Func()
    result[n, m] = c[n, m]
    return result


def halide_conv(sizes: Sizes, x: Any, weight: Any) -> Any:
    w, h, f, n = (hl.Var() for _ in range(4))
    padded, total, result = hl.BoundaryConditions.constant_exterior(x, 0.0), hl.Func(), hl.Func()
    r = hl.RDom([(0, extent) for extent in reversed(sizes[1][1:])])
    total[w, h, f, n] = 0.0
    total[w, h, f, n] += padded[w + r.x - 1, h + r.y - 1, r.z, n] * weight[r.x, r.y, r.z, f]
    result[w, h, f, n] = hl.max(total[w, h, f, n], 0.0)
    return result


def halide_softmax(sizes: Sizes, x: Any) -> Any:
    d, n, r = hl.Var(), hl.Var(), hl.RDom([(0, sizes[0][-1])])
    top, weight, total, result = (hl.Func() for _ in range(4))
    top[n] = hl.Float(32).min()
    top[n] = hl.max(top[n], x[r.x, n])
    weight[d, n] = hl.exp(x[d, n] - top[n])
    total[n] = 0.0
    total[n] += weight[r.x, n]
    result[d, n] = weight[d, n] / total[n]
    return result


DEFINITIONS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "matmul_300": (tvm_matmul, halide_matmul),
    "padded_conv_relu": (
        lambda x, w: topi.nn.relu(topi.nn.conv2d_nchw(x, w, 1, 1, 1)),
        halide_conv,
    ),
    "softmax": (topi.nn.softmax, halide_softmax),
}


def by_halide(
    define: Callable[..., Any], inputs: list[torch.Tensor], like: torch.Tensor, builds_in: bool
) -> Call:
    """Its schedule depends on whether the inputs are built in or passed, so both are raced."""
    images = [hl.Buffer(each.numpy()) if builds_in else halide_input(each) for each in inputs]
    result = define([each.shape for each in inputs], *images)
    passed, arrays = ([], []) if builds_in else (images, [each.numpy() for each in inputs])
    for axis, extent in zip(result.args(), reversed(like.shape), strict=True):
        result.set_estimate(axis, 0, extent).bound(axis, 0, extent)
    pipeline, target = hl.Pipeline(result), hl.get_host_target()
    scheduler = hl.AutoschedulerParams("Adams2019", {"parallelism": str(torch.get_num_threads())})
    pipeline.apply_autoscheduler(target, scheduler)
    run = pipeline.compile_to_callable(passed, target.with_feature(hl.TargetFeature.JIT))

    def call() -> torch.Tensor:
        output = torch.empty_like(like)
        run(*arrays, output.numpy())
        return output

    return call


def by_tvm(
    define: Callable[..., Any], inputs: list[torch.Tensor], like: torch.Tensor, seconds: float
) -> tuple[Call, int]:
    """It has no budget of time, so it takes batches of trials until that has passed. Also returns
    their number."""
    given = [te.placeholder(tuple(each.shape)) for each in inputs]
    function = te.create_prim_func([*given, define(*given)])
    cpu, threads = tvm.target.codegen.llvm_get_system_cpu(), torch.get_num_threads()
    target = tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": threads})
    database = meta_schedule.database.MemoryDatabase()
    tools = {
        # TVM's own function would import the intrinsics again for each batch.
        "builder": meta_schedule.builder.LocalBuilder(
            f_build=lambda module, target, _: tvm.driver.build(module, target=target)
        ),
        "runner": meta_schedule.runner.LocalRunner(),
        "cost_model": meta_schedule.cost_model.XGBModel(num_warmup_samples=TRIALS_IN_A_BATCH),
    }
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        with tempfile.TemporaryDirectory() as logs:
            meta_schedule.tune_tir(
                function, target, logs, TRIALS_IN_A_BATCH, database=database, **tools
            )
    # A trial that has run out of time may still be using a core.
    for child in psutil.Process().children():
        if "tvm.exec.popen_worker" in child.cmdline():
            child.kill()
    schedule = meta_schedule.tir_integration.compile_tir(database, function, target)
    run = tvm.compile(schedule.mod, target)

    def call() -> torch.Tensor:
        output = torch.empty_like(like)
        run(*inputs, output)
        return output

    return call, len(database)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", type=float, default=60, help="seconds for each search")
    seconds = parser.parse_args().time
    threads = str(torch.get_num_threads())
    os.environ.update(TVM_NUM_THREADS=threads, HL_NUM_THREADS=threads, TVM_BIND_THREADS="0")
    os.environ.update(TUNEYARD_COORDINATOR="", TUNEYARD_REDIS="")
    hl.load_plugin(str(next(Path(hl.__file__).parent.glob("lib*/libautoschedule_adams2019.so"))))
    tc.SILENT = True
    keep_freed_memory()
    rows = []
    for workload in (each for each in read_workloads(SUITE) if each.name in DEFINITIONS):
        in_tvm, in_halide = DEFINITIONS[workload.name]
        inputs = workload.make_inputs()
        like = workload.equivalent(*inputs)
        calls = {"tuned": generated(workload, inputs, seconds, 0)}
        start = time.monotonic()
        calls["tvm"], trials = by_tvm(in_tvm, inputs, like, seconds)
        tuning = f"{time.monotonic() - start:.0f} s, {trials} trials"
        calls["halide"] = by_halide(in_halide, inputs, like, builds_in=False)
        calls["halide_built_in"] = by_halide(in_halide, inputs, like, builds_in=True)
        times = race(workload, inputs, calls, 15)
        peers = "tvm", min("halide", "halide_built_in", key=times.seconds)
        medians = (f"{times.seconds(name) * 1e6:,.0f}" for name in ("tuned", *peers))
        gains = (f"{times.gain('tuned', peer):.2f}" for peer in peers)
        rows.append((workload.name, *medians, *gains, tuning))
    # At the end, since TVM prints tables of its own.
    titles = "Tuned, µs", "TVM, µs", "Halide, µs", "Gain over TVM", "Over Halide", "TVM's tuning"
    print_heading("Workload", *titles)
    for row in rows:
        print_row(*row)


if __name__ == "__main__":
    main()
