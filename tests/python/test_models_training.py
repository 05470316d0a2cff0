"""Both passes of a training step are planned, and give what eager gives."""

import copy
import json

import pytest
import torch
from test_models_common import IN_LIBRARY, front_end, in_library, mlp, never_eagerly, regions
from torch import nn

import tuneyard as tt

FRONT_ENDS = pytest.mark.parametrize("name", ["jit", "torch.compile"])
GENERATED = {"optimization_level": 0, "executors": ["generated"]}


def train(f, model, batches):
    """The losses, and then the weights and buffers."""
    torch.manual_seed(1)
    optimiser, losses = torch.optim.SGD(model.parameters(), lr=0.05), []
    for x in batches:
        optimiser.zero_grad()
        losses.append(f(x).square().mean())
        losses[-1].backward()
        optimiser.step()
    return losses, model.state_dict()


def assert_trains_like_eager(f, model, batches):
    twin = copy.deepcopy(model)
    with never_eagerly():
        torch.testing.assert_close(train(f, model, batches), train(twin, twin, batches))


def ops_in(report, kind):
    return " ".join(op for step in regions(report, kind) for op in step["ops"])


@FRONT_ENDS
def test_dropout_draws_eagers_masks_and_a_norm_keeps_its_statistics(name):
    model = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.Dropout(0.3), nn.Linear(16, 4))
    batches = torch.randn(3, 6, 8)
    f, report = front_end(name, model, batches[0], **IN_LIBRARY)
    assert_trains_like_eager(f, model, batches)
    assert report()["name"].endswith("_backward")
    assert report()["runs"] == len(batches)
    assert model[1].num_batches_tracked == len(batches)


def test_the_gradients_of_a_transformers_layer_are_generated():
    layer = nn.TransformerEncoderLayer(16, 2, 24, activation="gelu", batch_first=True)
    model = nn.Sequential(nn.Embedding(10, 16, padding_idx=0), layer, nn.Linear(16, 3))
    f = tt.jit(model, config=tt.CompileConfig(**GENERATED))
    assert_trains_like_eager(f, model, torch.randint(10, (2, 3, 7)))
    forward, backward = f.reports()
    assert forward["runs"] == backward["runs"] == 2
    assert "mm" in ops_in(backward, "generated")
    assert "norm" not in ops_in(backward, "torch")


def test_the_gradients_of_convolutions_are_generated():
    model = nn.Sequential(
        nn.Conv2d(3, 32, 3, stride=2, padding=1),
        nn.Tanh(),
        nn.Conv2d(32, 32, 3, padding=1, bias=False),
        nn.BatchNorm2d(32),
        nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(32, 8, 3, stride=2),
    )
    f = tt.jit(model, config=tt.CompileConfig(**GENERATED))
    assert_trains_like_eager(f, model, torch.randn(2, 4, 3, 21, 18))
    backward = f.reports()[1]
    assert "convolution_backward" in ops_in(backward, "generated")
    assert "winograd" in [step["algorithm"] for step in regions(backward, "generated")]


def test_only_a_shape_that_recurs_gets_plans_of_its_own():
    model = mlp().train()
    f = tt.jit(model, config=in_library())
    assert_trains_like_eager(f, model, [torch.randn(rows, 8) for rows in (4, 4, 3, 4, 5, 4)])
    assert sum(each["runs"] for each in f.reports()) == 2 * 4
    assert_trains_like_eager(f, model, torch.randn(9, 6, 8))
    assert sum(each["runs"] for each in f.reports()) == 2 * (4 + 2)


@FRONT_ENDS
def test_calls_may_pile_up_before_their_backward_passes_and_have_second_derivatives(name):
    def use(f, model, x):
        torch.manual_seed(1)
        first, second = f(x), f(x * 2)
        second.sum().backward(retain_graph=True)
        (slope,) = torch.autograd.grad(first.square().sum(), x, create_graph=True)
        (slope.square().sum() + second.sum()).backward()
        return slope, x.grad, [p.grad for p in model.parameters()], torch.rand(1)

    model = nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.5), nn.Tanh(), nn.Linear(8, 4)).double()
    twin, x = copy.deepcopy(model), torch.randn(4, 8, dtype=torch.double)
    f, _ = front_end(name, model, x, **IN_LIBRARY)
    with never_eagerly():
        actual = use(f, model, x.clone().requires_grad_())
    torch.testing.assert_close(actual, use(twin, twin, x.clone().requires_grad_()))


def test_a_function_is_planned_for_training_once_it_has_had_a_backward_pass():
    model = mlp()
    f = tt.jit(lambda x: model(x).sigmoid(), config=in_library())
    x = torch.randn(4, 8)
    f(x), f(x)
    assert len(f.reports()) == 1
    twin = copy.deepcopy(model)
    expected = train(lambda x: twin(x).sigmoid(), twin, [x] * 3)
    torch.testing.assert_close(train(f, model, [x] * 3), expected)
    assert [each["runs"] for each in f.reports()[1:]] == [2, 2]


def test_a_mask_that_rounding_tips_does_not_rule_a_plan_out():
    model = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 1, bias=False))
    model[2].weight.requires_grad_(False)
    x = torch.randn(512, 256)
    with torch.no_grad():
        # A few sums cancel, so that their signs depend on the order of their terms.
        model[0].bias[:12] = -(model[0].weight[:12].double() @ x[0].double())
    f = tt.jit(model, config=tt.CompileConfig(**GENERATED))
    with never_eagerly():
        f(x).sum().backward()
    assert [each["runs"] > 0 for each in f.reports()] == [True, True]


def test_a_backward_pass_whose_every_plan_fails_runs_eagerly(monkeypatch):
    compile_model = tt._core.compile_model

    def failing_backwards(graph, *others):
        if json.loads(graph).get("backward"):
            raise tt.Error("every plan has failed")
        return compile_model(graph, *others)

    monkeypatch.setattr(tt._core, "compile_model", failing_backwards)
    model, batches = nn.Sequential(nn.Linear(8, 4), nn.Tanh()), torch.randn(2, 6, 8)
    f, twin = tt.jit(model, config=tt.CompileConfig(**GENERATED)), copy.deepcopy(model)
    with pytest.warns(UserWarning, match="backward pass .* eagerly, since every plan has failed"):
        torch.testing.assert_close(train(f, model, batches), train(twin, twin, batches))


def test_a_deep_pass_is_checked_on_values_that_do_not_overflow():
    # Both passes take the weights as inputs, which a worker makes up.
    model = nn.Sequential(*(nn.Linear(256, 256, bias=False) for _ in range(48)))
    for layer in model:
        nn.init.orthogonal_(layer.weight)
    f = tt.jit(model, config=tt.CompileConfig(optimization_level=1, executors=["generated"]))
    with never_eagerly():
        f(torch.randn(8, 256)).sum().backward()
    assert [each["runs"] > 0 for each in f.reports()] == [True, True]
