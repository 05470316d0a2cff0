"""What tracing loses or guesses: assertions, strides, and how 16 bits round."""

import pytest
import torch
import torch.nn.functional as F
from test_models_common import assert_like_eager, in_library, regions, untuned
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode

import tuneyard as tt
from tuneyard.models._capture import capturing

pytestmark = pytest.mark.filterwarnings("error:tuneyard runs")
aten = torch.ops.aten


def defined(statement):
    """Outside this file, whose `assert` statements pytest rewrites."""
    scope = {"torch": torch}
    exec(f"def root(x):\n    {statement}\n    return x.sqrt()", scope)
    return scope["root"]


def through_dynamo(function, fullgraph=True):
    torch.compiler.reset()
    options = {"optimization_level": 0, "executors": ["torch"]}
    return torch.compile(function, backend="tuneyard", options=options, fullgraph=fullgraph)


def jit(function, **options):
    return tt.jit(function, config=in_library(**options))


@pytest.mark.parametrize(
    "statement",
    [
        "assert (x >= 0).all()",
        "assert not (x < 0).any(), f'{len(x)} numbers'",
        "assert x[0] > 0 and x[1] > 0",
        "torch._assert((x >= 0).all(), 'negative')",
        "torch._assert_async(x[1] + 1)",
        "torch._check((x >= 0).all().item())",
        "torch._check(x.long().sum().item() % 3 == 2)",
        "torch._check(x.min().item() / 2 > 0.25)",
        "torch._check_tensor_all(x >= 0)",
        "torch.linalg.cholesky(x.diag())",
        "x.gather(0, x.long())",
        "with torch.autocast('cpu'): assert (x >= 0).all()",
        "with torch.enable_grad(): torch._check((x >= 0).all().item())",
    ],
)
def test_a_check_whose_result_nothing_reads_still_raises(statement):
    root = defined(statement)
    compiled, good, bad = jit(root), torch.ones(2), torch.tensor([1.0, -1.0])
    assert torch.equal(compiled(good), good)
    with pytest.raises((AssertionError, RuntimeError)):
        root(bad)
    with pytest.raises(tt.Error):
        compiled(bad)
    assert torch.equal(compiled(good), good)
    assert compiled.report()["runs"] == 2


@pytest.mark.parametrize("way", ["generated", "torch.compile", "artifact"])
def test_a_failed_assertion_is_an_assertion_error_with_its_message(way, tmp_path):
    root, good = defined("assert (x >= 0).all(), 'no negative values'"), torch.ones(2)
    if way == "torch.compile":
        compiled = through_dynamo(root)
    else:
        compiled = tt.compile(root, (good,), untuned(executors=["generated"]))
    if way == "artifact":
        compiled.save(tmp_path / "root")
        compiled = tt.load_compiled(tmp_path / "root")
    assert torch.equal(compiled(good), good)
    with pytest.raises(AssertionError, match="no negative values"):
        compiled(-good)


def test_a_graph_may_be_nothing_but_a_check():
    def positive(x):
        torch._check((x > 0).all().item())

    for compiled in (through_dynamo(positive), jitted := jit(positive)):
        assert compiled(torch.ones(2)) is None
        with pytest.raises(AssertionError):
            compiled(torch.zeros(2))
    compile(str(tt.last_traces(jitted)[-1]), "trace", "exec")


def test_an_assertion_about_weights_follows_them():
    class Positive(nn.Linear):
        def forward(self, x):
            torch._assert((self.bias > 0).all(), "the bias is negative")
            return super().forward(x)

    model, x = Positive(2, 2).eval().requires_grad_(False), torch.ones(2)
    model.bias.fill_(1)
    compiled = tt.compile(model, (x,), in_library())
    model.bias.fill_(-1)
    with pytest.raises(AssertionError, match="the bias is negative"):
        compiled(x)


def test_an_operator_that_returns_nothing_is_called():
    seen = []

    @torch.library.custom_op("tuneyard_tests::note", mutates_args=())
    def note(x: torch.Tensor) -> None:
        seen.append(x.item())

    note.register_fake(lambda x: None)
    compiled = jit(lambda x: (note(x + 1), x * 2)[1], validate_numerics=False)
    compiled(torch.ones(1))
    seen.clear()  # Compiling calls the model eagerly too.
    compiled(torch.ones(1))
    compiled(torch.zeros(1))
    assert seen == [2, 1]


