"""Training through a GPU's fused attention, which kernels for the CPU stand in for here."""

import itertools
import math

import pytest
import torch
import torch.nn.functional as F
from test_models_common import never_eagerly, untuned
from torch import nn

import tuneyard as tt

aten = torch.ops.aten
LENGTH = 13


def attend(q, k, v, bias=None):
    assert q.dtype == torch.float32, "there is no kernel for float64"
    assert bias is None or bias.stride(2) % 8 == 0, "the mask's rows are not aligned"
    scores = q @ k.mT / math.sqrt(q.shape[-1]) + (0 if bias is None else bias)
    return scores.softmax(-1), scores.logsumexp(-1)


def slopes(slope, q, k, v, bias=None):
    weights, _ = attend(q, k, v, bias)
    of_weights = slope @ v.mT
    of_scores = weights * (of_weights - (weights * of_weights).sum(-1, keepdim=True))
    of_scores = of_scores / math.sqrt(q.shape[-1])
    return of_scores @ k, of_scores.mT @ q, weights.mT @ slope


@pytest.fixture(autouse=True)
def _stand_ins():
    junk = itertools.count(1)

    def unwritten(shape=(), dtype=torch.int64):
        return torch.full(shape, next(junk), dtype=dtype)

    def efficient(q, k, v, bias, *_, **__):
        weights, sums = attend(q, k, v, bias)
        return weights @ v, F.pad(sums, (0, -LENGTH % 32)), unwritten(), unwritten()

    def fused(q, k, v, *seeds):
        weights, sums = attend(q, k, v)
        return weights @ v, sums, None, None, LENGTH, LENGTH, *seeds, q.new_empty(0)

    def flash(q, k, v, *_, **__):
        return fused(q, k, v, unwritten((2,), torch.uint64), unwritten((), torch.uint64))

    def cudnn(q, k, v, *_, **__):
        result, sums, *others = fused(q, k, v, unwritten(), unwritten())
        return result, sums[..., None], *others

    backward = {
        efficient: lambda *given, **_: (*slopes(*given[:5]), None),
        flash: lambda *given, **_: slopes(*given[:4]),
        cudnn: lambda *given, **_: slopes(*given[:4]),
    }
    with torch.library._scoped_library("aten", "IMPL") as library:
        for forward, gradients in backward.items():
            name = f"_scaled_dot_product_{forward.__name__}_attention"
            library.impl(name, forward, "CPU")
            library.impl(f"{name}_backward", gradients, "CPU")
        yield


class Attention(nn.Module):
    def __init__(self, kernel, dropout=0.0):
        super().__init__()
        self.key, self.mask = nn.Linear(16, 16), nn.Buffer(torch.randn(LENGTH, LENGTH))
        self.kernel, self.dropout = kernel, dropout

    def forward(self, x):
        given = (x, self.key(x), x)
        if self.kernel == "flash":
            return aten._scaled_dot_product_flash_attention(*given, self.dropout)[0]
        if self.kernel == "cudnn":
            return aten._scaled_dot_product_cudnn_attention(*given, None, True, self.dropout)[0]
        mask = F.pad(self.mask, (0, 3))[:, :LENGTH].expand(2, 4, -1, -1)
        return aten._scaled_dot_product_efficient_attention(*given, mask, True, self.dropout)[0]


def gradient_of(f, model, x):
    model.zero_grad()
    f(x).square().sum().backward()
    return model.key.weight.grad


@pytest.mark.parametrize(
    ("kernel", "dropout"),
    [("efficient", 0.0), ("flash", 0.0), ("cudnn", 0.0), ("flash", 0.5), ("cudnn", 0.5)],
)
def test_both_passes_are_planned_whatever_the_seeds_hold(kernel, dropout):
    model, x = Attention(kernel, dropout), torch.randn(2, 4, LENGTH, 16)
    f = tt.jit(model, config=untuned(executors=["generated"]))
    with never_eagerly():
        ours = gradient_of(f, model, x)
    torch.testing.assert_close(ours, gradient_of(model, model, x), atol=1e-4, rtol=1e-4)
    assert [each["runs"] for each in f.reports()] == [1, 1]


@pytest.mark.filterwarnings("ignore:tuneyard runs")
def test_a_check_in_float64_gives_the_kernel_its_own_types_and_strides():
    model, x = Attention("efficient"), torch.randn(2, 4, LENGTH, 16)
    f = tt.jit(model, config=untuned(executors=["generated"], rtol=1e-12, atol=1e-12))
    ours = gradient_of(f, model, x)
    torch.testing.assert_close(ours, gradient_of(model, model, x), atol=1e-4, rtol=1e-4)


def test_seeds_that_would_be_on_the_host_leave_the_step_to_eager():
    model, x = Attention("efficient", 0.5), torch.randn(2, 4, LENGTH, 16)
    with pytest.warns(UserWarning, match="dropout in PyTorch's memory-efficient attention"):
        ours = gradient_of(tt.jit(model, config=untuned()), model, x)
    torch.testing.assert_close(ours, gradient_of(model, model, x))
