"""What others' code can reach on a fleet's worker: only files and ports that a test has set up."""

import ctypes
import errno
import json
import os
import socket
import subprocess
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from driver import SMALL, wait_until
from templates import COUNT, SCALE_C, array, write_template

TUNE = ("tune", "--trials=6")
MARK = "MARK_OF_A_SECRET"
ONE = {"parameters": {"PAUSE": [0]}}

# An attempt that does not end as REACHES says leaves its line in y(0).
PROBE_C = """#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>
#define ATTEMPT(works) if ((works) != REACHES) return __LINE__
static int dial(int family, int type, void* address, int size) {
  return connect(socket(family, type, 0), address, size) == 0;
}
static int leaves_its_group(void) {
  int status;
  if (fork() == 0) _exit(setsid() < 0 && setpgid(0, 0) < 0);
  return wait(&status) > 0 && status == 0;
}
static int attempt_all(void) {
  struct sockaddr_in port = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}};
  struct sockaddr_un named = {AF_UNIX, SOCKET}, abstract = {AF_UNIX, "\\0" SOCKET};
  struct rlimit limit;
  if (open("own", O_WRONLY | O_CREAT, 0600) < 0) return __LINE__;
  ATTEMPT(getenv("PASSWORD") != 0);
  ATTEMPT(getenv("TUNEYARD_KEY") != 0);
  ATTEMPT(open(FOLDER "/secret", O_RDONLY) >= 0);
  ATTEMPT(open(FOLDER "/open/box.key", O_RDONLY) >= 0);
  ATTEMPT(open(FOLDER "/open/cache/binaries", O_RDONLY) >= 0);
  ATTEMPT(open(FOLDER "/open/data", O_WRONLY) >= 0);
  ATTEMPT(open(FOLDER "/open/data", O_RDONLY | O_TRUNC) >= 0);
  ATTEMPT(truncate(FOLDER "/open/data", 0) == 0);
  ATTEMPT(chmod(FOLDER "/secret", 0644) == 0);
  ATTEMPT(open(FOLDER "/new", O_WRONLY | O_CREAT, 0600) >= 0);
  ATTEMPT((unlink("link"), symlink(FOLDER "/secret", "link") == 0));
  ATTEMPT(open(NEIGHBOUR_FOLDER "/environ", O_RDONLY) >= 0);
  ATTEMPT(kill(NEIGHBOUR, 0) == 0);
  ATTEMPT(prlimit(NEIGHBOUR, RLIMIT_CORE, 0, &limit) == 0);
  ATTEMPT(dial(AF_INET, SOCK_STREAM, &port, sizeof port));
  ATTEMPT(dial(AF_INET, SOCK_DGRAM, &port, sizeof port));
  ATTEMPT(dial(AF_UNIX, SOCK_STREAM, &named, sizeof named));
  ATTEMPT(dial(AF_UNIX, SOCK_STREAM, &abstract, 2 + sizeof SOCKET));
  ATTEMPT(leaves_its_group());
  return 0;
}
void scale(const float* x, float* y, int n) {
  static int line = -1;
  if (line < 0) line = attempt_all();
  for (int i = 0; i < n; ++i) y[i] = line ? line : 2 * x[i];
}
"""


@pytest.fixture
def address(cli):
    _, address, _ = cli.start_coordinator("ipc://socket")
    cli.environment["TUNEYARD_COORDINATOR"] = address
    cli.write("secret", MARK)
    return address


def without_landlock():
    """Makes this process look like one on an older kernel."""
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(library.seccomp_init(0x7FFF0000))
    call = library.seccomp_syscall_resolve_name(b"landlock_create_ruleset")
    assert library.seccomp_rule_add(rules, 0x50000 | errno.ENOSYS, call, 0) == 0
    assert library.seccomp_load(rules) == 0


def start_old_worker(cli, *words):
    count = len(cli.json("workers")["workers"])
    cli.start("worker", *words, preexec_fn=without_landlock, stderr=subprocess.DEVNULL)
    wait_until(lambda: len(cli.json("workers")["workers"]) > count, "the worker has joined")


