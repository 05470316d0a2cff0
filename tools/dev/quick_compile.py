#!/usr/bin/env python3
"""A compiler launcher that shortens the wait after an edit, if TUNEYARD_QUICK is set.

An object that is out of date is compiled without optimisation, and a large unit as two halves at
once, of which ccache later has the one that was not edited. Ninja still decides what is out of
date, so nothing stale is linked. Such objects are listed in the build folder, for `dev` to remove
before any other build.

usage: quick_compile.py COMPILER FLAGS... -MF DEPFILE -o OBJECT -c SOURCE
"""

import os
import subprocess
import sys
from pathlib import Path

# Smaller units spend most of their time in headers, which each half would read again.
FEWEST_TO_SPLIT = 6


def value_of(command: list[str], flag: str) -> Path:
    return Path(command[command.index(flag) + 1])


def command_for(command: list[str], half: Path) -> list[str]:
    changed = command.copy()
    for flag, value in (("-c", f"{half}"), ("-o", f"{half}.o"), ("-MF", f"{half}.d")):
        changed[changed.index(flag) + 1] = value
    return changed


def compile_in_halves(command: list[str], includes: list[str]) -> int:
    target, middle = value_of(command, "-o"), len(includes) // 2
    halves = {
        Path(f"{target}.1.cxx"): includes[:middle],
        Path(f"{target}.2.cxx"): includes[middle:],
    }
    for half, lines in halves.items():
        half.write_text("".join(lines))
    compilers = [subprocess.Popen(command_for(command, half)) for half in halves]
    statuses = [each.wait() for each in compilers]
    if any(statuses):
        return 1
    # A half is written during the build, so as a dependency it would always look new.
    rules = [Path(f"{half}.d").read_text().replace(str(half), "") for half in halves]
    value_of(command, "-MF").write_text("".join(rules))
    return subprocess.call(["ld", "-r", "-o", target, *(f"{half}.o" for half in halves)])


def main(command: list[str]) -> int:
    # A first build is as usual, so that it shares ccache's results with the others.
    if not os.environ.get("TUNEYARD_QUICK") or not value_of(command, "-o").exists():
        os.execvp(command[0], command)
    with open("unoptimised-objects", "a") as listing:
        print(value_of(command, "-o").resolve(), file=listing)
    command = [*command, "-O0"]
    source = value_of(command, "-c")
    lines = source.read_text().splitlines(keepends=True) if source.parent.name == "Unity" else []
    includes = [line for line in lines if line.startswith("#include")]
    if len(includes) < FEWEST_TO_SPLIT:
        return subprocess.call(command)
    return compile_in_halves(command, includes)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
