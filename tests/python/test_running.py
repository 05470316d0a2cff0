import numpy as np
import pytest
import torch
from common import GATHER, MATMUL, SUITE

import tuneyard.tc as tc
from tuneyard.tc import tclib


@pytest.fixture
def a(device):
    return torch.randn(3, 4, device=device)


@pytest.fixture
def b(device):
    return torch.randn(4, 5, device=device)


@pytest.fixture
def matmul(a, b):
    return tclib.compile(MATMUL, "matmul", (a, b), tc.MappingOptions("naive"))


def test_matmul_runs_with_and_without_outputs(matmul, a, b):
    c = matmul.run((a, b), ())
    tc.assert_almost_equal(c, torch.mm(a, b), a, b, operations=4)
    assert matmul.run((a, b), (c.zero_(),)) is c
    tc.assert_almost_equal(c, torch.mm(a, b), a, b, operations=4)


def test_each_call_has_a_result_of_its_own(matmul, a, b):
    first, second = matmul.run((a, b)), matmul.unchecked_run([-a, b])
    torch.testing.assert_close((first, second), (a @ b, -a @ b))


@pytest.mark.parametrize(("rows", "columns"), [(3, 5), (1, 5), (3, 1)])
def test_the_rows_of_a_result_stand_for_it(device, rows, columns):
    a, b = torch.randn(rows, 4, device=device), torch.randn(4, columns, device=device)
    matmul = tclib.compile(MATMUL, "matmul", (a, b), "naive")
    c = matmul.run((a, b))
    assert matmul.run((2 * a, b), tuple(c)) is c
    torch.testing.assert_close(c, 2 * a @ b)
    assert matmul.unchecked_run((a, b), c) is c
    with pytest.raises(tc.InputError):
        matmul.run((a, b), tuple(c[0].clone() for _ in range(3)))


def test_several_outputs_are_a_tuple(device):
    x = torch.randn(5, 7, device=device)
    moments = tc.compile(SUITE, "moments", "default", x)
    outputs = moments(x)
    torch.testing.assert_close(outputs, (x.mean(1), x.var(1, correction=0)))
    assert moments(-x, outputs=outputs, unchecked=True)[0] is outputs[0]
    torch.testing.assert_close(outputs[0], -x.mean(1))


def test_odd_layouts_are_copied_by_a_dense_kernel_and_honoured_by_their_own(matmul, b, device):
    pool = torch.randn(64, device=device)
    for a in (
        pool[:12].view(4, 3).t(),
        pool.view(8, 8)[1:7:2, ::2],
        pool[:4].expand(3, 4),
        pool[1:13].view(3, 4),
    ):
        torch.testing.assert_close(matmul.run((a, b)), a @ b)
        torch.testing.assert_close(matmul.unchecked_run((a, b)), a @ b)
        torch.testing.assert_close(tc.compile(MATMUL, "matmul", "default", a, b)(a, b), a @ b)


def test_a_kernel_for_an_expanded_input_refuses_a_full_one(a, b):
    with pytest.raises(tc.InputError, match="expanded"):
        tc.compile(MATMUL, "matmul", "naive", a[0].expand(3, 4), b)(a, b)


def test_a_strided_output_is_written_and_nothing_between(matmul, a, b, device):
    whole = torch.zeros(5, 6, device=device)
    matmul.run((a, b), (whole[:, ::2].t(),))
    torch.testing.assert_close(whole[:, ::2].t(), a @ b)
    assert not whole[:, 1::2].any()


def test_wrong_outputs_are_refused_and_left_alone(matmul, a, b, device):
    pool = torch.ones(20, device=device)
    for inputs, output, message in [
        ((a, b), torch.ones(5, 3, device=device), r"'C' must be float32\(3,5\)"),
        ((a, b), torch.ones(3, 5, device=device).double(), "but is float64"),
        ((pool[:12].view(3, 4), b), pool[5:].view(3, 5), "overlaps 'A'"),
        ((a, b), pool[:5].expand(3, 5), "in one place"),
        ((a, b), torch.ones(3, 5, device=device, requires_grad=True), "requires a gradient"),
    ]:
        with pytest.raises(tc.InputError, match=message):
            matmul.run(inputs, (output,))
        assert output.eq(1).all()


def test_autograd_notices_that_an_output_was_overwritten(matmul, a, b):
    c = matmul.run((a, b))
    loss = (c * torch.ones_like(c, requires_grad=True)).sum()
    with pytest.raises(tc.InputError):
        matmul.run((b, a), (c,))
    loss.backward(retain_graph=True)
    matmul.run((a, b), (c,))
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_what_is_no_plain_tensor_is_refused(matmul, a, b):
    freed = a.repeat(2, 1)[3:]
    freed.untyped_storage().resize_(0)
    with torch._subclasses.FakeTensorMode() as mode:
        fake = mode.from_tensor(a).repeat(2, 1)[3:]
    wrong = [None, "A", 1.5, 10**30, a.cpu().numpy(), a.tolist(), a[0], a[:0], a.int(), a.cfloat()]
    wrong += [a.to_sparse(), a.to("meta"), a.to(torch.float8_e4m3fn), freed, fake]
    for each in wrong:
        for call in (matmul.run, matmul.unchecked_run):
            with pytest.raises(tc.InputError):
                call((each, b))
            with pytest.raises(tc.InputError):
                call((a, b), (each,))
    for inputs in (a, "ab", (), (a,), (a, b, b), (torch._neg_view(a), b)):
        with pytest.raises(tc.InputError):
            matmul.run(inputs)
        with pytest.raises(tc.InputError):
            tclib.compile(MATMUL, "matmul", inputs, "naive")
    with pytest.raises(tc.InputError):
        torch.vmap(lambda x: matmul.run((x, b)))(a[None])
    with pytest.raises(TypeError):
        tc.TcExecutor()
    torch.testing.assert_close(matmul.run((a, b)), a @ b)


