"""A compiled model follows a change to anything that it reads, or refuses to run."""

import functools
import random
import sys
import types

import numpy as np
import pytest
import torch
import torch._inductor.config
from test_models_common import assert_matches, in_library, mlp, never_eagerly, run_plan
from torch import nn

import tuneyard as tt

TEMPERATURE = 1.0


@pytest.fixture(autouse=True)
def _without_gradients(monkeypatch):
    monkeypatch.setitem(globals(), "TEMPERATURE", 1.0)
    with torch.no_grad(), never_eagerly():
        yield


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.last = nn.Linear(4, 4, bias=False), nn.LeakyReLU()
        self.act, self.config = torch.sin, types.SimpleNamespace(scale=1.0)
        self.gains, self._gain = [1.0], 1.0
        self.eval()

    def forward(self, x):
        scale = self.config.scale * sum(self.gains) * self._gain / TEMPERATURE
        return self.last(self.act(self.layer(x))) * scale


class Untraceable(Net):
    @torch.compiler.disable
    def forward(self, x):
        return super().forward(x)


def assign(owner, name, value):
    """Gives what undoes it."""
    old = getattr(owner, name)
    setattr(owner, name, value)
    return lambda: setattr(owner, name, old)


CHANGES = {
    "scale": lambda model: assign(model.config, "scale", 2.0),
    "gains": lambda model: model.gains.append(2.0) or (lambda: model.gains.pop()),
    "_gain": lambda model: assign(model, "_gain", 3.0),
    "act": lambda model: assign(model, "act", torch.cos),
    "TEMPERATURE": lambda model: assign(sys.modules[__name__], "TEMPERATURE", 0.1),
    r"layer\.bias": lambda model: assign(model.layer, "bias", nn.Parameter(torch.ones(4))),
    "hook": lambda model: model.layer.register_forward_hook(lambda _m, _x, y: -y).remove,
    "last": lambda model: assign(model, "last", nn.Tanh().eval()),
}


@pytest.mark.parametrize("kind", [Net, Untraceable])
def test_jit_follows_a_change(kind):
    model, x = kind(), torch.randn(9, 4)
    jitted = tt.jit(model, config=in_library())
    assert_matches(jitted, model, x)
    for change in (CHANGES["TEMPERATURE"], CHANGES["act"]):
        change(model)
        torch.testing.assert_close(jitted(x), model(x))
        assert jitted.report()["runs"] == 1


@pytest.mark.parametrize("kind", [Net, Untraceable])
def test_a_compiled_model_refuses_after_each_kind_of_change(kind):
    model, x = kind(), torch.randn(9, 4)
    compiled = tt.compile(model, (x,), in_library())
    for what, change in CHANGES.items():
        undo = change(model)
        reason = what if kind is Net else "other calls"
        with pytest.raises(tt.InputError, match=f"has changed.*{reason}.*compile it again"):
            compiled(x)
        undo()
        assert_matches(compiled, model, x)


def test_inductors_freezing_has_no_say_in_the_guards():
    model, x = Net(), torch.randn(9, 4)
    with torch._inductor.config.patch(freezing=True):
        compiled = tt.compile(model, (x,), in_library())
    model._gain = 2.0
    with pytest.raises(tt.InputError, match=r"_gain.*no longer holds"):
        compiled(x)


def test_a_changed_model_is_not_saved(tmp_path):
    model = Net()
    compiled = tt.compile(model, (torch.randn(9, 4),), in_library())
    model._gain = 2.0
    with pytest.raises(tt.InputError, match="has changed"):
        compiled.save(tmp_path / "artifact")


def test_a_weight_of_another_shape_needs_another_graph():
    model, x = mlp(), torch.randn(2, 8)
    compiled, jitted = tt.compile(model, (x,), in_library()), tt.jit(model, config=in_library())
    assert_matches(jitted, model, x)
    model[2].bias = nn.Parameter(torch.ones(1))
    with pytest.raises(tt.InputError, match=r"2\.bias was float32\(4\), but is now float32\(1\)"):
        compiled(x)
    torch.testing.assert_close(jitted(x), model(x))


@pytest.mark.parametrize("kind", [Net, Untraceable])
def test_a_change_that_leaves_the_graph_as_it_is_keeps_the_plan(kind):
    model, x = kind(), torch.randn(9, 4)
    compiled = tt.compile(model, (x,), in_library())
    model.layer = nn.Linear(4, 4, bias=False).eval()
    assert_matches(compiled, model, x)
    model.gains = [0.5, 0.5]
    assert_matches(compiled, model, x)


