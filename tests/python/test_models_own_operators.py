"""Operators that this process has, and workers do not."""

import torch
from torch import nn

import tuneyard as tt

CALLS = []


@torch.library.custom_op("tuneyard_own::ranked", mutates_args=())
def ranked(x: torch.Tensor, scale: float) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    CALLS.append(scale)
    return x.T.contiguous() * scale, x.argmax(0), x.sum()


@ranked.register_fake
def _(x, scale):
    return x.new_empty(x.shape[::-1]), x.new_empty(x.shape[1], dtype=torch.int64), x.new_empty(())


@torch.library.custom_op("tuneyard_own::halved", mutates_args=())
def halved(x: torch.Tensor) -> torch.Tensor:
    return x / 2


halved.register_fake(torch.empty_like)


class Ranking(nn.Linear):
    def forward(self, x):
        turned, best, _ = ranked(super().forward(x).relu(), 2.0)
        return turned[best].tanh() + halved(self.bias)[:, None] + halved(torch.arange(4.0))


def own_steps(report):
    return [each for each in report["steps"] if each["ops"][0].startswith("tuneyard_own::")]


@torch.no_grad()
def test_the_rest_is_tuned_by_workers_and_the_operator_is_timed_here():
    model, x = Ranking(16, 16).eval(), torch.randn(4, 16)
    options = {"optimization_level": 1, "time_budget": 1, "allow_gpu": False}
    compiled = tt.compile(model, (x,), tt.CompileConfig(**options))
    report = compiled.report()
    assert len(own_steps(report)) == 2
    assert {each["source"] for each in [report, *report["steps"]]} == {"measured"}
    assert report["seconds"] > sum(each["seconds"] for each in own_steps(report)) > 0
    assert "measured" in [each["source"] for each in report["runners_up"]]

    # Timing it takes no calls but the user's.
    CALLS.clear()
    torch.testing.assert_close(compiled(x), model(x))
    assert len(CALLS) == 2

    # What this process has measured is in neither the key nor the stored plan.
    again = tt.compile(model, (x,), tt.CompileConfig(**options, validate_numerics=False))
    report = again.report()
    assert (report["trials"], report["source"]) == (0, "predicted")
    assert {each["source"] for each in own_steps(report)} == {"predicted"}
    again(x)
    report = again.report()
    assert report["source"] == "cached"
    assert {each["source"] for each in own_steps(report)} == {"measured"}


@torch.no_grad()
def test_one_that_is_folded_into_frozen_weights_does_not_stop_the_race():
    model, x = Ranking(16, 16).eval(), torch.randn(4, 16)
    config = tt.CompileConfig(
        optimization_level=1, allow_gpu=False, executors=["torch"], freeze_weights=True
    )
    report = tt.compile(model, (x,), config).report()
    assert (report["source"], len(own_steps(report))) == ("measured", 1)
