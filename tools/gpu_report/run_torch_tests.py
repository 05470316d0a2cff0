"""Builds the Python package and the LibTorch example for this Python and its PyTorch, and runs
their tests on every device. Its arguments go to pytest."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

SOURCES = Path(__file__).resolve().parent
BUNDLE = SOURCES.parents[1]
TORCH = Path(torch.__file__).parent


def build(product: Path, *words: str | Path) -> None:
    compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-w", f"-I{BUNDLE}/include"]
    ours = [f"-L{BUNDLE}/lib", "-ltuneyard", f"-Wl,-rpath,{BUNDLE}/lib"]
    subprocess.run([*compiler, "-o", product, *words, *ours], check=True)


def build_package(folder: Path) -> None:
    package = shutil.copytree(
        SOURCES / "python/tuneyard", folder / "tuneyard", copy_function=shutil.copyfile
    )
    package.chmod(0o755)
    (package / "bin").symlink_to(BUNDLE / "bin")
    nanobind = SOURCES / "packages/nanobind"
    headers = (
        SOURCES,
        nanobind / "include",
        nanobind / "ext/robin_map/include",
        sysconfig.get_path("include"),
    )
    build(
        package / f"_core{sysconfig.get_config_var('EXT_SUFFIX')}",
        *[
            "-shared",
            "-fPIC",
            "-fvisibility=hidden",
            "-fno-strict-aliasing",
            "-DNB_DOMAIN=tuneyard",
        ],
        *(f"-I{each}" for each in headers),
        *(SOURCES / "python/bindings").glob("*.cc"),
        nanobind / "src/nb_combined.cpp",
    )


def build_example(program: Path) -> None:
    build(
        program,
        SOURCES / "examples/cpp/on_libtorch.cc",
        *[f"-I{TORCH}/include", f"-L{TORCH}/lib", f"-Wl,-rpath,{TORCH}/lib", "-Wl,--no-as-needed"],
        *["-ltorch", "-ltorch_cpu", "-lc10"],
    )


def main(folder: Path) -> int:
    with ThreadPoolExecutor() as pool:
        builds = [
            pool.submit(build_package, folder),
            pool.submit(build_example, folder / "example"),
        ]
    for each in builds:
        each.result()
    paths = [folder, *sys.path[1:], SOURCES / "packages"]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, paths)),
        "TUNEYARD_CACHE": str(folder / "cache"),
        "TUNEYARD_COORDINATOR": "",
    }
    devices = ["cpu", *(f"cuda:{i}" for i in range(torch.cuda.device_count()))]
    commands = [[str(folder / "example"), device] for device in devices]
    tests = [
        "-q",
        "-p",
        "no:cacheprovider",
        "--rootdir",
        str(SOURCES),
        str(SOURCES / "tests/python"),
    ]
    commands.append([sys.executable, "-m", "pytest", *tests, *sys.argv[1:]])
    return max(abs(subprocess.call(each, env=environment)) for each in commands)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        sys.exit(main(Path(work)))
