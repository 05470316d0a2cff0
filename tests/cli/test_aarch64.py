"""The suite's NEON code, built by GCC and run under qemu-user."""

import platform
import shutil
import subprocess

import numpy as np
import pytest
from driver import WORKLOADS, kernel_words, stated_words
from references import assert_right, make_inputs

COMPILER = "aarch64-linux-gnu-gcc"
EMULATOR = [] if platform.machine() == "aarch64" else ["qemu-aarch64"]
ONE_OF_EACH = {each["entry"]: each for each in WORKLOADS if not each.get("gpu_only")}
# Its arguments are the tensors' files, which the kernel changes in place.
CALLER = """
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void task(void* frame, long number, int thread);
typedef void parallel_for(void* pool, int threads, long tasks, task* run, void* frame);
extern const long tuneyard_scratch_bytes;
int tuneyard_kernel(void* const* tensors, char* scratch, parallel_for* parallel, void* pool);

static void in_turn(void* pool, int threads, long tasks, task* run, void* frame) {
  for (long i = tasks - 1; i >= 0; --i) run(frame, i, i % threads);
}

int main(int count, char** words) {
  void* tensors[count];
  for (int i = 1; i < count; ++i) {
    const int file = open(words[i], O_RDWR);
    tensors[i - 1] = mmap(0, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  }
  return tuneyard_kernel(tensors, aligned_alloc(64, tuneyard_scratch_bytes + 64), in_turn, 0);
}
"""
CONVERSIONS = """def f(int8(N) A, uint8(N) B, int16(N) C, half(N) H, float(N) X) -> (P, Q, R) {
  P(i) = float(A(i)) + float(B(i)) + float(C(i))  Q(i) = float(H(i))  R(i) = half(X(i))
}"""


@pytest.mark.parametrize(
    ("target", "compiler"), [("neon", COMPILER), ("cpu", "clang-19"), ("cpu", "cc")]
)
def test_each_compiler_widens_and_narrows_as_numpy_does(cli, target, compiler):
    emulator = EMULATOR if target == "neon" else []
    if not all(map(shutil.which, [compiler, *emulator])):
        pytest.skip(f"there is no {compiler}, or no emulator for it")
    bits = np.arange(2**16 + 3).astype(np.uint16)
    a, b, c, h = bits.astype(np.int8), bits.astype(np.uint8), bits.view(np.int16), bits.view("f2")
    x = np.random.default_rng(0).integers(2**32, size=len(bits), dtype=np.uint32).view("f4")
    with np.errstate(all="ignore"):
        expected = {"P": a.astype("f4") + b + c, "Q": h.astype("f4"), "R": x.astype("f2")}
    arrays = {"A": a, "B": b, "C": c, "H": h, "X": x}
    arrays |= {n: np.zeros_like(y) for n, y in expected.items()}
    cli.write("f.tc", CONVERSIONS)
    words = ["f.tc", "--size", f"N={len(bits)}", "--target", target, "--options", "default"]
    build(cli, compiler, cli.run("emit", *words).stdout)
    for name, array in arrays.items():
        array.tofile(cli.folder / name)
    subprocess.run([*emulator, "./program", *arrays], cwd=cli.folder, check=True)
    for name, array in expected.items():
        np.testing.assert_array_equal(np.fromfile(cli.folder / name, array.dtype), array)


DOT_PRODUCT = (
    "def f(bfloat16(K) X, bfloat16(N,K) W) -> (Y) { Y(n) +=! float(X(k)) * float(W(n,k)) }"
)


def build_dot_product(cli, compiler, target):
    cli.write("f.tc", DOT_PRODUCT)
    words = ["f.tc", "--size", "N=19,K=205", "--target", target, "--options", "default"]
    build(cli, compiler, cli.run("emit", *words).stdout)


def test_bfdot_is_used_on_a_cpu_that_has_it_and_not_on_another(cli):
    if not all(map(shutil.which, [COMPILER, "qemu-aarch64"])):
        pytest.skip("there is no compiler or no emulator for AArch64")
    build_dot_product(cli, COMPILER, "neon")
    x, w = (np.random.default_rng(0).integers(-9, 9, n).astype("f4") for n in (205, (19, 205)))
    for cpu, has_it in (("max", True), ("cortex-a72", False)):
        for name, array in (("X", x), ("W", w)):
            (array.view("u4") >> 16).astype("u2").tofile(cli.folder / name)
        np.zeros(19, "f4").tofile(cli.folder / "Y")
        command = ["qemu-aarch64", "-cpu", cpu, "-d", "in_asm", "./program", "X", "W", "Y"]
        ran = subprocess.run(command, cwd=cli.folder, check=True, capture_output=True, text=True)
        np.testing.assert_array_equal(np.fromfile(cli.folder / "Y", "f4"), w @ x)
        assert ("phase0_native" in ran.stderr) == has_it


@pytest.mark.parametrize("compiler", ["clang-19", "cc"])
def test_each_compiler_takes_vdpbf16ps(cli, compiler):
    if platform.machine() != "x86_64" or not shutil.which(compiler):
        pytest.skip(f"there is no {compiler} for x86-64")
    build_dot_product(cli, compiler, "avx512")
    code = subprocess.check_output(["objdump", "-d", "program"], cwd=cli.folder, text=True)
    assert "vdpbf16ps" in code


def build(cli, compiler, source):
    flags = [word for word in source.splitlines()[0].split() if word.startswith("-")]
    cli.write("kernel.c", source)
    cli.write("caller.c", CALLER)
    command = [compiler, *flags, "-static", "kernel.c", "caller.c", "-lm", "-o", "program"]
    subprocess.run(command, cwd=cli.folder, check=True)


@pytest.mark.parametrize("options", ["default", "random:1"])
@pytest.mark.parametrize("entry", ONE_OF_EACH)
def test_neon_code_is_right(cli, entry, options):
    if not all(map(shutil.which, [COMPILER, *EMULATOR])):
        pytest.skip("there is no compiler or no emulator for AArch64")
    # Small enough to emulate, and with remainders. E is the size of a table that ids point into.
    sizes = {
        n: s if s <= 16 or n == "E" else 17 + s % 23 for n, s in ONE_OF_EACH[entry]["sizes"].items()
    }
    workload = ONE_OF_EACH[entry] | {"sizes": sizes}
    words = [*kernel_words(workload), *stated_words(workload)]
    build(cli, COMPILER, cli.run("emit", *words, "--target", "neon", "--options", options).stdout)

    tensors = cli.json("check", *words)
    inputs = make_inputs(workload, tensors["inputs"])
    outputs = {t["name"]: np.full(t["shape"], np.nan, t["type"]) for t in tensors["outputs"]}
    for name, array in (inputs | outputs).items():
        array.tofile(cli.folder / name)
    subprocess.run([*EMULATOR, "./program", *inputs, *outputs], cwd=cli.folder, check=True)
    results = [np.fromfile(cli.folder / n, a.dtype).reshape(a.shape) for n, a in outputs.items()]
    assert_right(workload, inputs, results)