def test_tensors_and_arrays_outside_any_module_are_followed():
    tensors, array = [torch.ones(3), torch.ones(1)], np.ones(3, np.float32)
    functions = [
        lambda x: x * tensors[0] + len(tensors[1]),
        lambda x: x * torch.tensor(array) + torch.from_numpy(array),
    ]
    changes = [
        lambda: tensors.__setitem__(0, torch.randn(3)),
        lambda: tensors[0].data.__setitem__(1, 5),
        lambda: setattr(tensors[0], "data", torch.randn(3)),
        lambda: tensors.__setitem__(1, torch.ones(2)),
        lambda: array.__setitem__(1, 7),
    ]
    x, pairs = torch.randn(3), [(tt.jit(f, config=in_library()), f) for f in functions]
    for change in [lambda: None, *changes]:
        change()
        for jitted, function in pairs:
            torch.testing.assert_close(jitted(x), function(x))


def test_weights_that_are_no_longer_tied_need_another_graph():
    model, x = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4)).eval(), torch.randn(2, 4)
    model[1].weight = model[0].weight
    model[1].bias.data = model[0].bias.data
    jitted = tt.jit(model, config=in_library())
    assert_matches(jitted, model, x)
    model[1].bias.data = torch.randn(4)
    torch.testing.assert_close(jitted(x), model(x))
    model[0].weight = nn.Parameter(torch.randn(4, 4))
    torch.testing.assert_close(jitted(x), model(x))


class Counting(nn.Linear):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return super().forward(x)


def test_what_a_forward_counts_is_no_setting():
    model, x = Counting(3, 3).eval(), torch.randn(3)
    compiled = tt.compile(model, (x,), in_library())
    assert_matches(compiled, model, x)
    with torch.enable_grad():
        assert run_plan(compiled, x).requires_grad


def test_a_model_that_changes_from_call_to_call_runs_eagerly():
    class Stepping(Counting):
        def forward(self, x):
            return super().forward(x) * 0 + self.calls

    functions = [Stepping(3, 3).eval(), lambda x: x + random.random()]
    for function in functions:
        jitted = tt.jit(function, config=in_library())
        with pytest.warns(UserWarning, match="eagerly"):
            assert not torch.equal(jitted(torch.ones(3)), jitted(torch.ones(3)))


def test_a_model_may_fill_caches_of_its_own_at_its_first_call():
    table = functools.cache(lambda size: torch.arange(size) / 2)

    class Caching(nn.Module):
        mask = None

        def forward(self, x):
            if self.mask is None:
                self.mask = torch.ones(len(x)).cumsum(0)
            return x * self.mask + table(len(x))

    model, x = Caching().eval(), torch.randn(3)
    assert_matches(tt.compile(model, (x,), in_library()), model, x)
    assert type(model.mask) is type(table(3)) is torch.Tensor


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize("stored", [lambda x, y: y, lambda x, y: x[0]], ids=["output", "input"])
def test_a_hook_that_stores_a_tensor_runs_eagerly_while_it_is_there(is_late, stored):
    model, seen, x = mlp(), {}, torch.randn(2, 8)
    compiled = tt.compile(model, (x,), in_library()) if is_late else None
    with model[0].register_forward_hook(lambda _m, x, y: seen.update(it=stored(x, y))):
        compiled = compiled or tt.compile(model, (x,), in_library())
        assert not seen
        with pytest.warns(UserWarning, match="eagerly.*stores a tensor"):
            compiled(-x)
        assert torch.equal(seen["it"], stored([-x], model[0].forward(-x)))
    assert_matches(compiled, model, x)


def test_a_late_hook_on_an_untraceable_model_stores_real_tensors():
    model, seen, x = Untraceable(), [], torch.randn(2, 4)
    compiled = tt.compile(model, (x,), in_library())
    model.layer.register_forward_hook(lambda _m, _x, y: seen.append(y))
    with pytest.warns(UserWarning, match="eagerly.*stores a tensor"):
        compiled(x)
    torch.testing.assert_close(seen, [model.layer.forward(x)])


def test_no_mode_of_gradients_has_the_model_captured_again():
    model, x = Counting(3, 3).eval(), torch.randn(3)
    compiled = tt.compile(model, (x,), in_library())
    (variant,) = compiled._plans.values()
    guards = variant._guards
    model.requires_grad_(False)
    for mode in (torch.inference_mode, torch.enable_grad, torch.no_grad):
        with mode():
            run_plan(compiled, x)
    assert variant._guards is guards
