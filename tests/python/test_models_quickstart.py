"""The manual's quickstart."""

import json

import pytest
import torch
from common import run_python
from test_models_common import assert_matches, in_library, regions, untuned
from torch import nn

import tuneyard as tt


@pytest.fixture
def model(device):
    return nn.Sequential(nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 512)).eval().to(device)


@pytest.fixture
def x(device):
    return torch.randn(16, 512, device=device)


def test_from_compiling_to_shipping(model, x, tmp_path):
    config = tt.CompileConfig(time_budget=3)
    assert (miss := tt.query(model, (x,), config)).miss
    assert not miss.found
    compiled = tt.compile(model, example_inputs=(x,), config=config)
    assert compiled.report()["origin"] == "tuned"
    assert compiled.report()["trials"] > 0

    def drawn(name, measured):
        compiled.visualize(tmp_path / name, measured=measured)
        return (tmp_path / name).read_text()

    assert drawn("before.html", measured=True) == drawn("simulated.html", measured=False)
    assert "simulat" in drawn("before.html", measured=True).lower()
    assert_matches(compiled, model, x)
    assert drawn("after.html", measured=True) != drawn("simulated.html", measured=False)
    assert json.loads(drawn("trace.json", measured=True))["traceEvents"]
    assert all(word in compiled.explain() for word in ("0/linear", "cpu", "measured"))

    found = tt.query(model, (x,), config)
    assert found.confirmed or found.provisional
    again = tt.compile(model, (x,), config)
    assert (again.report()["origin"], again.report()["trials"]) == ("cached", 0)
    assert_matches(again, model, x)

    compiled.save(tmp_path / "artifact")
    torch.save((x, model(x).detach()), tmp_path / "expected.pt")
    script = f"""
        import tuneyard as tt
        loaded = tt.load_compiled({str(tmp_path / "artifact")!r})
        x, expected = torch.load({str(tmp_path / "expected.pt")!r})
        torch.testing.assert_close(loaded(x), expected)
        print(*map(loaded.report().get, ("origin", "trials", "runs")))
    """
    assert run_python(script, {"TUNEYARD_CACHE": str(tmp_path / "other")}) == "artifact 0 1\n"


def test_every_objective_and_no_gpu(model, x):
    for objective in tt.Objective:
        config = untuned(objective=objective)
        if objective == tt.Objective.WEIGHTED:
            config.objective_weights = {"latency": 1, "throughput": 0.5, "memory": 2}
        if objective == tt.Objective.THROUGHPUT:
            config.target_inflight_requests = 4
        compiled = tt.compile(model, (x,), config)
        assert_matches(compiled, model, x)
        assert compiled.report()["objective"] == objective.name.lower()
    compiled = tt.compile(model, (x,), untuned(allow_gpu=False))
    assert_matches(compiled, model, x)
    assert {step["device"] for step in regions(compiled.report())} == {"cpu"}


def test_a_chain_is_fused_across_its_modules(model, x):
    config = untuned(executors=["generated"])
    compiled = tt.compile_modules(list(model), (x,), names=["up", "gelu", "down"], config=config)
    assert_matches(compiled, model, x)
    assert ["up/linear", "gelu/gelu"] in [step["operators"] for step in regions(compiled.report())]


class Halves(nn.Module):
    def forward(self, x):
        return {"halves": x.chunk(2, dim=1)}


class Mix(nn.Module):
    def forward(self, a, b, share):
        return a * share + b * (1 - share)


def test_a_graph_with_branches(model, x):
    up, gelu, down = model
    left, right = (tt.NodeOutput("split", path=("halves", i)) for i in (0, 1))
    nodes = [
        tt.ModuleNode("up", up, [tt.GraphInput(0)]),
        tt.ModuleNode("gelu", gelu, [tt.NodeOutput("up")]),
        tt.ModuleNode("down", down, [tt.NodeOutput("gelu")]),
        tt.ModuleNode("split", Halves().eval(), [tt.NodeOutput("up")]),
        tt.ModuleNode("mix", Mix().eval(), [left], kwargs={"b": right, "share": 0.25}),
    ]
    graph = tt.ModuleGraph(nodes, outputs=(tt.NodeOutput("down"), tt.NodeOutput("mix")))
    mixed = up(x)[:, :1024] * 0.25 + up(x)[:, 1024:] * 0.75
    torch.testing.assert_close(graph(x), (model(x), mixed))
    assert_matches(tt.compile(graph, (x,), untuned()), graph, x)
    assert_matches(tt.compile(tt.ModuleGraph(nodes[:3]), (x,), in_library()), model, x)


@pytest.mark.parametrize(
    ("names", "source", "message"),
    [
        ([], tt.GraphInput(0), "at least one node"),
        (["a", "a"], tt.GraphInput(0), "two nodes are named 'a'"),
        (["a.b"], tt.GraphInput(0), "cannot be named 'a.b'"),
        (["a", "b"], tt.NodeOutput("b"), "'b', in node 'a', is not an earlier node"),
        (["a"], tt.GraphInput(1), "has 1 inputs"),
    ],
)
def test_a_wrong_graph_is_refused(names, source, message):
    with pytest.raises(tt.InputError, match=message):
        tt.ModuleGraph([tt.ModuleNode(name, nn.ReLU(), [source]) for name in names])(torch.ones(1))
