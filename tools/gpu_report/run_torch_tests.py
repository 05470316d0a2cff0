"""Builds the Python package and the LibTorch example for this Python and its PyTorch, and runs
their tests on every device. Its arguments go to pytest."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

SOURCES = Path(__file__).resolve().parent
BUNDLE = SOURCES.parents[1]
TORCH = Path(torch.__file__).parent
ONLY_IN_CHECKOUT = ("opinfo", "decoding", "weights")
MANUAL_TEST = "tests/python/test_manual.py::test_the_examples_run_one_after_the_other"


def build_example(program: Path) -> None:
    compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-w", f"-I{BUNDLE}/include"]
    theirs = [f"-I{TORCH}/include", f"-L{TORCH}/lib", f"-Wl,-rpath,{TORCH}/lib"]
    theirs += ["-Wl,--no-as-needed", "-ltorch", "-ltorch_cpu", "-lc10"]
    ours = [f"-L{BUNDLE}/lib", "-ltuneyard", f"-Wl,-rpath,{BUNDLE}/lib"]
    source = SOURCES / "examples/cpp/on_libtorch.cc"
    subprocess.run([*compiler, "-o", program, source, *theirs, *ours], check=True)


def main(folder: Path) -> int:
    paths = [BUNDLE / "python", *sys.path[1:], SOURCES / "packages.zip"]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, paths)),
        "TUNEYARD_CACHE": str(folder / "cache"),
        "TUNEYARD_COORDINATOR": "",
    }
    devices = ["cpu", *(f"cuda:{i}" for i in range(torch.cuda.device_count()))]
    tests = [
        "-q",
        "-p",
        "no:cacheprovider",
        "--rootdir",
        str(SOURCES),
        # These run only on the CPU, and need what only a checkout has.
        *(f"--ignore={SOURCES}/tests/python/test_models_{name}.py" for name in ONLY_IN_CHECKOUT),
        *(f"--deselect={MANUAL_TEST}[{page}" for page in ("serving", "weights")),
        str(SOURCES / "tests/python"),
    ]
    pytest = [sys.executable, "-m", "pytest", *tests, *sys.argv[1:]]
    with ThreadPoolExecutor() as pool:
        example = pool.submit(build_example, folder / "example")
        statuses = [subprocess.call(pytest, env=environment)]
    example.result()
    statuses += [subprocess.call([folder / "example", each], env=environment) for each in devices]
    return max(map(abs, statuses))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        sys.exit(main(Path(work)))
