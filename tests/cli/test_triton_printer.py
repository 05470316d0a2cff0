"""Kernels that Triton's printer wins, on emulated GPUs. No time in here is a GPU's."""

import json
import sys

import numpy as np
import pytest
from driver import ROOT
from test_model_fleet import python

TRITON = ("--options", '{"printer": "triton"}')
SCALE = "def f(float s, float(N) X) -> (Y) { Y(i) = s * X(i) }"
WORKLOAD = ("scale.tc", "--size", "N=3")


@pytest.fixture(autouse=True)
def _with_triton(cli):
    cli.write("scale.tc", SCALE)
    cli.emulate("cuda", "a100,a100")
    cli.use_triton("quick")
    cli.write("controls/kernel_seconds", 2e-3)
    cli.write("controls/triton_seconds", 1e-3)


def run(cli, *words):
    inputs = cli.inputs(X=np.float32([1, 2, 3]), s=np.float32(2))
    done = cli.run("run", "scale.tc", *inputs, "--out", "out", "--device", "cuda", "--json", *words)
    np.testing.assert_array_equal(cli.output("Y"), [2, 4, 6])
    result = json.loads(done.stdout)
    return result["origin"], result["options"]["printer"], done.stderr


def triton_check(cli):
    return next(each for each in cli.json("doctor")["checks"] if each["name"] == "triton")


def test_a_fleets_triton_winner_serves_a_client_that_has_no_python(cli):
    _, address, _ = cli.start_coordinator("ipc://socket")
    fleet = ("--coordinator", address)
    cli.start_worker(address, "--device", "cuda", "--cache", "with")
    cli.start_worker(address, "--device", "cpu", "--cache", "cpu")
    assert triton_check(cli)["status"] == "ok"
    cli.environment["TUNEYARD_PYTHON"] = "no-python"
    assert "there is no no-python" in triton_check(cli)["detail"]
    cli.start_worker(address, "--device", "cuda", "--cache", "without")
    labels = [each["labels"] for each in cli.json("workers", *fleet)["workers"]]
    assert sum(any(label.startswith("triton=3.") for label in each) for each in labels) == 2

    tuned = cli.result("tune", *WORKLOAD, "--device", "cuda", "--trials", 8, *fleet)
    assert (tuned["options"]["printer"], tuned["confirmed"]) == ("triton", True)
    assert set(tuned["failures"]) <= {"duplicate"}
    cli.stop_workers()
    summary = cli.run("query", *WORKLOAD, "--device", "cuda", *fleet).stdout
    assert ["printer", "Triton"] in [line.split() for line in summary.splitlines()]
    assert run(cli, *fleet) == ("cached", "triton", "")

    cli.run("cache", "export", "winners.json", *fleet)
    cli.run("cache", "import", "winners.json", "--cache", "imported")
    origin, printer, warning = run(cli, "--cache", "imported")
    assert (origin, printer) == ("default", "native")
    assert "its Triton winner cannot run here" in warning

    cli.program = sys.executable
    for place, is_native in [
        ({"TUNEYARD_COORDINATOR": address, "TUNEYARD_CACHE": "empty"}, False),
        ({"TUNEYARD_COORDINATOR": "", "TUNEYARD_CACHE": "imported"}, True),
    ]:
        cli.environment |= place
        cli.write("controls/parameters", "")
        done = cli.run(ROOT / "tests/cli/emulated_tensor.py", "cuda")
        assert json.loads(done.stdout)[2] == [1.5, 3, 4.5]
        assert ("its Triton winner cannot run here" in done.stderr) == is_native
        assert ((cli.folder / "controls/parameters").read_text() == "") == is_native


def test_a_model_takes_its_kernels_binary_and_an_artifact_carries_it(cli):
    script = f"""
        import os, pathlib, subprocess
        model, x = nn.Tanh(), torch.randn(4, 8)
        def compile(cache):
            os.environ["TUNEYARD_CACHE"] = cache
            config = tt.CompileConfig(allow_cpu=False, optimization_level=0)
            return tt.compile(model, (x,), config)
        def command(*words):
            subprocess.run([{cli.program!r}, *words], check=True, stdout=subprocess.DEVNULL)

        steps = compile("pinned").report()["steps"]
        pathlib.Path("region.tc").write_text("".join(s.get("source_text", "") for s in steps))
        command("cache", "pin", "region.tc", "--size", "N0=4,N1=8", "--device", "cuda", *{TRITON})
        command("cache", "backup", "whole")
        command("cache", "import", "whole", "--cache", "imported")
        os.environ["TUNEYARD_TRITON"] = "off"
        check(compiled := compile("whole"))
        assert "printer   Triton" in compiled.explain()
        compiled.save("artifact")
        check(compile("imported"))
        check(tt.load_compiled("artifact"))
    """
    cli.environment["TUNEYARD_EMULATED_CUDA"] = "a100"
    printers = [
        [step["options"].get("printer") for step in report["steps"] if "region" in step]
        for report in python(cli, script)
    ]
    assert printers == [["triton"], [None], ["triton"]]


@pytest.mark.parametrize(("target", "word"), [("sm_90", ".entry"), ("gfx942", "s_endpgm")])
def test_emit_gives_tritons_source_assembly_and_binary(cli, target, word):
    cli.emulate("hip")
    cli.environment["LD_LIBRARY_PATH"] += f":{ROOT}/build/emulators/cuda"
    cli.environment["TUNEYARD_PYTHON"] = sys.executable
    emit = ("emit", *WORKLOAD, "--target", target, *TRITON, "--format")
    assert "@triton.jit" in cli.run(*emit, "source").stdout
    assert word in cli.run(*emit, "asm").stdout
    assert b"\x7fELF" in cli.run(*emit, "binary", text=False).stdout
