"""Models with more weights than their RAM budget, which are streamed from mapped files."""

import contextlib
import gc
import json
import os
import re
from pathlib import Path

import pytest
import torch
from torch import nn

import tuneyard as tt

LAYERS = 16

pytestmark = pytest.mark.usefixtures("_without_gradients")


@pytest.fixture
def _without_gradients():
    with torch.no_grad():
        yield


def stack(width, layers=LAYERS):
    parts = [each for _ in range(layers) for each in (nn.Linear(width, width), nn.LayerNorm(width))]
    return nn.Sequential(*parts).eval()


def mapped(model, path):
    """Moves its weights into a file."""
    torch.save(model.state_dict(), path)
    model.load_state_dict(torch.load(path, mmap=True), assign=True)
    return model


def config_for(model, **options):
    budget = sum(each.nbytes for each in model.parameters()) // 4
    usual = {"optimization_level": 0, "allow_gpu": False, "ram_budget_bytes": budget}
    return tt.CompileConfig(**usual | options)


def status_bytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) << 10


@contextlib.contextmanager
def growing_by_at_most(budget):
    """Holds Linux's own count of the peak of resident memory to it."""
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")
    before = status_bytes("VmRSS")
    yield
    assert status_bytes("VmHWM") - before <= budget


def test_four_times_the_budget_is_compiled_saved_loaded_and_run_within_it(tmp_path):
    # TorchDynamo takes 32 MiB for a moment, whatever the model, so the budget has to be larger.
    model, x = stack(2048), torch.randn(2, 2048)
    expected, config = model(x), config_for(model)
    # The libraries' own memory comes with their first use.
    small = tt.CompileConfig(optimization_level=0, allow_gpu=False)
    tt.compile(model[:2], (x,), small).save(tmp_path / "small")
    mapped(model, tmp_path / "weights.pt")
    with growing_by_at_most(config.ram_budget_bytes):
        compiled = tt.compile(model, (x,), config)
        torch.testing.assert_close(compiled(x), expected)
        compiled.save(tmp_path / "artifact")
        (signature,) = compiled._plans.values()
        assert signature.plan.core.first_difference([x], 1e-3, 1e-3) == ""
    with growing_by_at_most(config.ram_budget_bytes):
        loaded = tt.load_compiled(tmp_path / "artifact")
        torch.testing.assert_close(loaded(x), expected)
        # The file that it reads then has no name.
        loaded.save(tmp_path / "artifact")
        loaded.refresh_weights()
        torch.testing.assert_close(loaded(x), expected)


@pytest.fixture
def streamed(tmp_path):
    model, x = mapped(stack(250), tmp_path / "weights.pt"), torch.randn(2, 250)
    return model, x, tt.compile(model, (x,), config_for(model))