@pytest.mark.parametrize(
    ("source", "entry", "change", "message"),
    [
        (MATMUL, "matmull", lambda a: a, "matmul"),
        (MATMUL.replace("+=!", "+"), "matmul", lambda a: a, "<source>:1:"),
        (MATMUL + " é\0", "matmul", lambda a: a, "<source>"),
        (MATMUL, "matmul", lambda a: a.double(), "'A' must be float32, but is float64"),
        (MATMUL, "matmul", lambda a: a.t(), "K is 3 in 'A' but 4 in 'B'"),
        (MATMUL, "matmul", lambda a: a[:0], "'A' is empty"),
    ],
)
def test_a_compile_call_names_what_is_wrong(a, b, source, entry, change, message):
    with pytest.raises(tc.InputError, match=message):
        tc.compile(source, entry, "naive", change(a), b)


def test_a_subscript_out_of_range_is_an_error(device):
    table = torch.randn(5, device=device)
    ids = torch.tensor([4, 0], device=device)
    gather = tc.compile(GATHER, "gather", "default", table, ids)
    with pytest.raises(tc.InputError, match="Table"):
        gather(table, ids + 10**9)
    # On a GPU it would be an error of the device, which no later call of this process survives.
    if device.type == "cpu":
        with pytest.raises(tc.InputError, match="Table"):
            gather(table, ids - 10**9, unchecked=True)
    torch.testing.assert_close(gather(table, ids), table[ids])


def test_scalars_are_numbers_or_tensors(device):
    source = """def f(half a, int8 step, bool flip, float(N) X) -> (Y) {
        Y(i) = (flip ? -a : a) * X(step * i)
    }"""
    x = torch.arange(9.0, device=device)
    f = tc.compile(source, "f", "default", 1, 2, False, x)
    torch.testing.assert_close(f(np.float32(0.5), np.int64(2), True, x), -0.5 * x[::2])
    torch.testing.assert_close(f(x[3].half(), torch.tensor(2), False, x), 3 * x[::2])
    for step, message in [(3, "made for step = 2"), (2.0, "is a float"), (258, "not a value")]:
        with pytest.raises(tc.InputError, match=message):
            f(1, step, False, x)


def test_a_def_needs_no_tensor():
    count = tc.compile("def f(int n) -> (O) { O(i) = i where i in 0:n }", "f", "naive", 3)
    assert count(3).tolist() == [0, 1, 2]


def test_a_compilation_cache_has_an_executor_for_each_kind_of_inputs(a, b):
    cache = tc.CompilationCache(MATMUL)
    assert not cache.is_compiled("matmul", (a, b))
    with pytest.raises(tc.InputError, match="has not been compiled"):
        cache.run("matmul", (a, b))
    cache.compile("matmul", (a[0].expand(3, 4), b), "naive")
    c = cache.compile("matmul", (a, b), tc.MappingOptions("naive"))
    assert cache.alloc_outputs("matmul", (a, b)).shape == c.shape == (3, 5)
    cache.unchecked_run("matmul", (a, b), (c,))
    torch.testing.assert_close(c, a @ b)

    other = a.t().contiguous().t()
    assert [cache.is_compiled("matmul", (x, b)) for x in (a + 1, a[:2], a.double(), other)] == [
        True,
        False,
        False,
        False,
    ]
    torch.testing.assert_close(cache.run("matmul", (other, b)), a @ b)
    cache.compile("matmul", (a, b), "mlp")
    assert cache.executor("matmul", (a, b)).code == tc.emit(MATMUL, "matmul", "mlp", a, b)


def test_one_executor_serves_all_sizes_within_a_defs_bounds(a, b):
    source = (
        "def f(float(M,K) A, float(K,N) B) -> (C) where M in 1:20 { C(m,n) +=! A(m,k) * B(k,n) }"
    )
    cache = tc.CompilationCache(source)
    cache.compile("f", (a, b), "naive")
    for rows in (1, 3, 19):
        x = a.new_ones(rows, 4).cumsum(0)
        assert cache.is_compiled("f", (x, b))
        torch.testing.assert_close(cache.run("f", (x, b)), x @ b)
    with pytest.raises(tc.InputError, match="M is 20, but its bounds are 1:20"):
        cache.executor("f", (a, b)).run((a.new_ones(20, 4), b))


def test_defs_are_listed_in_order():
    assert tclib.parse_defs(MATMUL + GATHER) == ["gather", "matmul"]


def test_closeness_follows_the_inputs_and_lets_no_nan_pass():
    x = torch.tensor([8.0, float("-inf")])
    tc.assert_almost_equal(x + 0.5, x, x, operations=2, precision=1 / 32)
    for actual in (x + 0.51, x * float("nan"), x[:1], x.abs()):
        with pytest.raises(AssertionError):
            tc.assert_almost_equal(actual, x, x, operations=2, precision=1 / 32)
