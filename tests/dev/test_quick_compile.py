import os
import subprocess
import time
from pathlib import Path

import quick_compile

COUNT = quick_compile.FEWEST_TO_SPLIT
PROJECT = """cmake_minimum_required(VERSION 3.25)
project(Sum CXX)
file(GLOB sources *.cc)
add_executable(sum ${sources})
target_compile_options(sum PRIVATE -O2)
set_target_properties(sum PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
"""


def test_an_edit_to_either_half_of_a_unit_reaches_the_program(tmp_path: Path) -> None:
    def run(*words: str | Path) -> str:
        environment = os.environ | {"TUNEYARD_QUICK": "1"}
        return subprocess.check_output(words, cwd=tmp_path, env=environment, text=True)

    def sum_after(name: str, text: str) -> int:
        time.sleep(0.02)  # Files' times are coarse.
        (tmp_path / name).write_text(text)
        run("ninja", "-C", "build")
        assert "no work to do" in run("ninja", "-C", "build")
        return subprocess.call(tmp_path / "build/sum")

    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    for i in range(COUNT):
        (tmp_path / f"f{i}.cc").write_text(f"int f{i}() {{ return 0; }}\n")
    (tmp_path / "main.cc").write_text(
        '#include "term.h"\nint f0();\nint main() { return f0() + TERM; }\n'
    )
    launcher = f"-DCMAKE_CXX_COMPILER_LAUNCHER={quick_compile.__file__}"
    run("cmake", "-B", "build", "-G", "Ninja", launcher)
    listing = tmp_path / "build/unoptimised-objects"

    assert sum_after("term.h", "#define TERM 1\n") == 1
    assert not listing.exists()
    assert sum_after("f0.cc", "int f0() { return 10; }\n") == 11
    assert sum_after("term.h", "#define TERM 2\n") == 12
    assert sum_after("f0.cc", "int f0() { return 20; }\n") == 22
    (unoptimised,) = set(listing.read_text().splitlines())
    assert Path(unoptimised).exists()