def test_the_report_and_the_timeline_show_what_is_streamed(streamed, tmp_path):
    model, _, compiled = streamed
    report = compiled.report()
    cpu = report["devices"][0]
    assert cpu["peak_bytes"] <= cpu["budget_bytes"]
    sizes = {name: each.nbytes for name, each in model.named_parameters()}
    assert cpu["streamed_bytes"] == sum(sizes[name] for name in cpu["streamed"])
    assert cpu["streamed_bytes"] + cpu["weight_bytes"] == sum(sizes.values())
    assert {sizes[name] for name in cpu["streamed"]} == {4 * 250 * 250}
    assert len(cpu["streamed"]) < LAYERS

    # Each read starts before the layer ahead of its reader does.
    steps = report["steps"]
    reads = {each["value"]: i for i, each in enumerate(steps) if each.get("streamed")}
    assert list(reads) == cpu["streamed"]
    assert {(steps[i]["from"], steps[i]["queue"]) for i in reads.values()} == {
        ("file", "cpu reads")
    }
    regions = {id: i for i, each in enumerate(steps) for id in each.get("operators", ())}
    for name, read in reads.items():
        assert read < regions[f"{max(int(name.split('.')[0]) - 2, 0)}/linear"]

    assert all(name in compiled.explain().split("Memory")[1] for name in reads)
    compiled.visualize(tmp_path / "timeline.html")
    assert "of weights are resident" in (tmp_path / "timeline.html").read_text()
    compiled.visualize(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum(each["name"].startswith("streamed weight") for each in events) == len(reads)


def test_writes_to_a_private_mapping_are_seen_and_never_lost(streamed, tmp_path):
    model, x, compiled = streamed
    on_disk = (tmp_path / "weights.pt").read_bytes()
    compiled(x)
    for i, weight in enumerate(model.parameters()):
        # The first and the last page of a weight are its neighbours' too.
        weight.data.view(-1)[(0, weight.numel() // 2, -1, 1, -2)[i % 5]] += 3
    written = [each.clone() for each in model.parameters()]
    for _ in range(2):
        torch.testing.assert_close(compiled(x), model(x))
    compiled.save(tmp_path / "artifact")
    assert all(map(torch.equal, model.parameters(), written))
    assert (tmp_path / "weights.pt").read_bytes() == on_disk

    loaded = tt.load_compiled(tmp_path / "artifact")
    torch.testing.assert_close(loaded(x), model(x))
    for weights in (loaded.state_dict(), model.state_dict()):
        for weight in weights.values():
            weight.mul_(0.5)
    torch.testing.assert_close(loaded(x), model(x))
    assert not torch.allclose(tt.load_compiled(tmp_path / "artifact")(x), model(x))


def test_weights_that_move_to_ordinary_memory_still_give_the_right_answer(streamed, capfd):
    model, x, compiled = streamed
    model.load_state_dict(stack(250).state_dict(), assign=True)
    written = [each.clone() for each in model.parameters()]
    torch.testing.assert_close(compiled(x), model(x))
    assert all(map(torch.equal, model.parameters(), written))
    assert "no longer lie in a mapped file" in capfd.readouterr().err


def test_a_file_that_is_cut_short_is_an_error(tmp_path):
    model, x = mapped(stack(250), tmp_path / "weights.pt"), torch.randn(2, 250)
    compiled = tt.compile(model, (x,), config_for(model))
    os.truncate(tmp_path / "weights.pt", 1000)
    with pytest.raises(tt.Error, match="cut short"):
        compiled(x)


def test_weights_in_ordinary_memory_are_refused_with_the_remedy():
    model = stack(64)
    with pytest.raises(tt.InputError, match=r"ram_budget_bytes.*mmap=True"):
        tt.compile(model, (torch.randn(2, 64),), config_for(model))


def test_a_tied_weight_a_written_buffer_and_one_in_ordinary_memory(tmp_path):
    class Tied(nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.body = nn.Embedding(128, 128), stack(128, 24)
            self.register_buffer("total", torch.zeros(128))
            self.register_buffer("mask", torch.rand(128, 128), persistent=False)

        def forward(self, ids):
            hidden = self.body(self.table(ids))
            self.total += hidden[0]
            return (hidden @ self.mask + self.total) @ self.table.weight.T / 128

    model, ids = mapped(Tied().eval(), tmp_path / "weights.pt"), torch.tensor([5, 127])
    compiled = tt.compile(model, (ids,), config_for(model, freeze_weights=True))
    assert not {"total", "mask"} & set(compiled.report()["devices"][0]["streamed"])
    ours = [compiled(ids), compiled(ids)]
    model.total.zero_()
    torch.testing.assert_close(ours, [model(ids), model(ids)])


def test_workers_measure_a_streamed_plan_and_a_query_finds_it(tmp_path):
    model, x = mapped(stack(128), tmp_path / "weights.pt"), torch.randn(2, 128)
    config = config_for(model, optimization_level=1, time_budget=1, executors=["torch"])
    report = tt.compile(model, (x,), config).report()
    assert (report["source"], report["devices"][0]["streamed_bytes"] > 0) == ("measured", True)
    assert tt.query(model, (x,), config).plan["streaming"][0]["device"] == "cpu"
