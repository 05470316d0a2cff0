"""Drives the tuneyard executable as a user would."""

import contextlib
import json
import os
import shutil
import subprocess
import time
import tomllib
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("TUNEYARD_TEST_PROGRAM", str(ROOT / "build/bin/tuneyard"))
MATMUL = (ROOT / "examples/matmul.tc").read_text()
SMALL = ("matmul.tc", "--size", "M=24,K=20,N=36")
SUITE = ROOT / "examples/suite"
WORKLOADS = tomllib.loads((SUITE / "workloads.toml").read_text())["workload"]
EMULATORS = ROOT / "build/emulators"


def kernel_words(workload):
    return [SUITE / workload["file"], "--entry", workload["entry"]]


def stated_words(workload):
    sizes = [f"--size={name}={size}" for name, size in workload["sizes"].items()]
    return sizes + [f"--values={name}={text}" for name, text in workload.get("values", {}).items()]


def is_complete(result):
    """Whether its search ran to the end. Which way depends on what else the machine is doing."""
    return result["confirmed"] != result["provisional"]


def assert_is_hit(result, tuned):
    """No candidate was tried again. The figures are the same too, unless they were provisional."""
    expected = tuned | {"cached": True, "trials": 0, "failures": {}}
    fields = expected if tuned["confirmed"] else ("hardware", "cached", "trials", "failures")
    assert {name: result[name] for name in fields} == {name: expected[name] for name in fields}


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)


