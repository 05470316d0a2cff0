"""The real NVRTC and hipRTC, which need no GPU."""

import functools
import json
import os
import re
import shutil
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from driver import SMALL, WORKLOADS, kernel_words, stated_words
from templates import COUNT, EXAMPLES, array, write_template

BY_NAME = {workload["name"]: workload for workload in WORKLOADS}
TARGETS = ["sm_80", "sm_90", "gfx90a", "gfx1030", "gfx942"]


def for_targets(*targets):
    """gfx942 is tested where hipRTC 6 is installed, or ./dev has the means to fetch it."""
    can_have_6 = shutil.which("micromamba") or list(
        Path("/opt").glob("rocm*/lib/libhiprtc.so.[6-9]")
    )
    return pytest.mark.parametrize("target", [t for t in targets if t != "gfx942" or can_have_6])


def fetched(variable, name):
    """A library that ./dev has fetched, if it has."""
    path = Path(os.environ.get(variable) or "/nonexistent", "lib", name)
    return path if path.exists() else None


@pytest.fixture
def emit(cli, target):
    """Compiles for `target`, with what ./dev has fetched or else with what the machine has."""
    if nvrtc := fetched("TUNEYARD_TEST_NVIDIA", "libnvrtc.so.13"):
        cli.environment["TUNEYARD_NVRTC"] = str(nvrtc)
    if target == "gfx942" and (hiprtc := fetched("TUNEYARD_TEST_HIP_6", "libhiprtc.so.6")):
        cli.environment["TUNEYARD_HIPRTC"] = str(hiprtc)
    probe = cli.start("emit", *SMALL, "--target", target, "--options=naive", "--format=asm")
    _, complaint = probe.communicate()
    if re.search("there is no (NVRTC|hipRTC)|made without", complaint):
        pytest.skip(complaint.strip())
    return lambda *words, **options: cli.run("emit", *words, "--target", target, **options)


def assembly_of(emit, name):
    words = kernel_words(BY_NAME[name]) + stated_words(BY_NAME[name])
    return emit(*words, "--options=default", "--format=asm").stdout


@for_targets(*TARGETS)
def test_every_workload_compiles_and_no_default_schedule_spills(emit, target):
    def compile_one(workload, options):
        words = kernel_words(workload) + stated_words(workload)
        result = emit(*words, "--options", options, "--format=binary", text=False)
        assert result.stdout.startswith(b"\x7fELF")
        return result.stderr.decode()

    def compile_both(workload):
        compile_one(workload, f"random:{WORKLOADS.index(workload) + 100 * TARGETS.index(target)}")
        return compile_one(workload, "default")

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        warnings = dict(zip(BY_NAME, pool.map(compile_both, WORKLOADS), strict=True))
    assert {name: text for name, text in warnings.items() if text} == {}


@for_targets("sm_90", "gfx942")
def test_the_large_suite_has_matrix_units_and_no_spills_with_both_printers(emit, cli, target):
    del cli.environment["TUNEYARD_TRITON"]
    cli.environment["TUNEYARD_PYTHON"] = sys.executable
    folder = Path(__file__).parents[2] / "examples/suite"
    workloads = tomllib.loads((folder / "large.toml").read_text())["workload"]
    wanted = {
        ("sm_90", "triton"): ("wgmma.mma_async", "cp.async.bulk.tensor"),
        ("sm_90", "native"): ("mma.sync", "ldmatrix"),
    }

    def check(workload, printer):
        sizes = ",".join(f"{name}={size}" for name, size in workload["sizes"].items())
        words = (folder / workload["file"], "--entry", workload["entry"], f"--size={sizes}")
        words += ("--options", json.dumps({"printer": printer}))
        result = emit(*words, "--format=asm")
        assert result.stderr == "", workload["name"]
        if re.match("matmul|linear|causal|conv", workload["entry"]):
            for instruction in wanted.get((target, printer), ("v_mfma",)):
                assert instruction in result.stdout, workload["name"]
        if "attention" in workload["name"]:
            assert "tuneyard_kernel1" not in result.stdout

    # Each target takes every kernel, in one type or the other, unless all are asked for.
    half = len(workloads) // 2
    if not os.environ.get("TUNEYARD_TEST_COMPILES"):
        workloads = [workloads[i + half * ((i + len(target)) % 2)] for i in range(half)]
    for workload in workloads:
        check(workload, "native")
        check(workload, "triton")


