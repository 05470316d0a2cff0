"""What a worker makes of a call's arrays, and what it lets pass."""

import json
import types
import zlib

import numpy as np
import pytest
import torch
from hosting import Host
from tuneyard_host.inner_types import inner_types
from tuneyard_host.precision import adopt_precision, may_use_tf32
from tuneyard_host.workload import Failure, Workload

import tuneyard

FAULT = {"fault": [0, 1, 2]}
BOTH = pytest.mark.parametrize("make", [np.asarray, torch.from_numpy])
random = np.random.default_rng(0)


def normal(*shape):
    return random.standard_normal(shape, np.float32)


@BOTH
def test_a_function_that_accumulates_is_restored_and_one_element_off_is_wrong(tmp_path, make):
    @tuneyard.autotune(FAULT)
    def add(total, x, fault):
        total += x
        total[77] += 1e-2 * fault

    host = Host(tmp_path, add, make(normal(1000)), make(normal(1000)))
    assert host.fault(fault=0) == ""
    assert "at element 77, and is wrong in 1 of 1000" in host.fault(fault=1)
    assert host.runner.is_intact()


@BOTH
def test_inputs_of_zeros_do_not_let_wrong_code_pass_and_a_zeroed_output_stays_so(tmp_path, make):
    @tuneyard.autotune(FAULT)
    def double(out, x, fault):
        out[...] = [2 * x, out + x + x, 3 * x][fault]

    host = Host(tmp_path, double, make(np.zeros(64)), make(np.zeros(64)))
    assert host.fault(fault=1) == ""
    assert host.fault(fault=2).startswith("'out' has")


def test_changing_an_input_or_writing_beyond_an_array_is_wrong(tmp_path):
    @tuneyard.autotune(FAULT)
    def total(x, fault):
        result = x.sum()
        if fault:
            np.lib.stride_tricks.as_strided(x, (len(x) + 1,))[-fault] = 7
        return result

    host = Host(tmp_path, total, normal(10))
    assert host.fault(fault=1) == "it writes outside 'x'"
    assert host.fault(fault=2).startswith("'x' has 7 instead of")


@BOTH
def test_views_keep_their_strides_alignment_and_overlap(tmp_path, make):
    def look(whole, part, repeated, empty, number):
        address = part.data_ptr() if hasattr(part, "data_ptr") else part.ctypes.data
        part[0, 0] = 5
        return (
            float(whole[1, 1]),
            address % 16,
            tuple(part.shape),
            float(abs(repeated[0] - repeated[3]).sum()),
            len(empty),
            number.ndim,
        )

    whole = make(normal(8, 6))
    xp = torch if make is torch.from_numpy else np
    arguments = (
        whole,
        whole[1::2, 1:4],
        xp.broadcast_to(make(normal(6)), (4, 6)),
        whole[:0],
        make(np.array(2.0)),
    )
    expected = look(*arguments)
    tuned = tuneyard.autotune(FAULT, reference=lambda *a: (look(*a), expected)[1])(
        lambda *a, fault: look(*a)
    )
    assert Host(tmp_path, tuned, *arguments).fault(fault=0) == ""


def test_indices_travel_and_floats_only_if_they_are_named(tmp_path):
    secret, order, weights = (
        normal(500) + 100,
        random.permutation(500),
        random.integers(3, 9, 500, np.int8),
    )

    def look(secret, order, weights, fault=0):
        assert sorted(order) == list(range(500))
        assert 90 < secret.min() < secret.max() < 110
        assert set(weights) == set(range(3, 9))
        return secret[order]

    for named in ([], ["secret"]):
        host = Host(tmp_path, tuneyard.autotune(FAULT, record=named)(look), secret, order, weights)
        sent = zlib.decompress(host.files["values.zlib"])
        assert (secret.tobytes() in sent, weights.tobytes() in sent) == (bool(named), False)


def test_indices_beyond_the_limit_are_made_up_in_their_range_and_order(tmp_path):
    offsets = np.sort(random.integers(5, 1 << 40, 1_500_000))

    def look(offsets, fault):
        assert offsets.min() >= 5
        assert (offsets[1:] >= offsets[:-1]).all()

    host = Host(tmp_path, tuneyard.autotune(FAULT)(look), offsets)
    assert "recorded" not in json.loads(host.files["call.json"])["arrays"][0]
    with pytest.raises(tuneyard.InputError, match="'offsets' is too large to record"):
        Host(tmp_path, tuneyard.autotune(FAULT, record=["offsets"])(look), offsets)


@pytest.mark.parametrize(
    "dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.complex64]
)
def test_another_order_of_a_sum_is_right_and_a_missing_part_is_wrong(tmp_path, dtype):
    @tuneyard.autotune(FAULT)
    def product(a, b, fault):
        if fault == 0:
            return a @ b
        return sum(a[:, k : k + 64] @ b[k : k + 64] for k in range(0, 512 - 64 * (fault - 1), 64))

    torch.manual_seed(0)
    host = Host(
        tmp_path, product, torch.randn(64, 512, dtype=dtype), torch.randn(512, 64, dtype=dtype)
    )
    assert host.fault(fault=1) == ""
    assert host.fault(fault=2).startswith("the result has")


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (lambda x: (x[:5], 3), "has the shape (5,), not (6,)"),
        (lambda x: (x, 4), "result 1 is 4, not 3"),
        (lambda x: x, "it returns 1 values, not 2"),
        (lambda x: (x * np.nan, 3), "has nan instead of"),
        (lambda x: (x * np.inf, 3), "inf instead of"),
    ],
)
def test_all_that_is_returned_is_checked(tmp_path, wrong, words):
    tuned = tuneyard.autotune(FAULT)(lambda x, fault: wrong(x) if fault else (x, 3))
    assert words in Host(tmp_path, tuned, normal(6)).fault(fault=1)


