"""Triton kernels, through a coordinator and two workers, in Triton's interpreter."""

import json
import tomllib

import pytest
from driver import ROOT
from team import LIBRARIES, make_python, oldest_triton

PUBLISHED = """
import torch
from fla.modules.norm import l2norm
from liger_kernel.ops import mlp

torch.manual_seed(0)
x, gate, up = torch.randn(1, 24, 40), torch.randn(48, 40) / 6, torch.randn(48, 40) / 6
gated = mlp.gemm_swiglu(x, gate, up, 1.0, False)[0]
torch.testing.assert_close(gated, torch.nn.functional.silu(x @ gate.T) * (x @ up.T))
torch.testing.assert_close(l2norm.l2norm_fwd(x)[0], torch.nn.functional.normalize(x, dim=2))
kernels = (mlp._swiglu_kernel_forward_inference, l2norm.l2norm_fwd_kernel)
say(
    winners=[tuneyard.triton.last_winner(each) for each in kernels],
    configs=[len(each.configs) for each in kernels],
    has_benchmarked=any(hasattr(each, "configs_timings") for each in kernels),
)
"""

FAULTY = """
import faulty, tuneyard.triton
kernel = tuneyard.triton.autotune(faulty.CONFIGS, key=["n"], timeout=5)(faulty.add_twice)
say(are_right=[faulty.launch(kernel), faulty.launch(kernel)])
say(winner=tuneyard.triton.last_winner(kernel))
"""

SCALE = """
import torch, triton, triton.language as tl, tuneyard.triton

@triton.jit
def scale(out, x, n, FACTOR: tl.constexpr, BLOCK: tl.constexpr, IS_EVEN: tl.constexpr = False):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if IS_EVEN:
        tl.store(out + at, tl.load(out + at) + FACTOR * tl.load(x + at))
    else:
        tl.store(out + at, tl.load(out + at, at < n) + FACTOR * tl.load(x + at, at < n), at < n)

def launch(kernel, n=96, factor=3, x=None):
    x = torch.randn(n) if x is None else x
    out = torch.zeros_like(x)
    kernel[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](out, x, n, factor)
    torch.testing.assert_close(out, factor * x)
    return tuneyard.triton.last_winner(kernel)
"""


def failures_in(winner):
    return {each["configuration"]["FAULT"]: each["failure"] for each in winner["faults"]}


def test_unedited_kernels_of_two_packages_are_tuned_and_a_second_process_hits(fleet):
    first = fleet.run(PUBLISHED, TUNEYARD_AUTOTUNE="triton")
    assert [each["origin"] for each in first["winners"]] == ["tuned", "tuned"]
    assert [each["trials"] for each in first["winners"]] == first["configs"]
    assert min(fleet.trials_by_worker()) > 0

    second = fleet.run("import tuneyard.triton; tuneyard.triton.install()" + PUBLISHED)
    assert [(each["origin"], each["trials"]) for each in second["winners"]] == [("cached", 0)] * 2
    assert not first["has_benchmarked"]
    assert not second["has_benchmarked"]
    assert "Warning: _" not in first["stderr"]
    assert all(each["hardware"].startswith("cpu") for each in fleet.cli.winners("--insecure"))


def test_wrong_hanging_and_crashing_configurations_each_cost_one_trial(fleet):
    found = fleet.run(FAULTY)
    assert found["are_right"] == [True, True]
    assert found["winner"]["configuration"]["FAULT"] == 0
    assert found["winner"]["trials"] == 7
    assert failures_in(found["winner"]) == {1: "wrong_result", 2: "timeout", 3: "crash", 4: "crash"}
    assert "TuningWarning: add_twice has configurations that cannot win" in found["stderr"]
    assert "is wrong: 'total' has" in found["stderr"]
    assert "at element 499" in found["stderr"]


