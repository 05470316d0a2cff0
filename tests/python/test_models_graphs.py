"""Programs that compilers have got wrong, through both front ends that compile at a call."""

import random

import pytest
import torch
import torch.nn.functional as F
from test_models_common import assert_like_eager, regions, untuned
from torch import nn

import tuneyard as tt

pytestmark = pytest.mark.filterwarnings("error:tuneyard runs")


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    """One cache, so that the second front end finds the kernels built."""
    return tmp_path_factory.mktemp("kernels")


@pytest.fixture(params=["jit", "torch.compile"])
def front_end(request, kernels):
    """Gives the compiled function, and what gives its report."""

    def compile(function):
        options = {"executors": ["generated"], "cache": kernels}
        if request.param == "jit":
            jitted = tt.jit(function, config=untuned(**options))
            return jitted, jitted.report
        torch.compiler.reset()
        options["optimization_level"] = 0
        compiled = torch.compile(function, backend="tuneyard", options=options, fullgraph=True)
        return compiled, tt.last_report

    return compile


@pytest.fixture
def check(front_end, device):
    def check(function, *shapes, make=None):
        def make_inputs():
            return make() if make else [torch.rand(shape, device=device) + 0.5 for shape in shapes]

        compiled, report = front_end(function)
        for runs in (1, 2):
            assert_like_eager(compiled, function, make_inputs)
            assert report()["runs"] == runs
        return report()

    return check


def test_in_place_operators_on_intermediates_are_one_kernel(check):
    def f(a, b):
        c, d = torch.exp(a), torch.tanh(b)
        c += d
        d.div_(a)
        d.sub_(b)
        return c, d

    assert [step["kind"] for step in regions(check(f, (3, 5), (3, 5)))] == ["generated"]


def test_a_logarithm_that_was_kept_is_taken_once(check):
    def f(x):
        kept = torch.log(x)
        x.log_()
        return kept

    check(f, (7,))


def test_a_function_that_only_writes(check):
    def f(x):
        x.mul_(2)

    check(f, (7,))


def test_a_write_and_its_products_are_one_kernel(check):
    def f(x):
        x.tanh_()
        return x * 2, x * x, x * 3 * x

    assert len(regions(check(f, (4, 6)))) == 1


def test_overlapping_written_inputs_are_refused_on_every_call(front_end, device):
    def f(vector, part):
        vector.add_(1)
        part.mul_(2)

    compiled, report = front_end(f)
    vector = torch.ones(8, device=device)
    for runs in (1, 2):
        with pytest.raises(tt.InputError, match="overlap"):
            compiled(vector, vector[2:5])
        assert vector.tolist() == [1] * 8
        assert_like_eager(compiled, f, lambda: [torch.rand(n, device=device) for n in (8, 3)])
        assert report()["runs"] == runs


def test_a_copy_keeps_the_old_values(check):
    def f(dst, src):
        dst[:] = src[:]
        src += 1
        return dst

    check(f, (5,), (5,))


def test_two_inputs_can_be_swapped(check):
    def f(a, b):
        old = a.clone()
        a.copy_(b)
        b.copy_(old)
        return old

    check(f, (5,), (5,))


def test_dropout_in_eval_mode_is_its_argument(check):
    check(lambda x: F.dropout(x, 0.5, training=False).mul_(2), (6,))


def test_numbers_and_tensors_without_axes_do_not_widen(check, device):
    def make():
        divisor = torch.tensor(3.0, dtype=torch.float64, device=device)
        return torch.randn(5, device=device), divisor

    check(lambda x, d: (x / d, torch.where(x > 0, 1.0, 2.0)), make=make)


def test_attention_with_a_mask_of_minus_infinity(check, device):
    def make():
        mask = torch.full((4, 4), -torch.inf, device=device).triu(1)
        mask[2] = -torch.inf
        return *torch.randn(3, 1, 2, 4, 8, device=device).unbind(), mask

    def f(q, k, v, mask):
        return F.scaled_dot_product_attention(q, k, v, mask), (q @ k.mT + mask).softmax(-1) @ v

    check(f, make=make)


def test_an_empty_batch(check):
    check(lambda x, w: (F.linear(x, w).relu(), x.sum(0)), (0, 4), (3, 4))


def test_tied_weights_are_one(check, device):
    model = nn.Sequential(nn.Embedding(10, 6), nn.Linear(6, 10, bias=False)).eval().to(device)
    model[1].weight = model[0].weight
    report = check(model, make=lambda: [torch.randint(10, (2, 3), device=device)])
    assert max(each["weight_bytes"] for each in report["devices"]) > 0


def test_outputs_share_storage_as_eagers_do(check):
    def f(x, y):
        total = x + y
        x[1].mul_(3)
        return total, total.t(), total[1:], total.clone(), x, x[1], y.view(-1), y.clone(), y + 0

    check(f, (3, 4), (3, 4))


def test_inputs_with_gaps_and_overlaps(check, device):
    def make():
        wide, row = torch.rand(3, 8, device=device), torch.rand(4, device=device)
        return wide[:, 2:6], row.expand(3, 4)

    def f(gappy, repeated):
        gappy.contiguous().add_(1)
        gappy[0].add_(repeated[0])
        return gappy[1:].t(), gappy.reshape(-1), repeated[1], gappy * repeated

    check(f, make=make)


STEPS = [
    "{n} = {a} + {b}",
    "{n} = {a} * {b}[0]",
    "{n} = torch.tanh({a})",
    "{n} = {a} - {b}.mean(1, keepdim=True)",
    "{n} = torch.maximum({a}, {b})",
    "{n} = {a} @ {b} / 4",
    "{n} = {a}.softmax(0)",
    "{n} = torch.cat([{a}[:1], {b}[1:]])",
    "{n} = {a}.t()",
    "{n} = {a}.contiguous()",
    "{n} = {a}.reshape(2, 8).reshape(4, 4)",
    "{n} = {a}.clone()",
    "{n} = {a}.mul_(0.5)",
    "{n} = {a}.add_({b}.sin())",
    "{n} = {a}.copy_({b} + 1)",
    "{a}[1].neg_(); {n} = {a}",
    "{a}[:, ::2] = {b}[:, 1::2] * 2; {n} = {b}",
]


def random_program(seed):
    choices = random.Random(seed)
    names, lines = ["x", "y"], ["def program(x, y):"]
    for i in range(10):
        a, b = choices.choice(names), choices.choice(names[-3:])
        lines.append("    " + choices.choice(STEPS).format(n=f"t{i}", a=a, b=b))
        names.append(f"t{i}")
    return "\n".join([*lines, f"    return t9, {', '.join(choices.sample(names, 3))}"])


@pytest.mark.parametrize("seed", range(12))
def test_random_programs(seed, device):
    scope = {"torch": torch}
    print(source := random_program(seed))
    exec(source, scope)
    policy = ("tuned", "fuse_all", "no_fusion")[seed % 3]
    jitted = tt.jit(scope["program"], ["generated"], config=untuned(policy=policy))
    assert_like_eager(
        jitted, scope["program"], lambda: [torch.randn(4, 4, device=device) for _ in range(2)]
    )
    assert jitted.report()["runs"] == 1
