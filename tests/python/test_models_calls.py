"""Signatures, modes, weights, and the two front ends that compile at a call."""

import ast
import collections
import copy
import functools
import subprocess
import sys
import types
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from test_models_common import (
    FRONT_ENDS,
    IN_LIBRARY,
    assert_like_eager,
    assert_matches,
    front_end,
    in_library,
    mlp,
    never_eagerly,
    regions,
    run_plan,
    untuned,
)
from torch import nn

import tuneyard as tt
from tuneyard.models import _variants

Pair = collections.namedtuple("Pair", "low high")


def backend(model, **options):
    torch.compiler.reset()
    return torch.compile(model, backend="tuneyard", options=IN_LIBRARY, **options)


def test_importing_the_package_does_not_import_torch():
    script = "import sys, tuneyard; assert 'jit' in dir(tuneyard); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_nested_arguments_and_results(device):
    def f(batch, *, scale, bias=None):
        a, b = batch["pair"]
        return {"both": Pair(a * scale, b + bias), "count": 2, "nothing": None}

    x, y = torch.randn(2, 3, device=device)
    keywords = {"scale": 2.0, "bias": x}
    compiled = tt.compile(f, ({"pair": [x, x]},), in_library(), example_kwargs=keywords)
    assert_matches(compiled, f, {"pair": [x, y]}, bias=y * 3, scale=2.0)
    assert type(compiled({"pair": [x, y]}, **keywords)["both"]) is Pair
    with pytest.raises(tt.InputError, match=r"expected .*scale=2\.0\), received .*scale=3\.0\)"):
        compiled({"pair": [x, y]}, bias=x, scale=3.0)


def test_a_compiled_model_is_locked_to_its_signatures():
    model, x = mlp(), torch.randn(2, 8)
    compiled = tt.compile(model, (x,), in_library(), extra_inputs=[(torch.randn(5, 8),)])
    for each in (x, torch.randn(5, 8), torch.randn(8, 2).t(), torch.randn(2, 16)[:, ::2]):
        assert_matches(compiled, model, each)
    expected = r"expected \(float32\(2,8\)\) or \(float32\(5,8\)\), received "
    with pytest.raises(tt.InputError, match=expected + r"\(float32\(3,8\)\)"):
        compiled(torch.randn(3, 8))
    with pytest.raises(tt.InputError, match=expected + r"\(float64\(2,8\)\)"):
        compiled(x.double())
    with pytest.raises(tt.InputError, match="not object"):
        compiled(object())
    with pytest.raises(tt.Error, match="use save"):
        copy.deepcopy(compiled)


def test_a_view_of_an_input_follows_the_callers_strides():
    def f(x):
        return x[1:].t(), x.reshape(-1)

    compiled = tt.compile(f, (torch.randn(3, 4),), in_library())
    x = torch.randn(5, 3)[1:].t()
    assert_matches(compiled, f, x)
    assert compiled(x)[0].data_ptr() == x[1:].data_ptr()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.contiguous().add_(1),
        lambda x: x.reshape(-1).add_(1),
        lambda x: torch.einsum("ij->ji", x).add_(1),
    ],
    ids=["contiguous", "reshape", "einsum"],
)
def test_a_write_reaches_the_input_for_the_strides_where_eagers_does(function):
    layouts = [lambda: (torch.randn(3, 4),), lambda: (torch.randn(4, 3).t(),)]
    for example in layouts:
        compiled = tt.compile(function, example(), in_library())
        for inputs in layouts:
            assert_like_eager(compiled, function, inputs)
        assert [report["runs"] for report in compiled.reports()] == [1, 1]


def test_a_compiled_model_follows_autocast():
    model, x = mlp(), torch.randn(2, 8)
    compiled = tt.compile(model, (x,), in_library())
    with torch.autocast("cpu"):
        assert compiled(x).dtype == torch.bfloat16
    assert_matches(compiled, model, x)


def test_a_padded_transformer_passes_validation():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model, x = nn.TransformerEncoder(layer, 1).eval(), torch.randn(2, 3, 8)
    mask = {"src_key_padding_mask": torch.tensor([[False] * 3, [False, False, True]])}
    compiled = tt.compile(model, (x,), in_library(), example_kwargs=mask)
    torch.testing.assert_close(run_plan(compiled, x, **mask), model(x, **mask))


def test_an_exported_module_runs_its_plan():
    model, x = mlp(), torch.randn(2, 8)
    exported = torch.export.export(model, (x,)).module()
    assert_matches(tt.compile(exported, (x,), in_library()), model, x)


def test_a_submodule_may_have_any_name():
    model, x = nn.Sequential(collections.OrderedDict(_gate=mlp())).eval(), torch.randn(2, 8)
    assert_matches(tt.compile(model, (x,), in_library()), model, x)
    assert_matches(tt.jit(model, config=in_library()), model, x)