def test_it_honours_pruning_heuristics_hooks_and_resets(fleet):
    found = fleet.run(
        SCALE
        + """
def clear(arguments):
    arguments["out"].zero_()

def at_most_n(configs, named, **kwargs):
    return [each for each in configs if each.kwargs["BLOCK"] <= named["n"]]

even = triton.heuristics({"IS_EVEN": lambda a: a["n"] % a["BLOCK"] == 0})(scale)
configs = [triton.Config({"BLOCK": 16 << i}, pre_hook=clear) for i in range(5)]
pruning = {"early_config_prune": at_most_n, "perf_model": lambda BLOCK, **_: -BLOCK, "top_k": 2}
hooked = tuneyard.triton.autotune(configs, ["n"], pruning)(even)
reset = tuneyard.triton.autotune(
    {"BLOCK": [32, 64, 128]}, ["n"], reset_to_zero=["out"],
    constraints=[lambda BLOCK, n: BLOCK < n],
    reference=lambda out, x, FACTOR: out.copy_(FACTOR * x),
)(scale)
for kernel in (hooked, reset):
    x, out = torch.randn(96), torch.ones(96)
    kernel[lambda meta: (triton.cdiv(96, meta["BLOCK"]),)](out, x, 96, 3)
    torch.testing.assert_close(out, 3 * x)
    assert kernel.best_config.kwargs["BLOCK"] in (32, 64)
say(winners=[tuneyard.triton.last_winner(each) for each in (hooked, reset)])
"""
    )
    assert [(each["trials"], each["faults"]) for each in found["winners"]] == [(2, [])] * 2


def test_the_key_has_constexprs_types_and_alignment_and_a_miss_follows_the_policy(fleet):
    found = fleet.run(
        SCALE
        + """
def kernel(policy, blocks=(16, 128)):
    return tuneyard.triton.autotune({"BLOCK": blocks}, ["n"], on_cache_miss=policy)(scale)

def miss(**arguments):
    try:
        return launch(strict, **arguments).origin
    except tuneyard.CacheMiss as error:
        return str(error)

tuned, strict = launch(kernel("tune"), n=1000), kernel("error")
say(
    tuned=tuned,
    same=miss(n=1000),
    size=miss(n=1001),
    constexpr=miss(n=1000, factor=4),
    type=miss(n=1000, x=torch.randn(1000).double()),
    alignment=miss(n=1000, x=torch.randn(1001)[1:]),
    near=launch(kernel("default"), n=900),
    far=launch(kernel("default"), n=10),
)
strict = kernel("error", (16, 128, 256))
say(edition=miss(n=1000))
nearest = kernel("nearest")
say(meanwhile=launch(nearest, n=20))
deadline = time.monotonic() + 200
while launch(nearest, n=20).origin == "nearest" and time.monotonic() < deadline:
    time.sleep(0.2)
say(later=launch(nearest, n=20))
say(text=tuneyard.export_triton_configs(tuneyard.triton.winners(nearest)))
"""
    )
    assert found["tuned"]["configuration"]["BLOCK"] == 128
    assert found["same"] == "cached"
    assert "shapes n=1000 FACTOR=3 instead of n=1001 FACTOR=3" in found["size"]
    assert "instead of n=1000 FACTOR=4" in found["constexpr"]
    assert "instead of out=float64 x=float64" in found["type"]
    assert "instead of x=unaligned" in found["alignment"]
    assert "of other versions or configurations" in found["edition"]
    for name, origin, block in [
        ("near", "nearest", 128),
        ("far", "default", 16),
        ("meanwhile", "nearest", 128),
    ]:
        assert (found[name]["origin"], found[name]["configuration"]["BLOCK"]) == (origin, block)
    assert (found["later"]["origin"], found["later"]["sizes"]["n"]) == ("tuned", 20)
    assert "triton.Config({'BLOCK': 128}, num_warps=4, num_stages=3, num_ctas=1)," in found["text"]


GATHER = """
import torch, triton, triton.language as tl, tuneyard.triton

@tuneyard.triton.autotune({"BLOCK": [16, 64]}, ["n"])
@triton.jit
def scatter(out, x, places, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + tl.load(places + at, at < n), tl.load(x + at, at < n), at < n)

for n in (100, 200, 100):
    x, places, out = torch.full((n,), 1234.5) + torch.rand(n), torch.randperm(n), torch.empty(n)
    scatter[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](out, x, places, n)
    assert torch.equal(out[places], x)
say(winner=tuneyard.triton.last_winner(scatter))
"""


