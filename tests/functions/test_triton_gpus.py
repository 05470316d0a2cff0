"""Triton kernels for a GPU, which real compilers build and a pretended device runs."""

import pytest
from driver import ROOT
from team import LIBRARIES, make_python, oldest_triton, pretend_gpu

PROGRAM = """
import torch, triton, triton.language as tl, tuneyard.triton

configs = [
    triton.Config({"BLOCK": 16 << i, "STEP": 1}, num_stages=s) for i in range(4) for s in (1, 2)
]
configs += [triton.Config({"BLOCK": 64, "STEP": 2}), triton.Config({"BLOCK": 48, "STEP": 1})]

@tuneyard.triton.autotune(configs, ["n"])
@triton.jit
def add(total, x, n, BLOCK: tl.constexpr, STEP: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK) * STEP
    tl.store(total + at, tl.load(total + at, at < n) + tl.load(x + at, at < n), at < n)

x, total = torch.randn(201)[1:], torch.ones(200)
add[lambda meta: (triton.cdiv(200, meta["BLOCK"]),)](total, x, 200)
torch.testing.assert_close(total, x + 1)
say(winner=tuneyard.triton.last_winner(add))
"""


@pytest.mark.parametrize(("backend", "is_oldest"), [("cuda", False), ("hip", True)])
def test_a_box_with_no_gpu_compiles_and_the_gpu_only_measures(team, backend, is_oldest):
    paths = [oldest_triton(), *LIBRARIES] if is_oldest else LIBRARIES
    python = pretend_gpu(team.cli, backend, paths)
    team.add_worker("--device", backend, python=python)
    team.add_worker("--device", "cpu", python=make_python(team.folder / "plain", paths))
    winner = team.run(PROGRAM, python=python, TRITON_INTERPRET="0")["winner"]
    assert winner["hardware"].startswith(f"{backend}: Emulated")
    assert (winner["trials"], winner["configuration"]["STEP"]) == (10, 1)
    assert [(each["configuration"]["STEP"], each["failure"]) for each in winner["faults"]] == [
        (2, "wrong_result")
    ]
    devices = team.cli.json("workers", "--insecure")["workers"]
    assert next(each for each in devices if each["hardware"].startswith("cpu"))["trials"] > 0
    failures = team.cli.json("cache", "show", team.cli.winners("--insecure")[0]["id"], "--insecure")
    assert "duplicate" in str(failures)
    assert "compile_error" in str(failures)


WATCH_COMPILERS = """
import sys

def note(event, details):
    if event == "subprocess.Popen" and any("--gpu-name" in each for each in details[1]):
        with open({log!r}, "a") as log:
            print("with PyTorch" if "torch" in sys.modules else "alone", file=log)

if "compiler" in sys.orig_argv:
    sys.addaudithook(note)
"""


@pytest.mark.parametrize("is_oldest", [False, True])
def test_a_box_compiles_each_configuration_once_and_without_pytorch(team, is_oldest):
    log, watching = team.folder / "compiles", team.folder / "watching"
    watching.mkdir()
    (watching / "sitecustomize.py").write_text(WATCH_COMPILERS.format(log=str(log)))
    paths = [oldest_triton(), *LIBRARIES] if is_oldest else LIBRARIES
    python = pretend_gpu(team.cli, "cuda", paths)
    variables = {"TRITON_INTERPRET": "0", "TUNEYARD_COORDINATOR": "", "PYTHONPATH": str(watching)}
    assert team.run(PROGRAM, python=python, **variables)["winner"]["trials"] == 10
    # Triton refuses the tenth before it comes to the assembler.
    assert log.read_text().splitlines() == ["alone"] * 9


def test_a_kernel_that_no_worker_fits_is_left_to_triton_with_the_reason(team):
    python = pretend_gpu(team.cli, "cuda")
    team.add_worker("--device", "cuda", python=make_python(team.folder / "bare", []))
    program = PROGRAM.replace("configs, [", "configs[:2], restore_value=['total'], key=[")
    found = team.run(program, python=python, TRITON_INTERPRET="0")
    assert found["winner"] is None
    assert "add is left to Triton's own autotuner" in found["stderr"]
    assert "lacks triton 3." in found["stderr"]


def test_the_example_compiles_for_a_gpu_and_is_tuned_with_no_fleet(team):
    python = pretend_gpu(team.cli, "cuda")
    example = ROOT / "examples/python/triton_matmul.py"
    out = team.run(example, python=python, TRITON_INTERPRET="0", TUNEYARD_COORDINATOR="")["stdout"]
    assert "origin='tuned'" in out
    assert "hardware='cuda: Emulated" in out
    assert "trials=4, faults=()" in out


ALIKE = """
import torch, triton, triton.language as tl, tuneyard.triton
from triton.tools.tensor_descriptor import TensorDescriptor

def tuned(kernel, configs, *arguments, **options):
    kernel = tuneyard.triton.autotune(configs, [], **options)(kernel)
    kernel[(1,)](*arguments)
    return tuneyard.triton.last_winner(kernel)

@triton.jit
def repeat(out, steps):
    for _ in range(steps):
        tl.store(out, 1)

@triton.jit
def add_up(out, source, BLOCK: tl.constexpr):
    for first in range(0, 64, BLOCK):
        tl.atomic_add(out, tl.sum(source.load([first])))

def prepare(arguments):
    arguments["out"].fill_(0)
    arguments["source"].block_shape = [arguments["BLOCK"]]

words = triton.reinterpret(torch.zeros(1, dtype=torch.int32), tl.uint32)
say(repeat=tuned(repeat, {"steps": [301, 3]}, words, rep=100_000))
out, source = torch.ones(1), TensorDescriptor.from_tensor(torch.ones(64), [4])
blocks = [triton.Config({"BLOCK": each}, pre_hook=prepare) for each in (8, 64)]
say(add_up=tuned(add_up, blocks, out, source), total=out.item())
"""


def test_what_one_binary_does_not_settle_is_timed_and_a_workers_variables_are_not_used(team):
    python = pretend_gpu(team.cli, "cuda")
    team.cli.environment["TRITON_DEFAULT_FP_FUSION"] = "0"
    team.add_worker("--device", "cuda", python=python)
    del team.cli.environment["TRITON_DEFAULT_FP_FUSION"]
    found = team.run(ALIKE, python=python, TRITON_INTERPRET="0")
    assert found["repeat"]["configuration"]["steps"] == 3
    assert (found["add_up"]["configuration"]["BLOCK"], found["add_up"]["faults"]) == (64, [])
    assert found["total"] == 64
