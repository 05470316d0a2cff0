"""Runs clang-tidy on every source of a build, passing over those that were clean before with the
same text, headers, flags and checks.

usage: tidy.py BUILD_FOLDER MEMORY_FOLDER
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Earlier ones also match all of the system's headers, which takes three times as long.
TIDY = "clang-tidy-22"
# A file of CMake's that includes a folder's sources.
UNITY = "_cxx.cxx"
ROOT = Path(__file__).resolve().parents[2]


@functools.cache
def digest_of(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).digest()


def fingerprint(entry: dict[str, str], version: str) -> str:
    words = shlex.split(entry["command"])
    flags = words[: words.index("-o")]
    rule = subprocess.check_output([*flags, "-M", entry["file"]], cwd=entry["directory"], text=True)
    names = re.split(r"(?<!\\)\s+", rule.replace("\\\n", " ").strip())[1:]
    digest = hashlib.sha256((version + " ".join(flags).replace(str(ROOT), "")).encode())
    for name in [str(ROOT / ".clang-tidy"), *names]:
        digest.update(digest_of(Path(entry["directory"], name.replace("\\ ", " "))))
    return digest.hexdigest()


def is_clean(entry: dict[str, str], build: Path, memory: Path, version: str) -> bool:
    mark = memory / fingerprint(entry, version)
    if mark.exists():
        return True
    # The compiler reports its own warnings, and these flags are GCC's.
    command = [TIDY, "--quiet", "-p", str(build), "--extra-arg=-w", entry["file"]]
    if entry["file"].endswith(UNITY):
        command.append("--checks=-bugprone-suspicious-include")
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    mark.touch()
    return True


def main(build: Path, memory: Path) -> int:
    memory.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([TIDY, "--version"], text=True).splitlines()[0]
    entries = json.loads((build / "compile_commands.json").read_text())
    ours = [entry for entry in entries if entry["file"].endswith((".cc", UNITY))]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda entry: is_clean(entry, build, memory, version), ours))
    print(f"clang-tidy: {sum(results)} of {len(results)} units are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