@for_targets("sm_80", "gfx90a", "gfx942")
def test_a_spill_is_noticed(emit, cli):
    # The second pass needs every value again, in a block that leaves each thread few registers.
    terms = [f"exp(A(i + {1024 * k}))" for k in range(80)]
    chain = functools.reduce(lambda rest, term: f"fmax({rest}, {term}) * 0.5", terms + terms[::-1])
    cli.write("wide.tc", f"def f(double(N) A) -> (O) {{ O(i) = {chain} }}")
    options = '{"s0.a0.threads": 1024, "s0.a0.registers": 1}'
    result = emit("wide.tc", "--size=N=300000", "--options", options, "--format=asm")
    assert re.search(r"each thread spills \d+ bytes", result.stderr)


@for_targets("sm_80", "sm_90")
def test_the_ptx_has_shared_memory_vector_loads_and_matrix_instructions(emit):
    single = assembly_of(emit, "matmul_1024")
    for pattern in (r"ld\.global(\.nc)?\.v4", r"ld\.shared\.v4", r"st\.shared", r"fma\.rn\.f32"):
        assert re.search(pattern, single)
    assert "mma" not in single
    for name, kind in (("matmul_float16", "f16"), ("attention_bfloat16", "bf16")):
        half = assembly_of(emit, name)
        assert f"mma.sync.aligned.m16n8k16.row.col.f32.{kind}.{kind}.f32" in half
        assert "ldmatrix" in half
    assert "cp.async.cg.shared.global" in assembly_of(emit, "matmul_float16")
    assert re.search(r"ld\.global\.nc\.v4.*shfl\.sync\.bfly", assembly_of(emit, "softmax"), re.S)


@for_targets("gfx90a", "gfx942")
def test_amds_assembly_has_shared_memory_vector_loads_and_matrix_instructions(emit):
    single = assembly_of(emit, "matmul_1024")
    assert "global_load_dwordx4" in single
    assert "ds_read" in single
    assert re.search(r"v_mfma_f32_16x16x16_?f16", assembly_of(emit, "matmul_float16"))
    assert re.search(r"v_mfma_f32_16x16x16_?bf16", assembly_of(emit, "attention_bfloat16"))


@for_targets("sm_80", "gfx90a", "gfx942")
def test_nothing_outside_a_sum_is_fused(emit, cli):
    cli.write(
        "chain.tc",
        "def f(float(N) A, float(N) B) -> (O, H) { O(i) = A(i) * B(i) + 1.5"
        "  H(i) = half(fma(A(i), B(i), 2.5)) }",
    )
    code = emit("chain.tc", "--size=N=64", "--options=naive", "--format=asm").stdout
    assert len(re.findall(r"fma\.rn|v_fma|v_mad_f|v_mac_f", code)) == 1
    assert "mix" not in code
    assert not re.search(r"(mul|add)\.f32", code)  # Without .rn, ptxas would be free to fuse them.


@for_targets("sm_80", "gfx90a", "gfx942")
def test_square_roots_and_quotients_are_correctly_rounded(emit, cli, target):
    def code_for(kind, value):
        cli.write("exact.tc", f"def f({kind}(N) A) -> (O) {{ O(i) = {value} }}")
        return emit("exact.tc", "--size=N=64", "--options=naive", "--format=asm").stdout

    # AMD's instructions only approximate, and have to be followed by a correction.
    is_nvidia = target.startswith("sm_")
    for kind in ("float", "double"):
        assert ("sqrt.rn" if is_nvidia else "v_fma") in code_for(kind, "sqrt(A(i))")
        assert ("div.rn" if is_nvidia else "v_div_fixup") in code_for(kind, "3 / A(i)")


@for_targets("sm_75", "sm_90", "gfx1030", "gfx942")
def test_every_function_and_type_compiles(emit, cli):
    manual = (Path(__file__).parents[2] / "docs/language.md").read_text()
    calls = [
        f"{name}({', '.join(['x'] * int(arity))})"
        for arity, names in re.findall(r"^\| (\d) \| (.*) \|$", manual, re.M)
        for name in names.split()
    ]
    assert len(calls) > 60
    body = "".join(
        f"{out}(i) = {' + '.join(calls)} where x = {kind}(A(i))\n"
        for out, kind in (("F", "float"), ("D", "double"))
    )
    types = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    types += ["bool", "half", "bfloat16", "double"]
    for kind in types:
        body += f"T{kind}(i) = {kind}({kind}(A(i)) / {kind}(A(0)) % {kind}(A(1)))\n"
        body += f"R{kind} max=! T{kind}(i)\n"
    outputs = ", ".join(["F", "D", *(f"{letter}{kind}" for kind in types for letter in "TR")])
    cli.write("all.tc", f"def f(float(N) A) -> ({outputs}) {{ {body} }}")
    assert emit("all.tc", "--size=N=65536", "--format=binary", text=False).stdout


