"""Wherever autograd records, a compiled model gives eager's gradients."""

import copy
import warnings

import pytest
import torch
from test_models_common import FRONT_ENDS, IN_LIBRARY, front_end, in_library, mlp, never_eagerly
from torch import nn
from torch.autograd import forward_ad

import tuneyard as tt


def compare(name, model, use, runs_plan=True):
    """`use(f, model, x)` gives anything to compare, beside the gradients that it leaves."""
    x, outcomes = torch.randn(4, 8, dtype=next(model.parameters()).dtype), []
    for is_compiled in (False, True):
        own, leaf = copy.deepcopy(model), x.clone().requires_grad_()
        f, report = front_end(name, own, x, **IN_LIBRARY) if is_compiled else (own, None)
        torch.manual_seed(1)
        with never_eagerly() if runs_plan else warnings.catch_warnings(action="ignore"):
            result = use(f, own, leaf)
        outcomes.append((result, leaf.grad, [p.grad for p in own.parameters()], own.state_dict()))
    torch.testing.assert_close(outcomes[1], outcomes[0])
    assert not runs_plan or report()["runs"] > 0


class Around(nn.Module):
    """`body(self, x)` is its forward."""

    def __init__(self, body):
        super().__init__()
        self.first, self.second, self.body = nn.Linear(8, 8), nn.Linear(8, 8), body
        self.total = nn.Buffer(torch.ones(8))
        self.eval()

    def forward(self, x):
        return self.body(self, x)


def backward(f, _model, x):
    f(x).square().sum().backward()


def features_and_logits(self, x):
    features = self.first(x).tanh()
    top, _ = (middle := self.second(features) + features).max(1)
    return features, middle.sin() * top[:, None] + features * x, top, middle.t(), features


@FRONT_ENDS
def test_an_output_gets_the_gradients_of_those_that_are_computed_from_it(name):
    def attribute(f, _model, x):
        features, logits, top, turned, _ = f(x)
        (direct,) = torch.autograd.grad(logits.sum(), features, retain_graph=True)
        (slope,) = torch.autograd.grad(logits.square().sum(), top, create_graph=True)
        slope.sum().backward(retain_graph=True)
        features.retain_grad()
        top.register_hook(lambda gradient: gradient * 3)
        (logits.square().sum() + top.sum() + turned[0].sum()).backward()
        return direct, slope, features.grad

    compare(name, Around(features_and_logits).double(), attribute)


@FRONT_ENDS
def test_gradients_of_gradients_reach_an_output_too(name):
    def penalise(f, _model, x):
        features, logits, *_ = f(x)
        (slope,) = torch.autograd.grad(logits.square().sum(), features, create_graph=True)
        (bend,) = torch.autograd.grad(slope.square().sum(), features, create_graph=True)
        bend.square().sum().backward()
        return bend

    compare(name, Around(features_and_logits).double(), penalise)


@FRONT_ENDS
def test_an_output_that_is_a_view_gets_the_gradients_of_its_own_views_and_uses(name):
    def views(self, x):
        turned, rows = self.first(x).tanh().t(), x[1:]
        return turned, rows, turned[:, 0], turned, turned.view_as(turned), self.second(rows)

    def use(f, _model, x):
        outputs = f(x)
        total = sum(each.square().sum() * i for i, each in enumerate(outputs, 1))
        return torch.autograd.grad(total, [*outputs, x])

    compare(name, Around(views).double(), use)


@FRONT_ENDS
def test_a_backbone_in_eval_mode_learns_under_a_head(name):
    def train(f, model, x):
        optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
        model[0].bias.requires_grad_(False)
        for _ in range(3):
            optimiser.zero_grad()
            backward(f, model, x.detach())
            optimiser.step()

    compare(name, nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.ReLU()).eval(), train)


@FRONT_ENDS
def test_hooks_retained_graphs_and_double_backward(name):
    def use(f, model, x):
        model.first.weight.register_hook(lambda gradient: gradient * 2)
        loss = f(x * model.first.bias).square().sum()
        (slope,) = torch.autograd.grad(loss, x, create_graph=True)
        slope.square().sum().backward(retain_graph=True)
        loss.backward()
        with pytest.raises(RuntimeError, match="second time"):
            loss.backward()

    compare(name, Around(lambda self, x: self.second(self.first(x).tanh())), use)


