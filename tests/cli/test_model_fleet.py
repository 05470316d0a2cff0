"""Models on a fleet, and on emulated GPUs, where only generated regions can run."""

import json
import os
import re
import shutil
import sys
import textwrap

import pytest
from artifacts import rename_kernels
from driver import EMULATORS, is_complete, wait_until

PREAMBLE = """
import json, torch, tuneyard as tt
from torch import nn
torch.manual_seed(0)

def make(width):
    layers = [each for _ in range(6) for each in (nn.Linear(width, width), nn.Tanh())]
    return nn.Sequential(*layers).eval(), torch.randn(2, width)

model, x = make(64)

def check(compiled):
    torch.testing.assert_close(compiled(x), model(x))
    report = compiled.report()
    assert report["runs"] == 1
    print(json.dumps(report))
"""


def python(cli, script, **environment):
    """The documents that it prints, one on each line."""
    program, before = cli.program, cli.environment
    cli.program, cli.environment = sys.executable, before | environment
    try:
        out = cli.run("-c", PREAMBLE + textwrap.dedent(script)).stdout
    finally:
        cli.program, cli.environment = program, before
    return [json.loads(line) for line in out.splitlines()]


def devices_of(report):
    return {step["device"] for step in report["steps"] if step["kind"] != "transfer"}


@pytest.fixture(autouse=True)
def _with_libtorch(cli):
    cli.environment["TUNEYARD_PYTHON"] = sys.executable


def test_a_detached_job_is_spread_over_three_workers_of_two_classes(cli):
    python(cli, "torch.export.save(torch.export.export(model, (x,)), 'model.pt2')")
    _, address, log = cli.start_coordinator("ipc://socket")
    cli.environment["TUNEYARD_COORDINATOR"] = address
    workers = []
    for threads in (1, 2, 2):
        cli.environment["TUNEYARD_THREADS"] = str(threads)
        workers.append(cli.start_worker(address))
    number = int(cli.run("tune", "model.pt2", "--trials", 8, "--detach").stdout)
    assert cli.job(number)["state"] != "done"
    wait_until(lambda: cli.job(number)["state"] == "done", "the job is done", seconds=300)
    cli.stop_workers()

    results = cli.json("query", "model.pt2")["results"]
    assert len({result["hardware"] for result in results}) == 2
    for result in results:
        assert is_complete(result)
        assert "measured" in [each["source"] for each in result["runners_up"]]
    assert all(re.search(f":{worker.pid} reports", log()) for worker in workers)
    kernels = [each for each in cli.winners() if "regions" not in each["options"]]
    assert len({each["hardware"] for each in kernels}) == len(kernels) == 2

    cli.run("cache", "export", "all.json")
    del cli.environment["TUNEYARD_COORDINATOR"]
    cli.run("cache", "import", "all.json")
    cli.run("cache", "verify")
    assert cli.result("query", "model.pt2")["options"] in [each["options"] for each in results]


def test_a_coordinator_tunes_what_has_turned_out_hot(cli):
    _, address, _ = cli.start_coordinator("ipc://socket")
    cli.start_worker(address)
    script = f"""
        import time
        model = model[:2]
        config = tt.CompileConfig(coordinator={address!r}, on_cache_miss="hot", time_budget=1)
        rows = {{0: torch.export.Dim("rows", min=2, max=5)}}
        compiled = tt.compile(model, (x,), config, dynamic_shapes=(rows,))
        print(json.dumps(report := compiled.report()))
        while (report["shapes"][0]["plan"], report["ranges"][0]["source"]) != ("own", "cached"):
            x = torch.randn(3, 64)
            torch.testing.assert_close(compiled(x), model(x))
            report = compiled.report()
            time.sleep(0.01)
        torch.testing.assert_close(compiled(x), model(x))
        print(json.dumps(compiled.report()))
    """
    first, last = python(cli, script)
    assert (first["origin"], last["origin"]) == ("default", "cached")
    assert [each["sizes"] for each in last["shapes"] if each["plan"] == "own"] == [{"rows": 3}]


