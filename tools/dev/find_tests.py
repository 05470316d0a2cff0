"""Prints the tests whose name or file has a pattern in it, in any case. It reads their sources, so
nothing has to be built or imported first.

usage: find_tests.py gtest|pytest PATTERN
"""

import re
import sys
from pathlib import Path

GTEST = re.compile(r"^TEST(?:_[FP])?\(\s*(\w+),\s*(\w+)\)", re.MULTILINE)
PYTEST = re.compile(r"^def (test_\w+)", re.MULTILINE)


def matches(pattern: str, *texts: str) -> bool:
    return any(pattern.lower() in text.lower() for text in texts)


def find_gtests(root: Path, pattern: str) -> list[str]:
    """As Suite.Name."""
    return [
        name
        for file in sorted(root.glob("tests/**/*.cc"))
        for name in map(".".join, GTEST.findall(file.read_text()))
        if matches(pattern, name, str(file.relative_to(root)))
    ]


def find_pytests(root: Path, pattern: str) -> list[str]:
    """As FILE::NAME."""
    tests = (
        f"{file.relative_to(root)}::{name}"
        for file in sorted(root.glob("tests/**/test_*.py"))
        for name in PYTEST.findall(file.read_text())
    )
    return [test for test in tests if matches(pattern, test)]


if __name__ == "__main__":
    find = {"gtest": find_gtests, "pytest": find_pytests}[sys.argv[1]]
    for test in find(Path(__file__).resolve().parents[2], sys.argv[2]):
        print(test)