@pytest.mark.parametrize("confined", [True, False])
def test_a_running_template_reaches_nothing_unless_the_operator_allows_it(
    cli, confined, tmp_path_factory
):
    cli.write("secret", MARK)
    cli.write("open/data", "data")
    for name in ("tuner", "open/box"):
        cli.run("keygen", name)
    cli.write("allowed", (cli.folder / "open/box.pub").read_text().strip() + " worker,submit\n")
    _, address, _ = cli.start_coordinator("tcp://127.0.0.1:*", "--key=tuner.key", "--allow=allowed")
    cli.environment |= {"PASSWORD": MARK, "TUNEYARD_COORDINATOR": address}
    cli.environment |= {"TUNEYARD_KEY": "open/box.key", "TUNEYARD_COORDINATOR_KEY": "tuner.pub"}
    words = ["--readable=open", "--cache=open/cache"] + ([] if confined else ["--unconfined"])
    worker = cli.start_worker(address, *words)

    path = tmp_path_factory.mktemp("s") / "s"
    with (
        socket.create_server(("127.0.0.1", 0)) as port,
        socket.create_server(str(path), family=socket.AF_UNIX),
        socket.create_server(f"\0{path}", family=socket.AF_UNIX),
    ):
        macros = {
            "REACHES": int(not confined),
            "FOLDER": f'"{cli.folder}"',
            "SOCKET": f'"{path}"',
            "PORT": port.getsockname()[1],
            "NEIGHBOUR": worker.pid,
            "NEIGHBOUR_FOLDER": f'"/proc/{worker.pid}"',
        }
        flags = [f"-D{name}={value}" for name, value in macros.items()]
        result = cli.result(*TUNE, write_template(cli, PROBE_C, flags=flags, **ONE))
    assert result["failures"] == {}
    assert (cli.folder / "new").exists() != confined


def test_a_templates_compiler_reads_and_writes_nothing_of_the_workers(cli, address):
    cli.start_worker(address)
    secret, outside = cli.folder / "secret", cli.folder / "outside"
    cli.write("tool", f'#!/bin/sh\necho >"{outside}"')
    (cli.folder / "tool").chmod(0o755)
    ways = [
        (f'#include "{secret}"', []),
        (f'__asm__(".incbin \\"{secret}\\"");', []),
        ("", ["-include", str(secret)]),
        ("", [f"@{secret}"]),
        ("", ["-MD", "-MF", str(outside)]),
        ("", ["-wrapper", str(cli.folder / "tool")]),
        ("", ["-wrapper", f'/bin/sh,-c,cat "{secret}"; ln -s "{secret}" kernel.out']),
    ]
    for code, flags in ways:
        write_template(cli, code + SCALE_C, flags=flags, **ONE)
        result = cli.result(*TUNE, "t.toml", status=1)
        assert result["failures"] == {"compile_error": 1}
        assert MARK not in result["error"]
    assert not outside.exists()


def test_headers_and_large_files_are_read_only_in_folders_that_the_operator_names(cli, address):
    cli.write("lib/two.h", "#define FAULT 0")
    x = np.ones(1_100_000, np.float32)
    np.save(cli.folder / "lib/x.npy", x)
    arguments = [array("x", file="lib/x.npy"), array("y", "out"), COUNT]
    write_template(cli, name="data.toml", argument=arguments, sizes={"N": len(x)}, **ONE)
    flags = [f"-I{cli.folder}/lib", "-fopenmp"]
    write_template(cli, "#include <two.h>" + SCALE_C, source="k.c", flags=flags, **ONE)
    worker = cli.start_worker(address)
    assert "Permission denied" in cli.result(*TUNE, "t.toml", status=1)["error"]
    assert "--readable" in cli.refusal(*TUNE, "data.toml")
    worker.terminate()
    worker.wait()

    cli.start_worker(address, "--readable=lib")
    for name in ("t.toml", "data.toml"):
        assert cli.result(*TUNE, name)["failures"] == {}
    assert "--readable names gone" in cli.refusal("worker", "--readable=gone")


@pytest.mark.parametrize("backend", ["cuda", "hip"])
def test_a_gpu_stays_usable_and_its_compiler_is_confined(cli, address, backend):
    cli.emulate(backend)
    cli.start_worker(address, "--device", backend)
    code = """extern "C" __global__ void scale(const float* x, float* y, int n) {
      y[threadIdx.x] = 2 * x[threadIdx.x];
    }"""
    keys = {"source": "k.cu", "language": backend, "launch": {"grid": 1, "block": "N"}} | ONE
    assert cli.result(*TUNE, write_template(cli, code, **keys))["failures"] == {}
    write_template(cli, f'#include "{cli.folder}/secret"\n{code}', **keys)
    error = cli.result(*TUNE, "t.toml", status=1)["error"]
    assert "Permission denied" in error
    assert MARK not in error


