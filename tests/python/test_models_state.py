"""Compiling leaves a model consistent, and its calls give eager's answers from the first on."""

import random
import warnings

import numpy as np
import pytest
import torch
from test_models_common import assert_matches, in_library, never_eagerly, run_plan
from torch import nn

import tuneyard as tt


class Stateful(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.body, self.ready, self.step, self.h = body, False, 0, None
        self.scale, self.mean = nn.Buffer(torch.ones(2)), nn.Buffer(torch.zeros(2))
        self.first, self.second = nn.Linear(2, 2), nn.Linear(2, 2)
        self.eval()

    def forward(self, x):
        return self.body(self, x)


def jit(model):
    return tt.jit(model, config=in_library())


def calibrates(self, x):
    if not self.ready:
        self.scale.copy_(x.std())
        self.ready = True
    return x * self.scale


def averages(self, x):
    calibrates(self, x)
    return x * self.scale.add_(1)


def steps(self, x):
    self.step += 1
    return x * self.step


def recurs(self, x):
    self.h = x * 1 if self.h is None else self.h + x
    return self.h * 2


def replaces_data(self, x):
    self.scale.data = self.scale.data * 2
    return x * self.scale


def writes_and_stores(self, x):
    self.h = x + self.scale.add_(1)
    return x * 2


def updates_statistics(self, x):
    return torch.batch_norm_update_stats(x, self.mean, self.scale, 0.1)[0]


def draws(_self, x):
    return x + random.random() + np.random.rand()


PLANNED = [calibrates, updates_statistics]


@pytest.mark.parametrize(
    "body", [*PLANNED, averages, steps, recurs, replaces_data, writes_and_stores, draws]
)
@torch.no_grad()
def test_calls_and_the_state_after_them_are_eagers(body):
    inputs, outcomes = torch.randn(3, 4, 2), []
    for wrap in (lambda model: model, jit):
        random.seed(1), np.random.seed(1)
        f = wrap(model := Stateful(body))
        with never_eagerly() if body in PLANNED else warnings.catch_warnings(action="ignore"):
            results = [f(x) for x in inputs]
        outcomes.append((results, model.scale, model.mean, model.h, model.step, random.random()))
    torch.testing.assert_close(outcomes[1], outcomes[0])


CALLS = 0


class Tally:
    __slots__ = ("calls",)
    total = 0

    def count(self):
        global CALLS  # noqa: PLW0603
        CALLS += 1
        return CALLS


def warms_up(self, x):
    self.step += 1
    return x * (2 if self.step > 5 else 3)


def counts_in_a_slot(self, x):
    self.tally.calls += 1
    return x * (2 if self.tally.calls > 5 else 3)


def counts_in_a_class(_self, x):
    Tally.total += 1
    return x * (2 if Tally.total > 5 else 3)


def skips_at_times(self, x):
    self.step += 1
    return x if self.step % 5 == 0 else x * 3


def counts_with_gradients(self, x):
    self.step += 1 + torch.is_grad_enabled()
    return x * self.first.bias


def counts_in_a_global(self, x):
    return x * (2 if self.tally.count() > 5 else 3)


def counts_more_later(self, x):
    if self.step >= 5:
        self.ready += 1
    return warms_up(self, x)


def counts_and_draws(self, x):
    self.step += 1
    return self.first(x) + torch.randn(2)


def counts_and_assigns(self, x):
    self.mean = self.mean + 1
    return warms_up(self, x) + self.mean


@pytest.mark.parametrize(
    "body",
    [
        *(warms_up, counts_in_a_slot, counts_in_a_class, skips_at_times),
        *(counts_in_a_global, counts_more_later, counts_with_gradients),
        *(counts_and_draws, counts_and_assigns),
    ],
)
@pytest.mark.filterwarnings("ignore:tuneyard runs")
def test_a_count_advances_once_in_each_call_and_what_depends_on_it_follows(body, monkeypatch):
    x, outcomes = torch.randn(2), []
    for wrap in (lambda model: model, jit):
        torch.manual_seed(0)
        f = wrap(model := Stateful(body))
        model.tally = Tally()
        model.tally.calls = Tally.total = 0
        monkeypatch.setitem(globals(), "CALLS", 0)
        outcomes.append(
            [(f(x), model.step, model.ready, model.tally.calls, Tally.total) for _ in range(8)]
        )
    torch.testing.assert_close(outcomes[1], outcomes[0])
    assert (f.report()["runs"] > 0) == (body not in (counts_and_draws, counts_and_assigns))


@torch.no_grad()
def test_guards_hold_a_count_back_and_leave_other_writes_alone():
    def counts(self, x):
        self.step += 1
        if self.ready:  # As another thread might, in the middle of the call.
            self.seen += 1
        return x * 2

    compiled = tt.compile(model := Stateful(counts), (torch.ones(2),), in_library())
    (variant,) = compiled._plans.values()
    model.ready, model.seen = True, 0
    assert variant.is_current()
    assert (model.step, model.seen) == (0, 1)


@pytest.mark.parametrize("use", ["stored", "printed"])
@torch.no_grad()
def test_values_that_python_reads_and_keeps_are_each_calls_own(use, capsys):
    seen = []

    def f(x):
        (seen.append if use == "stored" else print)(x.sum().item())
        return x * 2

    jitted = jit(f)
    with pytest.warns(UserWarning, match="eagerly.*stores or prints"):
        jitted(torch.ones(1))
    capsys.readouterr()
    jitted(torch.ones(1) * 5)
    assert seen == [1, 5] if use == "stored" else capsys.readouterr().out == "5.0\n"


@pytest.mark.filterwarnings("ignore:tuneyard runs")
@torch.no_grad()
def test_a_call_that_counts_and_then_raises_is_counted():
    def fails_once(self, x):
        self.step += 1
        if self.step == 5:
            raise KeyError
        return x * 2

    jitted, x = jit(model := Stateful(fails_once)), torch.ones(2)
    for _ in range(4):
        jitted(x)
    with pytest.raises(KeyError):
        jitted(x)
    assert run_plan(jitted, x).tolist() == [2, 2]
    assert model.step == 6


@torch.no_grad()
def test_a_compiled_model_refuses_once_a_count_changes_what_it_does(tmp_path):
    model, x = Stateful(warms_up), torch.ones(2)
    compiled = tt.compile(model, (x,), in_library())
    compiled.save(tmp_path / "artifact")
    assert [run_plan(compiled, x)[0] for _ in range(5)] == [3] * 5
    with pytest.raises(tt.InputError, match="has changed"):
        compiled(x)
    assert model.step == 5


@pytest.mark.parametrize("assigns", [False, True])
@torch.no_grad()
def test_what_a_forward_notes_of_its_inputs_is_of_the_latest_call(assigns):
    def notes(self, x):
        self.step = len(x)
        if assigns:
            self.mean = self.mean + 1
        return x * 2

    model = Stateful(notes)
    model.step, jitted = 0 if assigns else 3, jit(model)
    for size in (3, 5, 3):
        with warnings.catch_warnings(action="ignore") if assigns else never_eagerly():
            jitted(torch.ones(size))
        assert model.step == size


@torch.no_grad()
def test_a_flag_that_has_an_untraceable_model_store_tensors_gets_real_ones():
    @torch.compiler.disable
    def records(self, x):
        y = x * 2
        if self.ready:
            self.h.append({"y": y})
        return y

    model, x = Stateful(records), torch.ones(2)
    compiled = tt.compile(model, (x,), in_library())
    model.h = []
    run_plan(compiled, x)
    model.ready = True
    with pytest.warns(UserWarning, match="eagerly.*stores a tensor"):
        compiled(x)
    torch.testing.assert_close(model.h, [{"y": x * 2}])


def test_a_write_to_a_new_empty_tensor_is_no_store():
    jitted = jit(lambda x: (x * 2).add_(1))
    with never_eagerly():
        assert jitted(torch.ones(0, 3)).shape == (0, 3)


def test_a_model_keeps_its_own_containers():
    model, x = Stateful(lambda self, x: x * self.config["scale"]), torch.ones(2)
    model.config = config = {"scale": 2.0}
    (jitted := jit(model))(x)
    config["scale"] = 3.0
    assert model.config is config
    assert jitted(x).tolist() == [3, 3]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@torch.no_grad()
def test_derived_and_lazy_weights_still_run_a_plan():
    model = nn.Sequential(nn.utils.weight_norm(nn.Linear(2, 2)), nn.LazyLinear(2)).eval()
    x = torch.randn(2)
    assert_matches(tt.compile(model, (x,), in_library()), model, x)


@pytest.mark.filterwarnings("error:tuneyard runs")
def test_a_cached_table_may_grow():
    def rotary(self, x):
        if len(x) > self.step:
            self.step, self.mean = len(x), torch.arange(len(x)).type_as(x).cos()
        return x * self.mean[: len(x)]

    jitted = jit(model := Stateful(rotary))
    for x in map(torch.randn, (3, 5, 3)):
        torch.testing.assert_close(jitted(x), model(x))
        assert jitted.report()["runs"] > 0


def test_a_refused_capture_writes_nothing():
    n = torch.zeros(3)
    for attempt in (lambda f, x: jit(f)(x), tt.query):
        with pytest.raises(tt.InputError):
            attempt(lambda x: x + n.add_(1), torch.ones(3))
        assert not n.any()


def test_a_number_from_a_computed_tensor_is_followed():
    t, x = torch.tensor(1.0), torch.ones(1)
    jitted = jit(lambda x: x * (t * 2).item())
    assert run_plan(jitted, x) == 2
    t.fill_(5)
    assert jitted(x) == 10


@pytest.mark.parametrize(
    "asks",
    [
        lambda x: torch.is_grad_enabled(),
        lambda x: torch.is_inference_mode_enabled(),
        lambda x: x.requires_grad,
    ],
    ids=["grad", "inference", "requires_grad"],
)
@pytest.mark.filterwarnings("ignore:tuneyard runs")
def test_a_branch_on_autograd_is_eagers(asks):
    flags = [False]

    def f(x):
        return x * (2 if asks(x) and flags[0] else 3)

    jitted, inputs = jit(f), [torch.ones(1), torch.ones(1, requires_grad=True)]
    for flags[0] in (False, True):
        for mode in (torch.inference_mode, torch.enable_grad, torch.no_grad):
            with mode():
                assert [jitted(x) for x in inputs] == [f(x) for x in inputs]
    with torch.no_grad():
        run_plan(jitted, inputs[0])


def gradients_of(f, x):
    x = x.detach().requires_grad_()
    return (y := f(x)), torch.autograd.grad(y.square().sum(), x)


def test_other_weights_or_a_legacy_hook_under_gradients_run_eagerly():
    choosing = Stateful(lambda self, x: (self.first if torch.is_grad_enabled() else self.second)(x))
    hooked, x = Stateful(lambda self, x: self.h(x) * 2), torch.randn(2)
    hooked.h = nn.Tanh()
    jitted = jit(hooked)
    gradients_of(jitted, x)
    hooked.h.register_backward_hook(lambda _m, inputs, _outputs: (inputs[0] * 3,))
    for f, model in ((jit(choosing), choosing), (jitted, hooked)):
        with pytest.warns(UserWarning, match="eagerly"):
            torch.testing.assert_close(gradients_of(f, x), gradients_of(model, x))


@pytest.mark.parametrize(
    "f",
    [lambda x: x.as_strided((2,), (x.stride(1),)) * 2, lambda x: x.contiguous().add_(1) ** 2],
    ids=["as_strided", "contiguous"],
)
def test_the_backward_pass_has_the_strides_of_the_input(f):
    x = torch.randn(3, 6)[:, ::2]
    with never_eagerly():
        torch.testing.assert_close(gradients_of(jit(f), x), gradients_of(f, x))


def test_an_input_that_fails_an_assertion_is_forgotten(tmp_path):
    def body(self, x):
        torch._check((x > 0).all().item())
        return self.first(x)

    model, good = Stateful(body), torch.ones(2)
    with pytest.raises(tt.AssertionFailure):
        jit(model)(-good)
    compiled = tt.compile(model, (good,), in_library())
    model.first = nn.Linear(2, 2).eval()
    compiled.save(tmp_path / "artifact")
    with never_eagerly():
        assert_matches(compiled, model, good)
        with pytest.raises(tt.AssertionFailure):
            compiled(-good)
        assert run_plan(compiled, good).requires_grad
