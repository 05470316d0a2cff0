import runpy
import tomllib

import pytest
import torch
from common import MATMUL, ROOT, SUITE, command

import tuneyard.tc as tc

FOLDER = ROOT / "examples/suite"
EQUIVALENTS = runpy.run_path(str(FOLDER / "torch_equivalents.py"))
WORKLOADS = tomllib.loads((FOLDER / "workloads.toml").read_text())["workload"]
LARGE = tomllib.loads((FOLDER / "large.toml").read_text())["workload"]
LAYERS = tomllib.loads((FOLDER / "layers.toml").read_text())["workload"]
SMALL_ENOUGH = [
    each | {"sizes": {name: min(size, 12) for name, size in each["sizes"].items()}}
    for each in {each["entry"]: each for each in LARGE}.values()
]


def inputs_for(workload, device):
    most = 96 if workload.get("gpu_only") and device.type == "cpu" else 2**31
    sizes = ",".join(f"{name}={min(size, most)}" for name, size in workload["sizes"].items())
    checked = command(
        "check", FOLDER / workload["file"], "--entry", workload["entry"], "--size", sizes
    )
    inputs = []
    for each in checked["inputs"]:
        dtype = getattr(torch, each["type"])
        if dtype.is_floating_point:
            inputs.append(torch.rand(each["shape"], dtype=dtype) * 2 - 1)
        else:
            inputs.append(torch.randint(len(inputs[0]), each["shape"], dtype=dtype))
    return [each.to(device) for each in inputs]


def test_the_workloads_cover_every_kernel():
    assert sorted({each["entry"] for each in WORKLOADS}) == tc.tclib.parse_defs(SUITE)


@pytest.mark.parametrize("workload", WORKLOADS + SMALL_ENOUGH, ids=lambda each: each["name"])
def test_a_suite_kernel_matches_its_equivalent(workload, device):
    assert_matches_its_equivalent(workload, device)


@pytest.mark.parametrize("workload", LAYERS, ids=lambda each: each["name"])
def test_a_published_layer_matches_its_equivalent(workload):
    assert_matches_its_equivalent(workload, torch.device("cpu"))


def assert_matches_its_equivalent(workload, device):
    inputs = inputs_for(workload, device)
    source = (FOLDER / workload["file"]).read_text()
    found = tc.compile(source, workload["entry"], "best", *inputs)(*inputs)
    exact = [each.double() if each.is_floating_point() else each for each in inputs]
    expected = EQUIVALENTS[workload["entry"]](*exact)
    for ours, theirs in zip(
        *(x if isinstance(x, tuple) else (x,) for x in (found, expected)), strict=True
    ):
        assert ours.dtype == inputs[0].dtype
        precision = 1e-5 if ours.dtype == torch.float32 else 2 * torch.finfo(ours.dtype).eps
        tc.assert_almost_equal(ours, theirs, theirs, precision=precision)


@pytest.mark.parametrize("options", ["naive", "best"])
@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_a_16_bit_matmul_is_rounded_once(name, options, device):
    dtype = getattr(torch, name)
    a, b = (
        torch.randn(70, 200, device=device).to(dtype),
        torch.randn(200, 48, device=device).to(dtype),
    )
    c = tc.compile(MATMUL.replace("float", name), "matmul", options, a, b)(a, b)
    torch.testing.assert_close(
        c, (a.double() @ b.double()).to(dtype), rtol=torch.finfo(dtype).eps, atol=1e-4
    )