def test_a_recorded_run_is_swept_with_its_index_tensors(fleet):
    recorded = fleet.run(GATHER, TUNEYARD_RECORD="launches", TUNEYARD_ON_CACHE_MISS="default")
    assert recorded["winner"]["origin"] == "default"
    manifest = fleet.folder / "launches/manifest.toml"
    workloads = tomllib.loads(manifest.read_text())["workload"]
    assert [each["name"].split()[:2] for each in workloads] == [
        ["scatter", "n=100"],
        ["scatter", "n=200"],
    ]
    call = json.loads((manifest.parent / workloads[0]["file"]).with_name("call.json").read_text())
    assert [each["name"] for each in call["arrays"] if "recorded" in each] == ["places"]

    report = fleet.cli.json("sweep", manifest, "--insecure")
    assert [each["trials"] for each in report["results"]] == [2, 2]
    assert report["passed"]
    assert fleet.run(GATHER, TUNEYARD_ON_CACHE_MISS="error")["winner"]["origin"] == "cached"
    assert "BLOCK" in fleet.cli.run("check", manifest.parent / workloads[0]["file"]).stdout


def test_the_oldest_triton_works_and_has_winners_of_its_own(fleet):
    old = make_python(fleet.folder / "old", [oldest_triton(), *LIBRARIES])
    example = ROOT / "examples/python/triton_matmul.py"
    assert "origin='tuned'" in fleet.run(example)["stdout"]
    with pytest.raises(AssertionError, match=r"fits: .* has triton 3\.9\.0 instead of 3\.6\.0"):
        fleet.run(example, python=old)

    fleet.add_worker(python=old)
    out = fleet.run(example, python=old)["stdout"]
    assert "origin='tuned'" in out
    assert "versions='triton 3.6.0', trials=4" in out


def test_a_launch_that_shows_nothing_settles_nothing(fleet):
    found = fleet.run(
        """
import torch, triton, triton.language as tl, tuneyard.triton

IS_MASKED = True

@triton.jit
def copy(out, x, rows, n, BLOCK: tl.constexpr, MASKS: tl.constexpr = True):
    for row in range(rows):
        for first in range(0, n - BLOCK + 1, BLOCK):
            at = row * n + first + tl.arange(0, BLOCK)
            tl.store(out + at, tl.load(x + at))

def launch(kernel, blocks=1, rows=1, n=200):
    x, out = torch.randn(n), torch.zeros(n)
    kernel[(blocks,)](out, x, rows, n)
    winner = tuneyard.triton.last_winner(kernel)
    return winner.origin, winner.configuration["BLOCK"], torch.equal(out, x)

# As a library's, whose first configuration drops the tail.
library = triton.autotune([triton.Config({"BLOCK": each}) for each in (128, 8)], [])(copy)
tuneyard.triton.configure(library, reference=lambda out, x, rows: rows and out.copy_(x))
library.run(torch.zeros(200), torch.zeros(200), 1, 200, grid=(1,), warmup=True)
say(library=[launch(library, blocks=0)[0], launch(library, rows=0)[0], launch(library)])

def constrained(**options):
    masking = triton.heuristics({"MASKS": lambda _: IS_MASKED})(copy)
    divides = [lambda n, BLOCK: n % BLOCK == 0]
    tuner = tuneyard.triton.autotune({"BLOCK": [4, 8, 128]}, [], constraints=divides, **options)
    return tuner(masking)

kernel = constrained()
say(constrained=[launch(kernel, n=each)[::2] for each in (512, 200, 384)])
IS_MASKED = False
say(other_heuristics=launch(constrained(on_cache_miss="default"))[0])
"""
    )
    assert found["library"] == ["default", "default", ["tuned", 8, True]]
    assert found["constrained"] == [["tuned", True], ["tuned", True], ["cached", True]]
    assert found["other_heuristics"] == "default"


def test_it_can_be_installed_again_after_a_library_has_wrapped_it(monkeypatch):
    from triton.runtime.autotuner import Autotuner

    import tuneyard.triton

    monkeypatch.setattr(Autotuner, "run", lambda self: "Triton's own")
    monkeypatch.setattr(tuneyard.triton, "_is_hooked", False)
    monkeypatch.setattr(tuneyard.triton, "_own_run", None)
    tuneyard.triton.install()
    hook = Autotuner.run
    Autotuner.run = lambda self: hook(self)
    for _ in range(2):
        tuneyard.triton.install()
        tuneyard.triton.uninstall()
    assert Autotuner.run(None) == "Triton's own"
