"""The table of lowerings against eager. A graph has many operators, since each graph costs time."""

import pytest
import torch
import torch.nn.functional as F
from test_models_common import assert_like_eager, regions, run_plan, untuned
from torch import nn

import tuneyard as tt


def unary(x, y):
    positive = x.abs() + 0.5
    names = "neg exp expm1 sin cos tanh sigmoid erf floor ceil trunc sign relu square"
    return (
        [getattr(x, name)() for name in names.split()],
        [getattr(positive, name)() for name in ("log", "log1p", "sqrt", "rsqrt", "reciprocal")],
        [F.gelu(x), F.gelu(x, approximate="tanh"), F.silu(x), F.leaky_relu(x, 0.1), F.elu(x)],
        [F.hardtanh(x), F.hardswish(x), F.hardsigmoid(x), F.softplus(x), F.relu6(x)],
    )


def binary(x, y):
    row, column = y[0, 0], y[:, :, :1]
    return (
        [x + row, torch.sub(x, column, alpha=2), x * y, x / y, 2 - x, x**2, x**3, x.abs() ** 0.3],
        [torch.maximum(x, row), torch.minimum(x, y), x.clamp(-0.5, 0.5), x.clamp(min=0)],
        [x < y, x >= 0, x == y, (x > 0) & (y > 0), ~(x > 0), (x > 0) | (row < 0)],
        [torch.where(x > y, x, row), x.masked_fill(y > 0, -torch.inf)],
    )


def types(x, y):
    whole = (x * 10).long()
    return (
        [whole + 1, whole * 0.5, whole / 3, whole.int() + whole, (x > 0) + whole, whole.float()],
        [x.double() + y, x.half() * 2, x.bfloat16().float(), x.bool(), (x > 0) * y],
        [whole.sum(1), (x > 0).sum(), whole.abs(), whole.clamp(-3, 3)],
    )


def reductions(x, y):
    return (
        [x.sum(), x.sum((0, 2), keepdim=True), x.mean(1), x.amax(-1), x.amin((0, 1)), x.var(2)],
        [x.softmax(-1), x.softmax(1), x.log_softmax(-1), (x > 2).any(1), (x > -2).all(2)],
    )


def movement(x, y):
    return (
        [torch.cat([x, y], 1), torch.cat([x.mT, y.mT, x.mT], -1), torch.stack([x, y])],
        [x.permute(2, 0, 1).contiguous(), x[:, 1::2] + 1, x[0].expand(3, 4, 6) * 2],
        [x.mT.reshape(2, -1), *(part + 1 for part in x.split(2, -1))],
    )


def products(x, y):
    matrix, bias = y[0], y[1, :, 0]
    return (
        [x @ y.mT, x @ matrix.t(), torch.mm(x[0], matrix.t()), torch.bmm(x.mT, y)],
        [F.linear(x, matrix, bias), torch.addmm(bias, x[0], matrix.t(), beta=2, alpha=0.5)],
    )


def windows(x, y):
    image, filters = torch.cat([x, y])[None], y.reshape(-1)[:36].view(1, 4, 3, 3)
    return (
        [F.conv2d(image, filters, x[0, 0, :1], padding=1), F.conv2d(image, filters, stride=2)],
        [F.conv2d(image, filters.view(4, 1, 3, 3), padding=2, dilation=2, groups=4)],
        [F.conv1d(x, filters.view(3, 4, 3)), F.max_pool2d(image, 3, 2, 1), F.avg_pool2d(image, 2)],
        [F.adaptive_avg_pool2d(image, 1)],
    )


def norms(x, y):
    scale, channels = y[0, 0], y[0, :, 0]
    return (
        [F.layer_norm(x, (6,), scale, y[0, 1]), F.layer_norm(x, (4, 6)), F.group_norm(x, 2)],
        [F.rms_norm(x, (6,), scale, 1e-5), F.batch_norm(x, channels, channels.abs() + 1)],
    )


def attention(x, y):
    q, k, v = x[None], y[None], (x * y)[None]
    ids = (x[0] > 0).long() + 2 * (y[0] > 0)
    return (
        F.scaled_dot_product_attention(q, k, v),
        F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.3),
        F.scaled_dot_product_attention(q, k, v, x[0, :, :4] > 0),
        F.embedding(ids, y[1]),
    )


@pytest.mark.parametrize(
    "function", [unary, binary, types, reductions, movement, products, windows, norms, attention]
)
def test_operators_are_lowered_and_match(function, device):
    jitted = tt.jit(function, ["generated"], config=untuned(validate_numerics=False))
    assert_like_eager(
        jitted, function, lambda: [torch.randn(2, 4, 6, device=device) for _ in range(2)]
    )
    report = jitted.report()
    assert report["runs"] == 1
    assert [step["ops"] for step in regions(report, "torch")] == []
    assert report["lowered"] == report["operators"] > 0


