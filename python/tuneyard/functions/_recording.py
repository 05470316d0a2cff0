"""Saves what a program launches, as workloads and a manifest that `tuneyard sweep` takes."""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from tuneyard._settings import File
from tuneyard.functions._workload import Workload

VARIABLE = "TUNEYARD_RECORD"
epoch = 0
"""Rises when a recording starts, so that launches which were known before are looked at again."""


@contextlib.contextmanager
def record(folder: File) -> Iterator[None]:
    """Meanwhile, each key that this process or its children launch is added to `folder`."""
    global epoch
    before = os.environ.get(VARIABLE, "")
    os.environ[VARIABLE] = os.path.abspath(folder)
    epoch += 1
    try:
        yield
    finally:
        os.environ[VARIABLE] = before


def save(workload: Workload, files: Callable[[], dict[str, bytes]]) -> None:
    if not (stated := os.environ.get(VARIABLE)):
        return
    description = workload.description()
    digest = hashlib.sha256(workload.code.text + description.encode()).hexdigest()[:12]
    name = f"{re.sub(r'[^A-Za-z0-9_]', '_', workload.code.name)[:80]}-{digest}"
    folder = Path(stated)
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "manifest.toml", "a+", encoding="utf-8") as manifest:
        # The processes of one job launch the same kernels at once.
        fcntl.flock(manifest, fcntl.LOCK_EX)
        manifest.seek(0)
        if name in manifest.read():
            return
        shutil.rmtree(folder / name, ignore_errors=True)
        (folder / name).mkdir()
        for file, contents in (files() | {"workload.launch": description.encode()}).items():
            (folder / name / file).write_bytes(contents)
        manifest.write(_entry(workload, name, digest))


def _entry(workload: Workload, name: str, digest: str) -> str:
    title = " ".join(
        filter(
            None, (workload.code.name, workload.signature.describe()["shapes"][:120], digest[:6])
        )
    )
    seconds = workload.code.tuning.get("seconds")
    keys = {"name": title, "file": f"{name}/workload.launch", "trials": workload.trials()}
    keys["time"] = f"{seconds}s" if seconds else None
    lines = "".join(f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in keys.items() if v)
    return f"\n[[workload]]\n{lines}"