def test_stated_tolerances_and_unchecked_arguments_are_honoured(tmp_path):
    @tuneyard.autotune(FAULT, atol=0.15, rtol=0, unchecked=["scratch"])
    def noisy(x, scratch, fault):
        scratch[...] = fault
        return x + 0.1 * fault

    host = Host(tmp_path, noisy, tuneyard.Array([9]), tuneyard.Array([3], "int32"))
    assert host.fault(fault=1) == ""
    assert "the result has" in host.fault(fault=2)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x, fault: np.log(-abs(x) - 1), "only NaN or infinity"),
        (lambda x, fault: x + np.random.rand(), "disagrees with its own last call"),
    ],
)
def test_a_result_that_could_not_tell_right_from_wrong_is_no_reference(tmp_path, function, words):
    with pytest.raises(Failure, match=words):
        Host(tmp_path, tuneyard.autotune(FAULT)(function), normal(6))


@BOTH
@pytest.mark.parametrize("filler", [-np.inf, np.finfo(np.float32).min])
def test_a_mask_keeps_its_places(tmp_path, make, filler):
    scores = normal(4, 50)
    scores[:, 30:] = filler

    def look(x, fault):
        assert (x[:, 30:] == float(filler)).all()
        assert (abs(x[:, :30]) < 10).all()
        return x[:, :30].sum()

    assert Host(tmp_path, tuneyard.autotune(FAULT)(look), make(scores)).fault(fault=1) == ""


def test_what_a_call_puts_in_a_dict_or_an_object_is_restored_and_checked(tmp_path):
    @tuneyard.autotune(FAULT)
    def note(x, totals, log, fault):
        totals["sum"] += float(x.sum()) * (1 + (fault == 1))
        log.rows.append(x * (1 + (fault == 2)))

    host = Host(tmp_path, note, normal(9), {"sum": 1.0}, types.SimpleNamespace(rows=[]))
    assert [host.fault(fault=each)[:8] for each in range(3)] == ["", "result 0", "result 1"]


@pytest.mark.parametrize(
    ("dtype", "words"),
    [
        ("float32", ""),
        ("float64", ""),
        ("float16", "the result is of float16, not of float64"),
        ("complex128", "the result is of complex128, not of float64"),
        ("int64", "the result is of int64, not of float64"),
    ],
)
def test_a_result_may_be_no_narrower_than_its_arguments_and_its_reference(tmp_path, dtype, words):
    tuned = tuneyard.autotune({"dtype": [dtype]}, reference=lambda x: x.astype("float64"))
    host = Host(tmp_path, tuned(lambda x, dtype: x.astype(dtype)), normal(6))
    assert host.fault(dtype=dtype) == words


def test_gradients_are_made_and_checked(tmp_path):
    tuned = tuneyard.autotune(FAULT)(lambda x, fault: (x * x + fault * x).sum().backward())
    host = Host(tmp_path, tuned, torch.randn(9, requires_grad=True))
    assert host.fault(fault=0) == ""
    assert "the result has" in host.fault(fault=1)


@pytest.mark.parametrize(
    ("body", "argument", "expected"),
    [
        ("x = x.to(tl.bfloat16)", None, {"bfloat16"}),
        ("x = narrow(x)", None, {"float16"}),
        ("x = x.to(T)", torch.float16, {"float16"}),
        ("x = x.to(tl.float8e5)", None, {"bfloat16"}),
        ("is_narrow = x.dtype == tl.bfloat16", None, set()),
        ("if x.dtype == tl.bfloat16: x = narrow(x.to(tl.bfloat16))", None, set()),
        ("x = x.to(tl.float16) if FLAG else x", torch.float32, set()),
    ],
)
def test_only_a_narrow_type_that_a_kernel_surely_uses_widens_its_tolerance(
    body, argument, expected
):
    sources = {"kernel": body, "narrow": "return x.to(tl.float16)"}
    definitions = [{"name": k, "source": f"def {k}(x):\n    {v}"} for k, v in sources.items()]
    workload = types.SimpleNamespace(
        code={"definitions": definitions}, description={"name": "kernel"}
    )
    assert inner_types(workload, [argument], None) == expected


@pytest.mark.parametrize("allows_tf32", [False, True])
def test_a_worker_takes_the_callers_tf32_and_allows_for_it_only_in_convolutions(
    tmp_path, allows_tf32
):
    @tuneyard.autotune(FAULT)
    def convolve(x, fault):
        return torch.nn.functional.conv1d(x, x) + fault

    @tuneyard.autotune(FAULT)
    def own_conv1d(x, fault):
        return x.double() + fault

    for function, has_convolution in ((convolve, True), (own_conv1d, False)):
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=allows_tf32):
            host = Host(tmp_path, function, torch.randn(2, 3, 4))
        workload = Workload({name: tmp_path / name for name in host.files})
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=not allows_tf32):
            adopt_precision(workload)
            assert torch.backends.cudnn.allow_tf32 == allows_tf32
        assert may_use_tf32(workload) == (allows_tf32 and has_convolution)