def depends_on_a_count(x):
    return x[x > 0]


def depends_on_a_value(x):
    return x + 1 if x.sum() > 0 else x


def has_a_branch(x):
    return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (depends_on_a_count, "depends on the data"),
        (depends_on_a_value, "depends on the data"),
        (has_a_branch, "higher-order"),
    ],
)
def test_what_no_graph_can_do_is_refused(function, message):
    with pytest.raises(tt.InputError, match=f"{function.__name__} cannot be captured.*{message}"):
        tt.compile(function, (torch.randn(3),), in_library())


def test_torch_compile_runs_such_a_graph_eagerly():
    compiled, x = backend(has_a_branch, fullgraph=True), torch.randn(3)
    with pytest.warns(UserWarning, match="eagerly.*higher-order") as caught:
        torch.testing.assert_close([compiled(x), compiled(-x)], [has_a_branch(x), has_a_branch(-x)])
    assert sum("eagerly" in str(each.message) for each in caught) == 1


@FRONT_ENDS
def test_training_mode_leaves_the_plan_for_inference_alone(name):
    model, x = mlp(), torch.randn(2, 8)
    compiled, report = front_end(name, model, x, **IN_LIBRARY)
    for mode in (torch.no_grad, torch.inference_mode, torch.enable_grad):
        with mode(), never_eagerly():
            assert compiled(x).requires_grad == (mode is torch.enable_grad)
    runs = report()["runs"]
    assert runs > 0

    compiled.train()
    with warnings.catch_warnings(record=True, action="always") as caught:
        (compiled(x) + compiled(x)).sum().backward()
    eager = [str(each.message) for each in caught if "eagerly" in str(each.message)]
    assert ["training mode" in each for each in eager] == [True] * (name == "compile")
    assert model[0].weight.grad is not None
    model.eval()
    assert not compiled.training
    with torch.no_grad():
        compiled(x)
    assert report()["runs"] == (2 if name == "torch.compile" else runs + 1)


@FRONT_ENDS
def test_a_helper_whose_mode_makes_no_difference_may_be_in_training_mode(name):
    model, x, helpers = mlp(), torch.randn(2, 8), [nn.Softmax(-1), nn.Linear(4, 4)]
    helpers[1].requires_grad_(False)

    def f(x):
        return helpers[1](helpers[0](model(x)))

    compiled, report = front_end(name, f, x, **IN_LIBRARY)
    for mode in (torch.no_grad, torch.enable_grad):
        with mode(), never_eagerly():
            torch.testing.assert_close(compiled(x), f(x))
    assert report()["runs"] > 0


@FRONT_ENDS
@torch.no_grad()
def test_a_mode_that_makes_a_difference_is_obeyed_without_gradients(name):
    model, x = nn.Sequential(nn.BatchNorm1d(8), nn.Dropout(1.0)).eval(), torch.randn(4, 8)
    twin = copy.deepcopy(model)
    compiled, _ = front_end(name, model, x, **IN_LIBRARY)
    for is_training in (False, True, False):
        model.train(is_training), twin.train(is_training)
        with warnings.catch_warnings(action="ignore"):
            torch.testing.assert_close(compiled(x), twin(x))
        torch.testing.assert_close(model.state_dict(), twin.state_dict())


@FRONT_ENDS
@pytest.mark.parametrize("is_frozen", [False, True])
@torch.no_grad()
def test_changed_weights_are_picked_up(name, is_frozen, device, tmp_path_factory):
    def make():
        model = nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4)).eval().to(device)
        model[1].running_mean.normal_()
        return model

    def check():
        torch.testing.assert_close(compiled(x), model(x))
        assert report()["runs"] > 0
        assert (report()["folded"] > 0) == is_frozen

    model, x = make(), torch.randn(1, 2, 5, 5, device=device)
    cache = tmp_path_factory.getbasetemp() / "changed-weights"
    options = {"optimization_level": 0, "executors": ["generated"], "cache": cache}
    compiled, report = front_end(name, model, x, freeze_weights=is_frozen, **options)
    check()
    model.load_state_dict(make().state_dict())
    check()
    model.load_state_dict(make().state_dict(), assign=True)
    check()
    model[1].running_var.mul_(2)
    check()
    model[0].weight.data = torch.randn_like(model[0].weight) / 4
    check()
    if not is_frozen:
        model[0].weight.data[1, 0, 0, 1] = 1
        check()
        model[1].running_var.data[2] = 7
        check()
    elif name != "torch.compile":
        model[0].weight.data[1, 0, 0, 1] = 1
        compiled.refresh_weights()
        check()