@FRONT_ENDS
def test_outputs_that_are_views_or_have_no_gradient(name):
    def body(self, x):
        y, z = self.first(x), (x * 2).exp()
        with torch.no_grad():
            fixed = self.second(x)
        views = y, y[:, 0], z[:3], z[1:2].expand(2, 8), x[1:].t(), self.second.bias[2:]
        return *views, y.detach(), x.detach(), y.argmax(1), fixed, self.second.weight * 2

    def use(f, _model, x):
        *outputs, _unused = f(x)
        outputs[0].mul_(3)
        sum(each.square().sum() for each in outputs).backward()
        return [each.requires_grad for each in outputs]

    compare(name, Around(body), use)


@FRONT_ENDS
def test_the_backward_pass_is_that_of_the_call_whatever_has_changed_since(name):
    def use(f, model, x):
        with torch.autocast("cpu"):
            y = f(x)
        model.train()
        model.scale = 5
        y.float().sum().backward()

    model = Around(lambda self, x: nn.functional.dropout(self.first(x), 0.5, self.training))
    model.body, model.scale = lambda self, x, f=model.body: f(self, x) * self.scale, 2
    compare(name, model, use)


@FRONT_ENDS
def test_a_weight_that_is_written_before_the_backward_pass_is_an_error(name):
    def use(f, model, x):
        y = f(x)
        model[2].weight.detach().add_(1)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            y.sum().backward()
        model.zero_grad()

    compare(name, mlp(), use)


@FRONT_ENDS
def test_writes_happen_once_and_gradients_see_the_values_of_their_call(name):
    def body(self, x):
        self.total += 1
        return self.first(x.mul_(2) + self.total)

    def use(f, _model, x):
        inputs = [x.detach().clone() for _ in range(2)]
        sum(f(each).square().sum() for each in inputs).backward()
        return inputs

    compare(name, Around(body), use)


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(_context, x):
        return x.view_as(x)

    @staticmethod
    def backward(_context, gradient):
        return -gradient


def hooked(self, x):
    if (y := self.first(x)).requires_grad:
        y.register_hook(torch.neg)
    return y * 2


BEYOND_A_PLAN = {
    "hook": hooked,
    "random": lambda self, x: nn.functional.dropout(self.first(x).t()),
    "function": lambda self, x: Reverse.apply(self.first(x)),
    "written": lambda self, x: self.first(x.relu_()),
    "stored": lambda self, x: self.total.add_(self.first(x)[0]) * 2,
    "branch": lambda self, x: self.first(x) * (2 if torch.is_grad_enabled() else 3),
}


@pytest.mark.parametrize("name", ["jit", "torch.compile"])
@pytest.mark.parametrize("body", BEYOND_A_PLAN.values(), ids=BEYOND_A_PLAN)
def test_what_cannot_be_recomputed_runs_eagerly(name, body):
    compare(name, Around(body), lambda f, model, x: backward(f, model, x * 1), runs_plan=False)


def test_a_backward_hook_that_is_added_later_runs():
    def use(f, model, x):
        backward(f, model, x)
        model[0].register_full_backward_hook(lambda _m, inputs, _outputs: (inputs[0] * 3,))
        backward(f, model, x)

    compare("compile", mlp(), use, runs_plan=False)


@FRONT_ENDS
def test_tensors_in_a_closure_get_their_gradients(name):
    x, leaf = torch.randn(3), torch.randn(3, requires_grad=True)
    derived = [leaf.exp()]

    def f(x):
        return (x * leaf + derived[0]).sin()

    compiled, report = front_end(name, f, x, **IN_LIBRARY)
    gradients = []
    for callee in (f, compiled, compiled):
        derived[0] = leaf.exp()
        with never_eagerly():
            gradients += torch.autograd.grad(callee(x).sum(), leaf)
    torch.testing.assert_close(gradients[1:], gradients[:1] * 2)
    assert report()["runs"] > 0


def test_a_chain_of_modules_gives_gradients_in_both_directions():
    model, x = mlp(), torch.randn(2, 8)
    chain = tt.compile_modules(list(model), (x,), config=in_library())
    found = [torch.autograd.grad(f(x).sum(), [*model.parameters()]) for f in (chain, model)]
    torch.testing.assert_close(*found)
    assert chain.report()["runs"] == 1
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, x)
        torch.testing.assert_close(*(forward_ad.unpack_dual(f(dual))[1] for f in (chain, model)))