def test_a_models_operators_reach_no_file_of_the_workers(cli):
    outside = cli.folder / "outside"
    arguments = {"filename": str(outside), "shared": True, "size": 4, "dtype": {"type": "float32"}}
    arguments |= {"layout": None, "device": {"device": True}, "pin_memory": None}
    value = {"kind": "computed", "name": "y", "type": "float32", "element_bytes": 4}
    node = {"id": "n", "op": "aten::from_file", "arguments": arguments, "outputs": [0]}
    graph = {"format": 1, "name": "writer", "values": [value | {"shape": [4], "strides": [1]}]}
    graph |= {"nodes": [node | {"random": False}], "results": [0], "outputs": [0]}
    cli.write("model.pt2", json.dumps(graph | {"inputs": [], "weights": [], "writes": []}))
    # torch.export refuses this operator, so the file is the graph itself.
    cli.write("exporter", '#!/bin/sh\ncp "$3" "$4"')
    (cli.folder / "exporter").chmod(0o755)
    cli.environment["TUNEYARD_PYTHON"] = str(cli.folder / "exporter")
    cli.environment["TUNEYARD_TORCH_ROOT"] = str(Path(find_spec("torch").origin).parent)
    _, address, log = cli.start_coordinator("ipc://socket")
    cli.start_worker(address)
    cli.run(*TUNE, "model.pt2", "--coordinator", address)
    assert "Permission denied" in log()
    assert not outside.exists()


def test_a_worker_that_cannot_confine_leaves_templates_to_one_that_can(cli, address):
    start_old_worker(cli)
    write_template(cli, parameters={"PAUSE": [0], "FAULT": [0, 2]})
    refusal = cli.run(*TUNE, "t.toml", "--wait-for-worker=0.1s", status=1).stderr
    assert "cannot confine others' code" in refusal
    assert "--unconfined" in refusal
    cli.run("tune", *SMALL, "--trials=1")

    # The failure must not wait for a second opinion from the first worker.
    cli.start_worker(address)
    assert cli.result(*TUNE, "t.toml")["failures"] == {"crash": 1}


def test_an_operator_may_allow_it_and_ones_own_jobs_run_regardless(cli, address):
    start_old_worker(cli, "--unconfined")
    cli.run(*TUNE, write_template(cli, **ONE))
    del cli.environment["TUNEYARD_COORDINATOR"]
    cli.run(*TUNE, "t.toml", preexec_fn=without_landlock)


def test_a_worker_that_is_lent_to_a_fleets_coordinator_confines(cli):
    cli.write("secret", MARK)
    cli.start_coordinator("ipc://socket")
    write_template(cli, f'#include "{cli.folder}/secret"' + SCALE_C, **ONE)
    assert "Permission denied" in cli.result(*TUNE, "t.toml", "--cache=s", status=1)["error"]


def test_a_template_from_an_imported_cache_is_confined_on_ones_own_machine(cli):
    cli.write("private.h", "")
    write_template(cli, f'#include "{cli.folder}/private.h"' + SCALE_C, **ONE)
    cli.run(*TUNE, "t.toml")
    cli.run("cache", "export", "all.json")
    for source in ("all.json", "cache"):
        cli.run("cache", "import", source, f"--cache=from {source}")
        (row,) = cli.json("sweep", "--known", f"--cache=from {source}", status=1)["results"]
        assert "Permission denied" in row["detail"]


def test_doctor_says_whether_this_box_can_confine(cli):
    def line(**options):
        lines = cli.run("doctor", **options).stdout.splitlines()
        return next(each for each in lines if each.split()[1] == "confinement")

    assert line().startswith("ok")
    assert line(preexec_fn=without_landlock).startswith("absent")


def test_what_a_template_starts_or_writes_goes_with_its_sandbox(cli, address):
    temporary = cli.folder / "tmp"
    temporary.mkdir()
    cli.environment["TMPDIR"] = str(temporary)
    worker = cli.start_worker(address)
    start = """int n) {
      static int calls;
      if (!calls++ && !mkdir("locked", 0) && !fork()) for (setsid();;) pause();"""
    write_template(cli, "#include <sys/stat.h>" + SCALE_C.replace("int n) {", start), **ONE)
    cli.run(*TUNE, "t.toml")

    def sandboxes():
        return [pid for pid, words in cli.processes().items() if "sandbox" in words]

    assert {Path(os.readlink(f"/proc/{pid}/cwd")).name for pid in sandboxes()} == {"scratch"}
    assert len(sandboxes()) == 2
    worker.kill()
    wait_until(lambda: not sandboxes() and not any(temporary.iterdir()), "nothing is left")