@pytest.mark.parametrize(
    "weight", [torch.ones(3, 8)[:, ::2], torch.ones(3, 4, dtype=torch.cfloat).conj()]
)
def test_a_weight_that_has_to_be_copied_is_copied_at_each_call(weight):
    model, x = nn.Linear(4, 3, bias=False).eval(), torch.randn(2, 4, dtype=weight.dtype)
    model.weight = nn.Parameter(weight, requires_grad=False)
    compiled = tt.compile(model, (x,), in_library())
    model.weight.data[1, 1] = 5
    assert_matches(compiled, model, x)


def test_the_modules_of_methods_and_closures_are_watched():
    model, x = mlp(), torch.randn(2, 8)
    listed = {"all": [model]}
    for function in (
        model.forward,
        lambda x: model(x),
        lambda x: listed["all"][0](x),
        functools.partial(model),
    ):
        jitted = tt.jit(function, config=in_library())
        assert_matches(jitted, model, x)
        model.load_state_dict(mlp().state_dict(), assign=True)
        assert_matches(jitted, model, x)
        model.train()
        jitted(x).sum().backward()
        assert jitted.report()["name"].endswith("_backward")
        model.eval()


def test_a_model_that_was_made_in_inference_mode():
    with torch.inference_mode():
        model, x = mlp(), torch.randn(2, 8)
        compiled = tt.compile(model, (x,), in_library())
        model.load_state_dict(mlp().state_dict())
    assert_matches(compiled, model, x)
    with pytest.raises(tt.Error, match="no gradients: Inference tensors"):
        compiled(x).sum().backward()


def test_a_small_change_is_loaded_in_inference_mode():
    with torch.inference_mode():
        model = nn.Sequential(nn.Conv2d(2, 8, 1), nn.BatchNorm2d(8)).eval()
        x = torch.randn(1, 2, 3, 3)
        compiled = tt.compile(model, (x,), in_library(freeze_weights=True))
        state = copy.deepcopy(model.state_dict())
        state["1.weight"][1] = 9
        model.load_state_dict(state)
    assert_matches(compiled, model, x)


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = nn.Buffer(torch.zeros(3))

    def forward(self, x):
        self.total += x
        return self.total * 2, self.total[1:], x.mul_(2)


@FRONT_ENDS
def test_writes_to_buffers_and_inputs_happen_once_a_call(name, device):
    model, x = Counter().eval().to(device), torch.ones(3, device=device)
    compiled, report = front_end(name, model, x, **IN_LIBRARY)
    for total in (1, 3, 7):
        versions = model.total._version, x._version
        doubled, part, _ = compiled(x)
        assert model.total.tolist() == (doubled / 2).tolist() == [total] * 3
        assert part.data_ptr() == model.total[1:].data_ptr()
        assert model.total._version > versions[0]
        assert x._version > versions[1]
    assert report()["runs"] == 3


class Assigning(Counter):
    def forward(self, x):
        old, self.total = self.total, self.total + x
        return old, self.total * 2


@pytest.mark.parametrize("name", ["compile", "jit"])
def test_an_assignment_to_a_buffer_is_a_write(name):
    model, twin, x = Assigning().eval(), Assigning(), torch.ones(3)
    compiled, report = front_end(name, model, x, **IN_LIBRARY)
    torch.testing.assert_close([compiled(x) for _ in range(3)], [twin(x) for _ in range(3)])
    assert report()["runs"] == 3
    del model.total
    model.total = torch.zeros(3)
    with pytest.raises(tt.InputError, match="assigns to total; make that a buffer"):
        front_end(name, model, x, **IN_LIBRARY)[0](x)


def test_validation_draws_no_random_numbers():
    def f(x):
        return x + torch.rand_like(x)

    x, state = torch.ones(4), torch.get_rng_state()
    compiled = tt.compile(f, (x,), in_library())
    assert torch.equal(torch.get_rng_state(), state)
    actual = run_plan(compiled, x)
    torch.set_rng_state(state)
    torch.testing.assert_close(actual, f(x))


def test_validation_sees_a_wrong_scale():
    def f(x):
        return x * (1.0 if torch.compiler.is_exporting() else 1.01)

    x = torch.randn(50)
    with pytest.raises(tt.NumericsError, match=r"output 1 of f differs.*relatively 0\.0099"):
        tt.compile(f, (x,), in_library())
    for config in (in_library(rtol=0.02), in_library(atol=1), in_library(validate_numerics=False)):
        torch.testing.assert_close(run_plan(tt.compile(f, (x,), config), x), x)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-3), (torch.float64, 1e-9)])
def test_a_narrow_result_does_not_loosen_the_validation_of_another(dtype, error):
    def f(x):
        return x.bfloat16() * 3, x * (1.0 if torch.compiler.is_exporting() else 1 + error)

    with pytest.raises(tt.NumericsError, match="output 2 of f differs"):
        tt.compile(f, (torch.randn(50, dtype=dtype),), in_library())