def test_what_has_no_lowering_runs_in_the_library(device):
    def f(x):
        values, indices = x.exp().sort(1)
        spectrum = torch.fft.rfft(values)
        return indices + 1, spectrum.conj() * 1, spectrum.abs(), x.cumsum(0).view(torch.int32) > 0

    jitted = tt.jit(f, ["generated"], config=untuned())
    assert_like_eager(jitted, f, lambda: [torch.randn(3, 8, device=device)])
    assert jitted.report()["runs"] == 1
    assert 0 < jitted.report()["lowered"] < jitted.report()["operators"]


class ResNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(*self.layer(3, 8, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1))
        self.body = nn.Sequential(
            *self.layer(8, 16, 3, 2), nn.ReLU(True), *self.layer(16, 16, 3, 1)
        )
        self.shortcut = nn.Sequential(*self.layer(8, 16, 1, 2))
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 10))

    @staticmethod
    def layer(before, after, size, stride):
        norm = nn.BatchNorm2d(after)
        for each in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            nn.init.uniform_(each, 0.5, 1.5)
        return nn.Conv2d(before, after, size, stride, size // 2, bias=False), norm

    def forward(self, x):
        x = self.stem(x)
        y = self.body(x)
        y += self.shortcut(x)
        return self.head(y.relu_())


class Block(nn.Module):
    def __init__(self, is_causal):
        super().__init__()
        self.is_causal = is_causal
        self.qkv, self.out = nn.Linear(16, 48), nn.Linear(16, 16)
        self.norm1, self.norm2 = nn.LayerNorm(16), nn.LayerNorm(16)
        gelu = nn.GELU("tanh" if is_causal else "none")
        self.mlp = nn.Sequential(nn.Linear(16, 32), gelu, nn.Linear(32, 16), nn.Dropout(0.1))

    def attend(self, x, mask):
        q, k, v = (each.unflatten(2, (2, 8)).transpose(1, 2) for each in self.qkv(x).split(16, 2))
        heads = F.scaled_dot_product_attention(q, k, v, mask, is_causal=self.is_causal)
        return self.out(heads.transpose(1, 2).flatten(2))

    def forward(self, x, mask):
        if self.is_causal:
            x = x + self.attend(self.norm1(x), None)
            return x + self.mlp(self.norm2(x))
        x = self.norm1(x + self.attend(x, mask))
        return self.norm2(x + self.mlp(x))


class Transformer(nn.Module):
    """Like GPT-2 if it is causal, and else like BERT."""

    def __init__(self, is_causal):
        super().__init__()
        self.words, self.positions = nn.Embedding(50, 16), nn.Embedding(12, 16)
        self.blocks = nn.ModuleList(Block(is_causal) for _ in range(2))
        self.head = nn.Linear(16, 50, bias=False)
        self.words.weight = self.head.weight

    def forward(self, ids):
        x = self.words(ids) + self.positions(torch.arange(ids.shape[1], device=ids.device))
        for block in self.blocks:
            x = block(x, (ids > 5)[:, None, None])
        return {"logits": self.head(x), "hidden": x}


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_large_filters_are_packed_in_blocks(layout, device, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    model = nn.Sequential(nn.Conv2d(160, 96, 3, 2, 1), nn.ReLU()).eval()
    model, x = (
        each.to(device, memory_format=layout) for each in (model, torch.randn(2, 160, 5, 6))
    )
    compiled = tt.compile(model, (x,), untuned(executors=["generated"], freeze_weights=True))
    for _ in range(2):
        torch.testing.assert_close(run_plan(compiled, x), model(x))
        nn.init.normal_(model[0].weight, std=0.01)
    (region,) = regions(compiled.report(), "generated")
    assert f"%{16 if device.type == 'cpu' else 32}" in region["source_text"]


@pytest.mark.parametrize("kind", ["resnet", "bert", "gpt"])
def test_small_models_are_mostly_lowered(kind, device):
    def example():
        return (torch.randn(2, 3, 32, 32) if kind == "resnet" else torch.randint(50, (2, 12))).to(
            device
        )

    model = (ResNet() if kind == "resnet" else Transformer(kind == "gpt")).eval().to(device)
    config = untuned(executors=["generated"], freeze_weights=True)
    compiled = tt.compile(model, (example(),), config)
    x = example()
    torch.testing.assert_close(run_plan(compiled, x), model(x))
    report = compiled.report()
    assert report["lowered"] >= 0.9 * report["operators"]
    assert report["folded"] > 0
    assert not any("batch_norm" in op for step in regions(report) for op in step["ops"])