@for_targets("gfx90a")
def test_a_compiler_that_aborts_or_is_too_old_is_an_error(emit, cli):
    result = cli.run("emit", *SMALL, "--target=gfx1ff", "--format=asm", status=1)
    assert "the compiler ended with" in result.stderr
    cli.write("libhiprtc.so.5.2.1", "")
    cli.environment["TUNEYARD_HIPRTC"] = "libhiprtc.so.5.2.1"
    assert (
        "is too old" in cli.run("emit", *SMALL, "--target=gfx942", "--format=asm", status=1).stderr
    )


@for_targets(*TARGETS)
def test_the_example_template_builds(emit):
    for options in ("default", "random:1"):
        words = (EXAMPLES / "matmul.toml", "--size=M=512,K=512,N=512", "--options", options)
        binary = emit(*words, "--format=binary", text=False).stdout
        assert b"_Z6matmulPKfS0_Pfiii" in binary
        assert b"tuneyard_geometry" in binary


@for_targets("sm_80", "gfx90a", "gfx942")
def test_a_template_builds_with_the_usual_headers_and_only_with_its_own_arguments(emit, cli):
    cli.write("detail/twice.h", "template <class T> __device__ T twice(T x) { return x + x; }")
    code = """#include <stdint.h>
    #include <stdio.h>
    #ifdef __HIP__
    #include <hip/hip_runtime.h>
    #else
    #include <cuda_runtime.h>
    #include <cuda_fp16.h>
    #endif
    #include "detail/twice.h"
    template <int kCount> __global__ void scale(const float* x, float* y, const uint32_t n) {
      #pragma unroll PAUSE
      for (int i = 0; i < kCount * MORE; ++i) y[i] = twice(x[i]);
    }"""
    changes = {
        "source": "k.cu",
        "entry": "scale<PAUSE>",
        "language": ["cuda", "hip"],
        "flags": ["-std=c++11", "-O3", "-DMORE=2"],
        "launch": {"grid": 1, "block": 1},
    }
    binary = emit(write_template(cli, code, **changes), "--format=binary", text=False).stdout
    assert b"_Z5scaleILi9EEvPKfPfj" in binary
    arguments = [array("x"), array("y", "out"), COUNT | {"type": "float"}]
    write_template(cli, code, **changes, argument=arguments)
    complaint = emit("t.toml", "--format=asm", status=1).stderr
    assert "not the template's arguments: float32* x, float32* y, float32 n" in complaint


def build_scale(emit, cli, code, **changes):
    launch = {"grid": 1, "block": 128}
    write_template(cli, code, source="k.cu", language=["cuda", "hip"], launch=launch, **changes)
    return emit("t.toml", "--format=binary", text=False).stdout


@for_targets("sm_90", "gfx90a", "gfx942")
def test_a_template_has_the_constants_of_the_c_library(emit, cli):
    code = """#include <cfloat>
    #include <climits>
    #include <cstdint>
    static_assert(FLT_MAX > 3.4e38f && FLT_EPSILON == 1.0f / (1 << 23) && DBL_MIN < 2.3e-308, "");
    static_assert(INT_MAX == 0x7fffffff && INT64_MIN < -INT64_MAX && UINT8_MAX == 255, "");
    static_assert(M_PI > 3.14159265358979 && M_PI < 3.1415926535898, "");
    static_assert(sizeof(std::int64_t) == 8, "");
    __device__ const float kLowest = -INFINITY;
    __global__ void scale(const float* x, float* y, int n) {
      y[0] = x[0] > kLowest ? x[0] : NAN;
    }"""
    assert b"_Z5scalePKfPfi" in build_scale(emit, cli, code)


@for_targets("sm_90")
@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("cooperative_groups.h", "cooperative_groups::this_thread_block().thread_rank()"),
        ("cub/block/block_reduce.cuh", "cub::BlockReduce<float, 128>().Sum(x[0])"),
        ("cuda/std/limits", "cuda::std::numeric_limits<float>::infinity()"),
        ("mma.h", "sizeof(nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float>)"),
    ],
)
def test_a_template_can_include_cudas_own_libraries(emit, cli, header, value):
    code = f"""#include <cstdint>
    #include <cfloat>
    #include <{header}>
    __global__ void scale(const float* x, float* y, int n) {{ y[0] = {value}; }}"""
    assert b"_Z5scalePKfPfi" in build_scale(emit, cli, code)
