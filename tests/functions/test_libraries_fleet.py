"""Numba, Inductor and Helion, through a coordinator and two workers."""

import re

from driver import ROOT, Cli

MODEL = """
import torch, tuneyard.inductor
from torch._dynamo.utils import counters

# Inductor would spend most of the test on finding out about the machine.
torch._inductor.config.cpp.vec_isa_ok = True
torch._inductor.config.cpp_cache_precompile_headers = False
torch._inductor.config.freezing = True
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(192, 256), torch.nn.ReLU()).eval()
x = torch.randn(48, 192)
with torch.no_grad():
    compiled = torch.compile(model, mode="max-autotune")
    torch.testing.assert_close(compiled(x), model(x), atol=1e-4, rtol=1e-4)
say(winners=tuneyard.inductor.winners, benchmarks=counters["inductor"]["select_algorithm_autotune"])

from torch._inductor.runtime.autotune_cache import AutotuneCache
from triton import Config
meta = {"autotune_local_cache": False, "backend_hash": "a GPU"}
meta["autotune_remote_cache"] = torch._inductor.config.autotune_remote_cache
configs = [Config({"XBLOCK": 128}), Config({"XBLOCK": 256})]
cache = AutotuneCache.create(meta, "ab/pointwise.py", "configs")
say(pointwise=str(cache.read_best(meta, configs)))
cache.save(configs[1], 1000)
"""

HELION = """
import helion, helion.language as hl, torch, tuneyard.helion

tuner = tuneyard.helion.autotuner(trials=4)
found = []

def remembered(*args, **kwargs):
    found.append(tuner(*args, **kwargs))
    return found[-1]

def add(x, y):
    out = torch.empty_like(x)
    for tile in hl.tile(out.size()):
        out[tile] = x[tile] + y[tile]
    return out

x, y = torch.randn(2, 40, 64)
kernel = helion.kernel(add, autotuner_fn=remembered) if "tune" in sys.argv else helion.kernel(add)
torch.testing.assert_close(kernel(x, y), x + y)
say(winners=[each.winner for each in found], config=kernel.bind((x, y))._config.config)
"""


def test_a_numba_kernel_is_timed_on_the_fleet_and_a_second_box_times_nothing(fleet):
    example = ROOT / "examples/python/numba_transpose.py"
    assert "trials=12, faults=()" in fleet.run(example)["stdout"]
    assert min(fleet.trials_by_worker()) > 0
    (winner,) = fleet.cli.winners("--insecure")
    assert winner["compiler"].startswith("numba 0.")
    assert winner["time_us"] > 0
    assert "origin='cached'" in fleet.run(example, TUNEYARD_ON_CACHE_MISS="error")["stdout"]


def test_inductors_choices_are_made_on_the_fleet_and_a_second_box_times_nothing(fleet):
    first = fleet.run(MODEL, TUNEYARD_AUTOTUNE="inductor")
    assert [(each["origin"], each["trials"], each["faults"]) for each in first["winners"]] == [
        ("tuned", 2, [])
    ]
    (stored,) = [
        each for each in fleet.cli.winners("--insecure") if each["compiler"].startswith("torch")
    ]
    assert stored["time_us"] > 0
    assert first["pointwise"] == "None"

    second = fleet.run(MODEL, TUNEYARD_AUTOTUNE="inductor", TUNEYARD_ON_CACHE_MISS="error")
    assert [each["origin"] for each in second["winners"]] == ["cached"]
    assert first["benchmarks"] == second["benchmarks"] == 0
    assert second["pointwise"].startswith("XBLOCK: 256")
    fleet.cli.run("cache", "export", "all.json", "--insecure")
    copy = Cli(fleet.folder / "box-1")
    copy.run("cache", "import", fleet.folder / "all.json")
    copy.run("cache", "verify")
    assert re.search("Inductor has tuned +unknown", copy.run("cache", "list").stdout)


def test_a_helion_kernel_is_searched_on_the_fleet_and_a_second_box_hits(fleet):
    first = fleet.run(HELION, "tune")
    assert [(each["origin"], each["trials"]) for each in first["winners"]] == [("tuned", 4)]
    second = fleet.run(HELION, TUNEYARD_AUTOTUNE="helion", TUNEYARD_ON_CACHE_MISS="error")
    assert "block_sizes" in second["config"]
    assert "TuningWarning" not in second["stderr"]