def test_a_view_of_a_written_input_is_validated_as_what_was_written():
    def f(x):
        return x.mul_(1.0 if torch.compiler.is_exporting() else 1 + 2e-7).t()

    x = torch.randn(20, 3)
    torch.testing.assert_close(tt.compile(f, (x,), in_library())(x.clone()), x.t())


def test_a_failed_validation_names_the_region():
    model = nn.Sequential(nn.Identity(), nn.Linear(300, 16)).eval()
    config = untuned(executors=["generated"], atol=0, rtol=0)
    with pytest.raises(tt.NumericsError, match="differs from eager.*1/linear"):
        tt.compile(model, (torch.randn(8, 300),), config)


def test_concurrent_calls(device):
    model = mlp().to(device)
    inputs = [torch.randn(2 + i % 2, 8, device=device) for i in range(200)]
    expected = [model(x) for x in inputs]
    jitted = tt.jit(model, ["generated"], config=untuned())
    with ThreadPoolExecutor(4) as pool:
        torch.testing.assert_close(list(pool.map(jitted, inputs)), expected)
    assert [report["runs"] for report in jitted.reports()] == [100, 100]


def test_jit_keeps_the_variants_that_were_used_last(monkeypatch):
    monkeypatch.setattr(_variants, "MOST_VARIANTS", 2)
    jitted = tt.jit(lambda x, n: x * n, config=in_library())
    for size, n in [(1, 2), (2, 2), (1, 2), (1, 3), (1, 2)]:
        assert jitted(torch.ones(size), n).tolist() == [n] * size
    assert [report["runs"] for report in jitted.reports()] == [1, 3]


def test_a_variant_that_a_graph_has_captured_is_never_dropped(monkeypatch):
    monkeypatch.setattr(_variants, "MOST_VARIANTS", 2)
    variants = _variants.Variants()
    for key in range(5):
        report = {"key": key, "captured": key == 1}
        variants.get(key, [], lambda _, report=report: types.SimpleNamespace(report=lambda: report))
    assert [each.report()["key"] for each in variants.all()] == [1, 3, 4]


def test_an_operator_may_give_a_length_beside_its_tensors():
    library = torch.library.Library("tuneyard_lengths", "FRAGMENT")
    library.define("doubled(Tensor x) -> (Tensor, int)")
    library.impl("doubled", lambda x: (2 * x, len(x)), "CompositeExplicitAutograd")

    def f(x):
        doubled, length = torch.ops.tuneyard_lengths.doubled(x)
        return doubled + length

    x = torch.randn(3)
    assert_matches(tt.compile(f, (x,), in_library()), f, x)


def test_traces():
    def f(x):
        return x.exp().add_(1).t().cumsum(0)

    jitted = tt.jit(f, ["generated"], config=untuned())
    with pytest.raises(tt.Error, match="before its first call"):
        tt.last_traces(jitted)
    assert_matches(jitted, f, torch.randn(2, 3))
    traces = tt.last_traces(jitted)
    assert [trace.stage for trace in traces] == ["captured", "functional", "fused", "final"]
    for trace in traces:
        ast.parse(str(trace))
        assert "cpu float32[2, 3]" in str(trace)
    assert ["aten.add_" in str(trace) for trace in traces] == [True, False, False, False]
    assert all(word in str(traces[2]) for word in ("'generated'", "aten.exp", "'torch'"))


def test_torch_compile_with_symbolic_sizes_and_floats():
    def f(x, scale):
        return x.view(x.shape[0] * 2, -1) * scale, x.shape[0]

    compiled = backend(f, dynamic=True, fullgraph=True)
    for size, scale, runs in [(3, 0.5, 1), (5, 0.5, 2), (5, 1.5, 1)]:
        x = torch.randn(size, 4)
        torch.testing.assert_close(compiled(x, scale), f(x, scale))
        assert tt.last_report()["runs"] == runs


def test_torch_compile_keeps_the_paths_and_the_weights_of_modules():
    x = torch.randn(2, 8)
    for model in (mlp(), mlp()):
        torch.testing.assert_close(backend(model)(x), model(x))
        assert tt.last_report()["runs"] == 1
    names = [name for step in regions(tt.last_report()) for name in step["operators"]]
    assert names == ["0/linear", "1/relu", "2/linear"]


def test_batch_sizes_from_1_to_64_take_one_search(device):
    torch.compiler.reset()
    model = nn.Linear(8, 4).eval().to(device)
    compiled = torch.compile(model, backend="tuneyard", options={"time_budget": 2})
    trials = []
    for size in range(1, 65):
        x = torch.randn(size, 8, device=device)
        torch.testing.assert_close(compiled(x), model(x))
        assert tt.last_report()["runs"] == max(size - 1, 1)
        trials.append(tt.last_report()["trials"])
    assert trials[0] > 0
    assert not any(trials[1:])