def test_a_client_with_no_gpu_compiles_for_one_that_the_fleet_has(cli):
    if not os.environ.get("TUNEYARD_TEST_NVIDIA"):
        pytest.skip("NVIDIA's wheels are missing")
    bare = dict(cli.environment)
    coordinator, address, _ = cli.start_coordinator("ipc://socket")
    cli.emulate("cuda")
    worker = cli.start_worker(address, "--device", "cuda", "--cache", "worker")
    with_gpu, cli.environment = cli.environment, bare
    script = f"""
        config = tt.CompileConfig(target="cuda", coordinator={address!r}, time_budget=3)
        compiled = tt.compile(model, (x,), config)
        compiled.save(FOLDER)
        print(json.dumps(compiled.report()))
    """
    # It needs the GPU's compiler, and no driver.
    emulated = str(EMULATORS / "cuda/libnvrtc.so")
    (report,) = python(cli, script.replace("FOLDER", "'artifact'"), TUNEYARD_NVRTC=emulated)
    real = f"{os.environ['TUNEYARD_TEST_NVIDIA']}/lib/libnvrtc.so.13"
    python(cli, script.replace("FOLDER", "'foreign'"), TUNEYARD_NVRTC=real)
    assert (report["is_local"], report["source"]) == (False, "measured")
    assert devices_of(report) == {"cuda:0"}
    for process in (worker, coordinator):
        process.terminate()
        process.wait()

    cli.environment = with_gpu
    nothing = cli.folder / "nothing"
    compilers = ("TUNEYARD_CC", "TUNEYARD_CXX", "TUNEYARD_NVRTC", "PATH")
    places = dict.fromkeys((*compilers, "TUNEYARD_CACHE", "XDG_CACHE_HOME"), str(nothing))
    cli.write("controls/launches", "")
    (loaded,) = python(cli, "check(tt.load_compiled('artifact'))", **places)
    assert (loaded["origin"], loaded["trials"], loaded["is_local"]) == ("artifact", 0, True)
    assert devices_of(loaded) == {"cuda:0"}
    assert len((cli.folder / "controls/launches").read_text().splitlines()) >= 6
    assert not nothing.exists()

    # Code that the driver refuses is compiled again, for the same plan.
    (again,) = python(cli, "check(tt.load_compiled('foreign'))")
    assert (again["origin"], again["plan"]) == ("artifact", loaded["plan"])

    # A refresh must not drop a plan whose kernels this machine cannot compile.
    cli.environment = bare
    earlier = shutil.copytree(cli.folder / "artifact", cli.folder / "earlier")
    rename_kernels(earlier)
    saved = {file: file.read_bytes() for file in earlier.iterdir()}
    script = "check(tt.load_compiled('earlier', refresh_artifacts=True))"
    assert python(cli, script, TUNEYARD_NVRTC=str(nothing))[0]["origin"] == "default"
    assert {file: file.read_bytes() for file in earlier.iterdir()} == saved

    # On other hardware it is planned anew, and that is kept only if it is asked for.
    script = """
        for refresh in (False, True, False):
            check(tt.load_compiled("artifact", refresh_artifacts=refresh))
    """
    assert [each["origin"] for each in python(cli, script)] == ["default", "default", "artifact"]


def emulate_both(cli):
    cli.emulate("hip")
    cli.emulate("cuda")
    cli.environment["LD_LIBRARY_PATH"] = os.pathsep.join(
        str(EMULATORS / each) for each in ("cuda", "hip")
    )


def test_a_model_that_no_gpu_has_room_for_runs_across_three_devices(cli):
    emulate_both(cli)
    budget = 2_500_000  # Two layers.
    cli.write("controls/memory_bytes", budget)
    script = f"""
        from concurrent.futures import ThreadPoolExecutor
        model, x = make(512)
        def compile(**options):
            config = tt.CompileConfig(optimization_level=0, freeze_weights=True, **options)
            return tt.compile(model, (x,), config)
        check(compile(vram_budget_bytes={budget}, allow_mixed_vendor=False))
        check(compiled := compile(vram_budget_bytes={budget}))
        inputs = torch.randn(4, *x.shape)
        with ThreadPoolExecutor(2) as pool:
            torch.testing.assert_close(torch.stack(list(pool.map(compiled, inputs))), model(inputs))
    """
    one_vendor, mixed = python(cli, script)
    assert devices_of(mixed) == {"cpu", "cuda:0", "hip:0"}
    assert all(each["peak_bytes"] <= budget for each in mixed["devices"][1:])
    assert devices_of(one_vendor) in ({"cpu", "cuda:0"}, {"cpu", "hip:0"})
    assert "allow_mixed_vendor is false" in [each["excluded"] for each in one_vendor["devices"]]


def test_a_plan_on_a_gpu_serves_a_range_of_sizes(cli):
    cli.emulate("cuda")
    script = """
        class Mixing(nn.Linear):
            def forward(self, x):
                rows = super().forward(x).tanh()[None, None]
                return nn.functional.scaled_dot_product_attention(rows, rows, rows, is_causal=True)
        model, rows = Mixing(64, 16).eval(), {0: torch.export.Dim("rows", max=70)}
        config = tt.CompileConfig(optimization_level=0, allow_cpu=False)
        compiled = tt.compile(model, (x,), config, dynamic_shapes=(rows,))
        for rows in (2, 17, 70, 33):
            x = torch.randn(rows, 64)
            torch.testing.assert_close(compiled(x), model(x))
        print(json.dumps(compiled.reports()))
    """
    ((report,),) = python(cli, script)
    assert (devices_of(report), report["lowered"], report["runs"]) == ({"cuda:0"}, 3, 4)


@pytest.mark.parametrize("vendor", ["cuda", "hip"])
def test_blocked_filters_and_fused_attention_run_on_a_gpu(cli, vendor):
    cli.emulate(vendor)
    script = """
        class Both(nn.Conv2d):
            def forward(self, x):
                rows = super().forward(x).view(1, 2, 48, 4)
                return nn.functional.scaled_dot_product_attention(rows, rows, rows)
        model, x = Both(160, 96, 3, padding=1).eval(), torch.randn(1, 160, 2, 2)
        check(tt.compile(model, (x,), tt.CompileConfig(optimization_level=0, allow_cpu=False)))
    """
    (report,) = python(cli, script)
    assert devices_of(report) == {f"{vendor}:0"}
    assert report["lowered"] == report["operators"] == 2
