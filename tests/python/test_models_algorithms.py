"""A plan's own layouts and algorithms leave no trace in its results."""

import pytest
import torch
from test_models_common import regions, run_plan, untuned
from torch import nn

import tuneyard as tt


def generated(model, x, **options):
    return tt.compile(model.eval(), (x,), untuned(executors=["generated"], **options))


def algorithms_of(compiled):
    return [step["algorithm"] for step in regions(compiled.report(), "generated")]


@pytest.mark.parametrize(
    ("is_frozen", "shape", "padding"),
    [(True, (1, 40, 9, 7), 1), (True, (2, 32, 8, 11), (0, 2)), (False, (3, 67, 13, 10), 1)],
)
@torch.no_grad()
def test_winograd_keeps_infinities_and_nans_within_their_windows(is_frozen, shape, padding):
    model, x = nn.Conv2d(shape[1], 37 if is_frozen else 64, 3, padding=padding), torch.randn(shape)
    x = x.to(memory_format=torch.channels_last)
    compiled = generated(model, x, freeze_weights=is_frozen)
    assert "winograd" in algorithms_of(compiled)
    torch.testing.assert_close(run_plan(compiled, x), model(x))
    x[0, 3, 0, 0], x[0, 5, 4, 3], x[-1, 0, -1, -1] = -torch.inf, torch.inf, torch.nan
    torch.testing.assert_close(run_plan(compiled, x), model(x), equal_nan=True)


@torch.no_grad()
def test_frozen_weights_are_read_in_blocks_that_need_not_divide_them():
    model, x = nn.Sequential(nn.Linear(300, 203), nn.GELU()), torch.randn(45, 300)
    compiled = generated(model, x, freeze_weights=True)
    assert algorithms_of(compiled) == ["blocked"]
    torch.testing.assert_close(run_plan(compiled, x), model(x))
    model[0].weight.mul_(-2)
    torch.testing.assert_close(run_plan(compiled, x), model(x))


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.wide, self.deep = nn.Conv2d(3, 24, 3), nn.Conv2d(24, 24, 5, 2, 2, groups=24)
        self.narrow = nn.Conv2d(24, 10, 1)

    def forward(self, x):
        first = self.wide(x).relu()
        second = self.deep(first)
        third = self.narrow(second * second.mean((2, 3), keepdim=True).sigmoid())
        return first[:, 4:, ::2], second.flatten(1).cumsum(1), third, third.flatten(2).mT


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@torch.no_grad()
def test_views_libtorch_and_the_caller_see_eagers_tensors_between_convolutions(layout):
    model, x = Branches(), torch.randn(2, 3, 13, 11).to(memory_format=layout)
    compiled = generated(model, x, freeze_weights=True)
    torch.testing.assert_close(run_plan(compiled, x), model(x), check_stride=True)


@torch.no_grad()
def test_erf_and_tanh_reach_their_ends_exactly():
    class Ends(nn.Module):
        def forward(self, x):
            return x.erf(), x.tanh()

    far = torch.cat([torch.logspace(1.1, 38, 40), torch.tensor([torch.inf])])
    x = torch.cat([far, -far])
    compiled = generated(Ends(), x)
    assert [each.tolist() for each in run_plan(compiled, x)] == [x.sign().tolist()] * 2
    x = torch.linspace(3, 12, len(x))
    assert all(each.max() <= 1 for each in run_plan(compiled, x))