def test_a_branch_on_a_tensor_is_not_taken_for_an_assertion():
    with pytest.raises(tt.InputError, match="depends on the data"):
        jit(defined("assert x[0] > 0 or x[1] > 0"))(torch.ones(2))


def test_a_model_is_tuned_although_made_up_inputs_fail_its_assertion():
    root, x = defined("assert (x > 50).all()"), torch.full((64,), 100.0)
    compiled = tt.compile(root, (x,), tt.CompileConfig(time_budget=1, executors=["torch"]))
    assert compiled.report()["origin"] == "tuned"
    with pytest.raises(AssertionError):
        compiled(-x)


def image():
    return [torch.randn(2, 3, 4, 2).contiguous(memory_format=torch.channels_last)]


def written_through_a_window(x):
    rolled = x.roll(1, 2)
    rolled.as_strided((5,), (2,)).zero_()
    return rolled


def written_through_a_reshape(x):
    rolled = x.roll(1, 2)
    rolled.flatten(1).add_(1)
    return rolled


LOOKS_AT_STORAGE = {
    "as_strided": lambda x: x.roll(1, 2).as_strided((5,), (2,)) + 1,
    "later": lambda x: (x.roll(1, 2).sin().roll(1, 3) * 2).as_strided((5,), (3,), 1),
    "copy": lambda x: torch.as_strided_copy(x.roll(1, 2), (5,), (2,)),
    "scatter": lambda x: torch.as_strided_scatter(x.roll(1, 2), x[0, :, 0, 0], (3,), (5,)),
    "beyond_a_view": lambda x: x.roll(1, 2)[1, 1].as_strided((3,), (4,)),
    "after_a_write": lambda x: (x * 2).tril_().as_strided((9,), (2,)),
    "window": written_through_a_window,
    "reshape": written_through_a_reshape,
    "stride": lambda x: x * x.roll(1, 2).stride(1),
    "own_strides": lambda x: (y := x.roll(1, 2)).as_strided((3, 4), y.stride()[1:3]) + 1,
}


@pytest.mark.parametrize("name", LOOKS_AT_STORAGE)
def test_a_model_sees_the_strides_and_storage_that_eager_has(name):
    function = LOOKS_AT_STORAGE[name]
    assert_like_eager(jit(function, validate_numerics=False), function, image)


@pytest.mark.parametrize("name", ["as_strided", "own_strides"])
def test_torch_compile_sees_eagers_storage(name):
    assert_like_eager(through_dynamo(LOOKS_AT_STORAGE[name]), LOOKS_AT_STORAGE[name], image)


def test_storage_is_eagers_after_a_graph_break():
    def function(x):
        rolled = x.roll(1, 2)
        torch._dynamo.graph_break()
        return rolled.as_strided((5,), (2,)) + 1

    assert_like_eager(through_dynamo(function, fullgraph=False), function, image)


def test_a_window_into_an_input_with_gaps_has_its_elements_or_is_refused():
    def with_gaps():
        return [torch.randn(4, 6)[:, 1:4]]

    def diagonal(x):
        return x.as_strided((3,), (7,), x.storage_offset()) + 1

    assert_like_eager(jit(diagonal), diagonal, with_gaps)
    with pytest.raises(tt.InputError, match="between or beyond"):
        jit(lambda x: x[0].as_strided((5,), (1,)) + 1)(*with_gaps())


