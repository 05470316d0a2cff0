"""A coordinator, its workers, and boxes that run programs against it."""

import json
import os
import subprocess
import sys
import sysconfig
import textwrap
import venv
from pathlib import Path

from driver import ROOT, Cli, wait_until

HERE = Path(__file__).parent
PACKAGE = ROOT / "build/python"
LIBRARIES = [Path(each) for each in sys.path if each.endswith("-packages")]
HEADER = """
import json, os, sys, time, warnings
import tuneyard

def say(**facts):
    print("facts:", json.dumps(facts, default=lambda each: vars(each)))
"""


def make_python(folder, paths=None, startup=""):
    """A Python of its own, which has the packages in those folders and runs that line first."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder, "platbase": folder}))
    lines = [*map(str, [PACKAGE, *(LIBRARIES if paths is None else paths)]), startup]
    (packages / "a.pth").write_text("\n".join(lines))
    (packages / "tuneyard.pth").write_text((PACKAGE / "tuneyard.pth").read_text())
    return str(folder / "bin/python")


def pretend_gpu(cli, backend, paths=None, launches=True):
    """Gives a Python that takes the emulated H100 or MI300X for a GPU of PyTorch's."""
    cli.emulate(backend, {"cuda": "h100", "hip": "mi300x"}[backend])
    startup = f"import pretend_gpu; pretend_gpu.start({backend!r}, {launches})"
    paths = [ROOT / "tests/emulator", *(paths or LIBRARIES)]
    return make_python(cli.folder / backend, paths, startup)


def oldest_triton():
    return next(Path(os.environ["TUNEYARD_TEST_OLDEST_TRITON"]).glob("lib/*/site-packages"))


class Team:
    def __init__(self, folder):
        self.cli = Cli(folder)
        self.folder = folder
        self.boxes = 0
        self.cli.environment.pop("PYTHONPATH", None)
        self.python = make_python(folder / "python")
        self.coordinator, self.address, self.log = self.cli.start_coordinator("tcp://127.0.0.1:*")
        self.cli.environment |= {"TUNEYARD_COORDINATOR": self.address, "TUNEYARD_INSECURE": "1"}

    def add_worker(self, *words, python=None):
        self.cli.environment["TUNEYARD_PYTHON"] = python or self.python
        return self.cli.start_worker(self.address, *words)

    def trials_by_worker(self):
        trials = {}
        for each in self.cli.json("workers", "--insecure")["workers"]:
            trials[each["worker"]] = trials.get(each["worker"], 0) + each["trials"]
        return list(trials.values())

    def run(self, program, *words, python=None, **variables):
        """On a box whose local caches are empty. Gives what it has said, and `stderr`."""
        self.boxes += 1
        box = self.folder / f"box-{self.boxes}"
        box.mkdir()
        if isinstance(program, str):
            (box / "program.py").write_text(HEADER + textwrap.dedent(program))
            program = box / "program.py"
        caches = (
            "TUNEYARD_CACHE",
            "TRITON_CACHE_DIR",
            "TORCHINDUCTOR_CACHE_DIR",
            "HELION_CACHE_DIR",
        )
        environment = self.cli.environment | {name: str(box / name.lower()) for name in caches}
        done = subprocess.run(
            [python or self.python, program, *words],
            cwd=self.folder,
            env=environment
            | {"TRITON_INTERPRET": "1", "PYTHONPATH": str(HERE / "kernels")}
            | variables,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"
        facts = {"stdout": done.stdout, "stderr": done.stderr}
        for line in done.stdout.splitlines():
            if line.startswith("facts:"):
                facts |= json.loads(line.removeprefix("facts:"))
        return facts

    def stop(self):
        self.cli.stop_all()
        wait_until(lambda: not self.cli.processes(), "every process has ended")
