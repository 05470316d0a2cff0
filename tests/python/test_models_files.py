"""Artifacts, and the graphs of exported programs."""

import collections
import json
import shutil

import pytest
import torch
from artifacts import rename_kernels
from common import ROOT
from test_models_common import assert_matches, in_library, mlp, run_plan, untuned
from torch import nn

import tuneyard as tt
from tuneyard import _core, _export
from tuneyard.models._capture import capture
from tuneyard.models._loaded import LoadedPlan, LoadedWeights
from tuneyard.models._trees import Call, Nesting
from tuneyard.models._varying import Size, Varying

Scores = collections.namedtuple("Scores", "raw scaled")


class Scorer(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = mlp()

    def forward(self, x, *, name):
        raw = self.body(x)
        scaled = raw * torch.tensor([float(len(x))] * 4, device=x.device)
        return {name: Scores(raw, scaled), "more": [None, 3]}


def test_an_artifact_keeps_signatures_nesting_and_the_latest_weights(device, tmp_path):
    model = Scorer().eval().to(device)
    small, large = torch.randn(2, 8, device=device), torch.randn(3, 8, device=device)
    keywords = {"name": "scores"}
    compiled = tt.compile(model, (small,), untuned(), example_kwargs=keywords, extra_inputs=[large])
    compiled.save(tmp_path / "artifact")
    model.load_state_dict(Scorer().state_dict())
    compiled.save(tmp_path / "artifact")

    loaded = tt.load_compiled(tmp_path / "artifact")
    for x in (small, large):
        assert_matches(loaded, model, x, name="scores")
    assert run_plan(loaded, small, name="scores")["scores"]._fields == Scores._fields
    with pytest.raises(tt.InputError, match="expected .*'scores'.* received .*'other'"):
        loaded(small, name="other")
    model.load_state_dict(Scorer().state_dict())
    loaded.load_state_dict(model.state_dict())
    for x in (small, large):
        assert_matches(loaded, model, x, name="scores")


def test_an_artifact_of_format_1_opens_whole(capfd):
    loaded = tt.load_compiled(ROOT / "tests/fixtures/format-1/artifact")
    model = Scorer().eval()
    for count, weight in enumerate(model.state_dict().values()):
        weight.copy_(torch.linspace(-1, 1 + count, weight.numel()).view_as(weight))
    torch.testing.assert_close(loaded.state_dict(), model.state_dict())
    for rows in (2, 3):
        assert_matches(loaded, model, torch.randn(rows, 8), name="scores")
    assert "of another release" not in capfd.readouterr().err


def test_a_plan_whose_kernels_another_release_named_otherwise_is_kept(tmp_path):
    model, x, folder = mlp(), torch.randn(2, 8), tmp_path / "artifact"
    compiled = tt.compile(model, (x,), untuned(executors=["generated"]))
    compiled.save(folder)
    kernels = rename_kernels(folder)

    no_new_plan = tt.CompileConfig(on_cache_miss="error")
    loaded = tt.load_compiled(folder, refresh_artifacts=True, config=no_new_plan)
    assert_matches(loaded, model, x)
    assert sorted(folder.glob("*.code")) == kernels


def test_an_artifact_that_folds_unasked_follows_any_write_to_its_weights(tmp_path):
    model = nn.Sequential(nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4)).eval()
    x = torch.randn(1, 2, 5)
    tt.compile(model, (x,), in_library(freeze_weights=True)).save(tmp_path / "artifact")
    (core,), _ = _core.load_models(str(tmp_path / "artifact"), False, _core.Settings(), print)
    graph = json.loads(core.graph())
    del graph["frozen"]
    holder = LoadedWeights()
    loaded = LoadedPlan(core, graph, Nesting.split(x)[0], holder)
    for value in (3, 4):
        for each in (model, holder):
            each.state_dict()["0.weight"].data[1, 0, 1] = value
        torch.testing.assert_close(loaded(Call((x,), {}), [x]), model(x))


def test_a_loaded_model_follows_any_write_to_its_weights_and_refuses_gradients(tmp_path):
    model = nn.Sequential(nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4)).eval()
    x = torch.randn(1, 2, 5)
    tt.compile(model, (x,), in_library()).save(tmp_path / "artifact")
    loaded = tt.load_compiled(tmp_path / "artifact")
    for each in (model, loaded):
        each.state_dict()["0.weight"].data[1, 0, 1] = 3
    assert_matches(loaded, model, x)
    with pytest.raises(tt.Error, match="give gradients"):
        loaded(x.requires_grad_())


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


def test_a_damaged_artifact_is_refused_by_name(tmp_path):
    def refused(name, damage, message):
        copy = shutil.copytree(tmp_path / "artifact", tmp_path / "copy", dirs_exist_ok=True)
        damage(copy / name)
        with pytest.raises(tt.Error, match=message):
            tt.load_compiled(copy)

    def make_newer(file):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))

    tt.compile(mlp(), (torch.randn(2, 8),), in_library()).save(tmp_path / "artifact")
    for name in ("weights.bin", "graph-0.json"):
        refused(name, flip_a_bit, name)
    for name in ("weights.bin", "graph-0.json", "manifest.json"):
        refused(name, lambda file: file.unlink(), name)
    refused("manifest.json", make_newer, "format 99")


def test_saving_does_not_replace_a_folder_of_other_things(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").write_text("keep")
    with pytest.raises(tt.Error, match="mine"):
        tt.compile(mlp(), (torch.randn(2, 8),), in_library()).save(tmp_path / "mine")
    assert (tmp_path / "mine/notes.txt").read_text() == "keep"


@pytest.mark.parametrize("is_symbolic", [False, True])
def test_an_exported_program_gives_the_graph_that_its_model_does(is_symbolic, tmp_path):
    model, x = mlp(), torch.randn(5, 8)
    sizes = [{0: torch.export.Dim("batch")}] if is_symbolic else None
    torch.export.save(torch.export.export(model, (x,), dynamic_shapes=sizes), tmp_path / "net.pt2")
    assert _export.main([str(tmp_path / "net.pt2"), str(tmp_path / "graph.json")]) == 0
    varying = Varying((Size("dynamic0", ((0, 0),)),)) if is_symbolic else None
    expected = capture(model, Call((x,), {}), varying).graph | {"name": "net", "frozen": False}
    assert json.loads((tmp_path / "graph.json").read_text()) == expected


def test_a_bad_exported_program_gets_one_line(tmp_path, capsys):
    (tmp_path / "text.pt2").write_text("no archive")
    torch.save(torch.ones(1), tmp_path / "tensor.pt2")
    for name in ("missing.pt2", "text.pt2", "tensor.pt2"):
        assert _export.main([str(tmp_path / name), str(tmp_path / "graph.json")]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert name in line
    assert not (tmp_path / "graph.json").exists()