def test_an_input_whose_storage_is_read_cannot_move_unseen(tmp_path):
    def function(x):
        return x.as_strided((2,), (1,), 1) + 1

    square = torch.randn(2, 2)
    compiled = tt.compile(function, (square,), in_library())
    assert torch.equal(compiled(square.t()), function(square.t()))
    with pytest.raises(tt.InputError, match="must start its storage"):
        compiled(torch.randn(3, 2)[1:])
    compiled.save(tmp_path / "window")
    with pytest.raises(tt.InputError, match=r"must have the strides \(2, 1\)"):
        tt.load_compiled(tmp_path / "window")(square.t())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_number_beside_16_bits_rounds_as_in_eager(dtype, device):
    def f(x, y, single, on_host):
        return (
            [x + 0.7, x - 0.7, 0.7 - x, x + 2049, torch.add(x, y, alpha=0.7), x * 0.7, x / 0.7],
            [form for s in (single, on_host) for form in (x + s, s - x, x * s, s * x, s / x)],
            [0.7 / x, 0.7**x, x.abs() ** single, x**3, x < 0.7, x == single, x.clamp(-0.7, 0.7)],
            [F.leaky_relu(x, 0.7), F.elu(x, 0.7), F.softplus(x, 0.7), torch.where(x > y, x, 0.7)],
            [torch.addcmul(x, y, y, value=0.7), torch.addcmul(x, y, single)],
        )

    x, y = torch.randn(2, 512, device=device).to(dtype).unbind()
    inputs = x, y, torch.tensor(0.7, device=device), torch.tensor(0.7)
    compiled = tt.jit(f, ["generated"], config=untuned(validate_numerics=False))
    pairs = zip(sum(compiled(*inputs), []), sum(f(*inputs), []), strict=True)
    # Rounding the number otherwise changes a tenth of the elements or more. A float32 that is off
    # by its last bit, as another library's exp is, changes about one in ten thousand.
    counts = [int((ours != theirs).sum()) for ours, theirs in pairs]
    assert max(counts) <= 2, counts
    assert regions(compiled.report(), "torch") == []


NORMS = {
    "batch": lambda x, w, b, m, v: F.batch_norm(x, m, v, w, b, training=True),
    "instance": lambda x, w, b, m, v: F.instance_norm(x, m, v, w, b),
    "native": lambda x, w, b, m, v: torch.native_batch_norm(x, w, b, m, v, True, 0.1, 1e-5),
    "with_update": lambda *given: aten._batch_norm_with_update(*given, 0.1, 1e-5)[:3],
    "only_update": lambda x, w, b, m, v: torch.batch_norm_update_stats(x, m, v, 0.1),
    "layer": lambda x, w, b, m, v: torch.native_layer_norm(x, (2,), w, b, 1e-5)[1].double() + 1,
    "group": lambda x, w, b, m, v: torch.native_group_norm(x, w, b, 3, 2, 2, 1, 1e-5),
}


@pytest.mark.parametrize("parameters", [torch.bfloat16, torch.float32])
def test_the_statistics_of_bfloat16_have_eagers_types_and_values(parameters):
    def f(inputs):
        return {name: norm(*inputs[name]) for name, norm in NORMS.items()}

    def make_inputs(name):
        # These do not declare their writes. With gaps, an undeclared one would go to a copy.
        step = 2 if name in ("instance", "only_update") else 1
        vectors = [torch.rand(2 * step).to(parameters)[::step] for _ in range(4)]
        return [torch.randn(3, 2, 2).bfloat16(), *vectors]

    assert_like_eager(jit(f), f, lambda: [{name: make_inputs(name) for name in NORMS}])


def test_running_statistics_need_not_be_buffers():
    def normaliser():
        mean, variance = torch.zeros(2).bfloat16(), torch.ones(2).bfloat16()

        def normalise(x):
            return F.batch_norm(x, mean, variance, training=True) + mean * x

        return normalise, mean, variance

    (eager, *expected), (function, *actual) = normaliser(), normaliser()
    compiled = jit(function)
    for x in torch.randn(2, 3, 2).bfloat16():
        torch.testing.assert_close((compiled(x), actual), (eager(x), expected))
    assert compiled.report()["runs"] == 2


def test_a_capture_lays_out_a_gpus_convolution_as_cudnn_does():
    def strides_in_export():
        with FakeTensorMode(), torch.backends.cudnn.flags(enabled=False):
            x = torch.empty(2, 8, 5, 5, device="cuda", memory_format=torch.channels_last)
            return F.conv2d(x, torch.empty(16, 8, 3, 3, device="cuda")).stride()

    assert strides_in_export() == (144, 9, 3, 1)
    with capturing("a convolution"):
        assert strides_in_export() == (144, 1, 48, 16)
