"""Weights of 16, 8 and 4 bits are read where they lie, and widened inside the kernels."""

import warnings

import pytest
import torch
import torch.nn.functional as F
from test_models_common import FRONT_ENDS, front_end, in_library, never_eagerly, regions, untuned
from torch import nn
from torchao.prototype.quantization.int4 import PrototypeInt4WeightOnlyConfig
from torchao.quantization import (
    Int8WeightOnlyConfig,
    IntxWeightOnlyConfig,
    PerGroup,
    quantize_,
)

import tuneyard as tt

CONFIGS = {
    "int8": Int8WeightOnlyConfig,
    "int8 in groups": lambda: Int8WeightOnlyConfig(granularity=PerGroup(32)),
    "int4 in bytes": lambda: IntxWeightOnlyConfig(torch.int4, PerGroup(32)),
    "packed int4": lambda: PrototypeInt4WeightOnlyConfig(32),
}
TOKENS = torch.tensor([[3, 127, 0]])


@pytest.fixture(autouse=True)
def _without_gradients():
    with torch.no_grad(), never_eagerly():
        yield


def quantised(kind="int8", dtype=torch.float32):
    model = nn.Sequential(nn.Embedding(128, 64), nn.Linear(64, 128), nn.ReLU()).to(dtype).eval()
    layers = nn.Linear if kind == "packed int4" else nn.Linear | nn.Embedding
    quantize_(model, CONFIGS[kind](), lambda module, _: isinstance(module, layers))
    return model


def stored_bytes(model):
    def of(tensor):
        names = tensor.__tensor_flatten__()[0] if hasattr(tensor, "qdata") else ()
        return sum(of(getattr(tensor, name)) for name in names) or tensor.nbytes

    return sum(map(of, model.state_dict().values()))


def assert_has_no_wide_copy(report, model):
    (device,) = (each for each in report["devices"] if each["used"])
    assert regions(report, "torch") == []
    assert device["weight_bytes"] <= stored_bytes(model)
    assert device["peak_bytes"] - device["weight_bytes"] < 64 * 128 * 2


@pytest.mark.parametrize("kind", CONFIGS)
def test_torchaos_weights_are_dequantised_inside_kernels_even_if_frozen(kind):
    model = quantised(kind)
    compiled = tt.compile(model, (TOKENS,), untuned(freeze_weights=True))
    torch.testing.assert_close(compiled(TOKENS), model(TOKENS))
    assert_has_no_wide_copy(compiled.report(), model)


@pytest.mark.parametrize("kind", CONFIGS)
def test_a_quantised_model_in_bfloat16_passes_the_comparison_with_eager(kind):
    model = quantised(kind, torch.bfloat16)
    assert_has_no_wide_copy(tt.compile(model, (TOKENS,), untuned()).report(), model)


@FRONT_ENDS
def test_every_front_end_follows_changes_to_a_quantised_weight(name):
    model = quantised("int8 in groups")
    compiled, report = front_end(name, model, TOKENS, optimization_level=0)
    weight = model[1].weight
    changes = [
        lambda: None,
        weight.qdata.neg_,
        lambda: setattr(weight, "scale", 2 * weight.scale),
        lambda: model.load_state_dict(quantised("int8 in groups").state_dict()),
        lambda: model.load_state_dict(quantised("int8 in groups").state_dict(), assign=True),
    ]
    for change in changes:
        change()
        for _ in range(2):
            torch.testing.assert_close(compiled(TOKENS), model(TOKENS))
    assert_has_no_wide_copy(report(), model)


def test_jit_sees_a_model_being_quantised_and_a_weight_gaining_a_part():
    model, x = nn.Sequential(nn.Linear(64, 8)).eval(), torch.randn(2, 64)
    compiled = tt.jit(model, config=in_library())
    compiled(x)
    quantize_(model, Int8WeightOnlyConfig())
    torch.testing.assert_close(compiled(x), model(x))
    (variant,) = compiled._variants.all()
    assert variant._proof is not None, "otherwise each call walks the guards of every weight"
    model[0].weight.act_pre_scale = torch.rand(64)
    torch.testing.assert_close(compiled(x), model(x))


def test_an_artifact_has_the_quantised_tensors_under_their_own_names(tmp_path):
    model = quantised("int4 in bytes")
    tt.compile(model, (TOKENS,), untuned()).save(tmp_path / "artifact")
    loaded = tt.load_compiled(tmp_path / "artifact")
    torch.testing.assert_close(loaded(TOKENS), model(TOKENS))
    assert torch.equal(loaded.state_dict()["1.weight.qdata"], model[1].weight.qdata)
    assert stored_bytes(loaded) == stored_bytes(model)


def test_a_lookup_in_a_quantised_table_checks_its_indices():
    compiled = tt.compile(quantised("int8 in groups"), (TOKENS,), untuned())
    for index in (-1, 128):
        with pytest.raises(tt.InputError, match="subscript is outside"):
            compiled(torch.tensor([[0, index, 1]]))


class Nibbles(nn.Module):
    """A tied table and output layer, with a packing of its own."""

    def __init__(self):
        super().__init__()
        self.register_buffer("packed", torch.randint(256, (128, 32), dtype=torch.uint8))
        self.register_buffer("scale", torch.rand(128, 2, 1) / 16)

    def forward(self, tokens):
        levels = torch.stack([self.packed & 15, self.packed >> 4], -1).to(torch.int8) - 8
        matrix = (levels.view(128, 2, 32).float() * self.scale).flatten(1)
        return F.linear(F.embedding(tokens, matrix), matrix)


def test_a_models_own_dequantising_is_in_each_kernel_that_reads_it():
    model = Nibbles().eval()
    compiled = tt.compile(model, (TOKENS,), untuned(freeze_weights=True))
    torch.testing.assert_close(compiled(TOKENS), model(TOKENS))
    assert_has_no_wide_copy(compiled.report(), model)


def test_shifts_and_masks_agree_with_eager_on_every_byte():
    def bits(x):
        return [[y & 15, y & 0, y >> 0, y >> 3, y << 4, (y << 4) >> 4] for y in (x, x.char())]

    x = torch.arange(256).to(torch.uint8)
    compiled = tt.compile(bits, (x,), untuned(executors=["generated"]))
    torch.testing.assert_close(compiled(x), bits(x))
    assert regions(compiled.report(), "torch") == []


@pytest.mark.parametrize(
    ("dtype", "rows", "kind"),
    [
        (torch.float32, 1, "generated"),
        (torch.float32, 256, "torch"),
        (torch.float16, 1, "generated"),
    ],
)
def test_unmeasured_a_product_is_generated_if_memory_sets_its_pace(dtype, rows, kind):
    model, x = nn.Linear(512, 512).to(dtype).eval(), torch.randn(rows, 512, dtype=dtype)
    assert [step["kind"] for step in regions(tt.compile(model, (x,), untuned()).report())] == [kind]


@pytest.mark.parametrize("name", ["compile", "jit"])
def test_a_legacy_quantised_model_runs_eagerly_and_says_once_what_to_do(name):
    x = torch.randn(4, 8)
    with warnings.catch_warnings(action="always", record=True) as warned:
        model = torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(8, 8)).eval())
        compiled, report = front_end(name, model, x, optimization_level=0)
        for _ in range(2):
            assert torch.equal(compiled(x), model(x))
    (message,) = (str(each.message) for each in warned if "tuneyard" in str(each.message))
    assert "module 0 is quantised with torch.ao" in message
    assert "torchao" in message
    with pytest.raises(tt.Error, match="has no plan"):
        report()