class Cli:
    def __init__(self, folder):
        self.folder = folder
        self.cache = folder / "cache"
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("TUNEYARD_")}
        self.environment |= {"TUNEYARD_CACHE": str(self.cache), "TEST_FOLDER": str(folder)}
        # A confined process keeps only this one.
        self.environment["TUNEYARD_TEST_FOLDER"] = str(folder)
        # Any real GPUs stay out of it.
        self.environment |= {
            "CUDA_VISIBLE_DEVICES": "",
            "TUNEYARD_SYSTEM_ROOT": str(folder / "root"),
            "TUNEYARD_TRITON": "off",
        }
        self.program = PROGRAM
        self.started = []

    def emulate(self, backend, models=None):
        """Later commands see that vendor's emulated driver, and no other."""
        if not list((EMULATORS / backend).glob("*rtc.so")):
            pytest.skip(f"the build has no {backend} back end, for lack of its headers")
        self.environment["LD_LIBRARY_PATH"] = str(EMULATORS / backend)
        self.environment["TUNEYARD_EMULATOR_CONTROLS"] = str(self.folder / "controls")
        self.environment.pop("HIP_VISIBLE_DEVICES", None)
        if models:
            self.environment[f"TUNEYARD_EMULATED_{backend.upper()}"] = models
        if backend == "cuda":
            self.environment.pop("CUDA_VISIBLE_DEVICES", None)
        else:
            self.write("root/dev/kfd", "")

    def use_triton(self, mode="compiled"):
        """Emulated GPUs get Triton's candidates too. The mode "quick" skips Triton's compiler."""
        self.environment.pop("TUNEYARD_TRITON", None)
        self.environment["TUNEYARD_PYTHON"] = str(ROOT / "tests/emulator/triton_tools/python.py")
        self.environment["TUNEYARD_EMULATED_TRITON"] = mode

    def write(self, name, text):
        """Replaces a file of the folder in one step, since a worker may be reading it."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".draft").write_text(str(text))
        path.with_suffix(".draft").replace(path)

    def start(self, *words, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        command = [self.program, *map(str, words)]
        self.started.append(
            subprocess.Popen(command, cwd=self.folder, env=self.environment, **options)
        )
        return self.started[-1]

    def serve(self, *words):
        """Starts a service, and returns it with a function that reads its log."""
        log = self.folder / f"service-{len(self.started)}.log"
        with log.open("w") as file:
            return self.start(*words, stderr=file), log.read_text

    def start_coordinator(self, address, *words):
        process, log = self.serve(
            "coordinator", "--listen", address, "--insecure", "--cache", "s", "-v", *words
        )
        return process, process.stdout.readline().strip(), log

    def start_worker(self, address, *words):
        process, log = self.serve("worker", "--coordinator", address, "--insecure", *words)
        wait_until(lambda: "joined" in log(), "the worker has joined")
        return process

    def stop_workers(self):
        """So that no provisional winner is timed again, and perhaps replaced, under a test."""
        for process in self.started:
            if process.args[1] == "worker":
                process.terminate()
                process.wait(timeout=60)

    def run(self, *words, status=0, **options):
        process = self.start(*words, **options)
        out, err = process.communicate(timeout=300)
        assert process.returncode == status, f"{out}\n{err}"
        return subprocess.CompletedProcess(words, status, out, err)

    def json(self, *words, status=0):
        return json.loads(self.run(*words, "--json", status=status).stdout)

    def result(self, *words, status=0):
        (result,) = self.json(*words, status=status)["results"]
        return result

    def job(self, number):
        return next(job for job in self.json("jobs", "--all")["jobs"] if job["id"] == number)

    def winners(self, *words):
        return self.json("cache", "list", *words)["winners"]

    def import_winner(self, *words, provisional):
        """Tunes SMALL elsewhere, and imports it as a quiet or a busy machine would have left it."""
        tuned = self.result("tune", *SMALL, "--trials", 1, "--cache", "elsewhere")
        self.run("cache", "export", "winner.json", "--cache", "elsewhere")
        export = json.loads((self.folder / "winner.json").read_text())
        export["winners"][0] |= {"confirmed": not provisional, "provisional": provisional}
        self.write("winner.json", json.dumps(export))
        self.run("cache", "import", "winner.json", *words)
        return tuned

    def refusal(self, *words):
        return self.run(*words, status=2).stderr

    def mount_disk(self, size):
        """A small file system of its own. Returns its folder, and a function that remounts it."""
        place = self.folder / "disk"
        place.mkdir()
        script = f"mount -t tmpfs -o size={size} none disk && echo && exec sleep 600"
        holder = subprocess.Popen(
            ["unshare", "-rm", "sh", "-c", script], cwd=self.folder, stdout=subprocess.PIPE
        )
        self.started.append(holder)
        if not holder.stdout.readline():
            pytest.skip("this user cannot mount a file system in a namespace")
        inside = ["nsenter", f"--target={holder.pid}", "-U", "-m", "--preserve-credentials"]
        return Path(f"/proc/{holder.pid}/root{place}"), lambda options: subprocess.check_call(
            [*inside, "mount", "--options-mode=ignore", "-o", f"remount,{options}", place]
        )

    def inputs(self, **arrays):
        words = []
        for name, array in arrays.items():
            np.save(self.folder / f"{name}.npy", array)
            words += ["--input", f"{name}={name}.npy"]
        return words

    def output(self, name):
        return np.load(self.folder / "out" / f"{name}.npy")

    def use_compiler(self, script):
        """Makes `script` run before each real compile; $source is the file to be compiled."""
        path = self.folder / "fake-cc"
        path.write_text(
            "#!/bin/sh\nfor word; do case $word in *.c) source=$word;; esac; done\n"
            f'if [ -n "$source" ]; then\n{script}\nfi\nexec {shutil.which("cc")} "$@"\n'
        )
        path.chmod(0o755)
        self.environment["TUNEYARD_CC"] = str(path)

    def processes(self):
        """The command line of every live process that descends from ours, by process id."""
        mark = f"TEST_FOLDER={self.folder}\0".encode()
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if mark in (entry / "environ").read_bytes():
                    found[int(entry.name)] = (entry / "cmdline").read_text().split("\0")
        return found

    def process_id(self, command):
        wait_until(lambda: any(command in w for w in self.processes().values()), f"{command} runs")
        return next(pid for pid, words in self.processes().items() if command in words)

    def stop_all(self):
        for process in self.started:
            process.terminate()
            process.wait(timeout=60)
