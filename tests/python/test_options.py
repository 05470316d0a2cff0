import copy
import pickle
import re

import pytest
import torch
from common import MATMUL, SUITE

import tuneyard.tc as tc

GPUS = ("sm_80", "gfx90a")
ALL = ("", *GPUS)
PRESETS = ("naive", "pointwise", "mlp", "conv", "group_conv", "single_thread", "default", "best")
PRODUCT = MATMUL, "matmul", (torch.randn(64, 96), torch.randn(96, 80))
HALVES = MATMUL.replace("float", "half"), "matmul", tuple(each.half() for each in PRODUCT[2])
STAGES = SUITE, "mlp3", tuple(map(torch.randn, [(32, 24), *[(24, 24), (24,)] * 3]))
# A setter with its argument, the options that it starts from, a kernel, and where it has a meaning.
SETTERS = [
    ("tile", [16, 16, 16], "naive", PRODUCT, ALL),
    ("mapToThreads", [8, 4], "naive", PRODUCT, ALL),
    ("mapToBlocks", [2, 2], "naive", PRODUCT, ALL),
    ("unroll", 4, "naive", PRODUCT, ALL),
    ("useSharedMemory", True, "naive", PRODUCT, ALL),
    ("usePrivateMemory", True, "naive", PRODUCT, ALL),
    ("usePrivateMemory", False, "mlp", PRODUCT, ("",)),
    ("usePrivateMemory", False, "naive tile=32,32", PRODUCT, GPUS),
    ("maxSharedMemory", 2048, "naive useSharedMemory=true", PRODUCT, GPUS),
    ("unrollCopyShared", True, "naive useSharedMemory=true", PRODUCT, GPUS),
    ("useReadOnlyCache", True, "naive", PRODUCT, GPUS),
    ("matchLibraryCalls", True, "naive", HALVES, GPUS),
    ("fixParametersBeforeScheduling", True, "naive", PRODUCT, ()),
    ("scheduleFusionStrategy", "Max", "naive", STAGES, ALL),
    ("scheduleFusionStrategy", "Min", "mlp", STAGES, ALL),
    ("scheduleFusionStrategy", "Preserve3Coincident", "naive", STAGES, ALL),
    ("outerScheduleFusionStrategy", "Max", "naive", STAGES, ALL),
    ("intraTileScheduleFusionStrategy", "Max", "naive", STAGES, ALL),
]


@pytest.mark.parametrize(("setter", "value", "start", "kernel", "targets"), SETTERS)
def test_a_setter_changes_the_code_where_it_has_a_meaning(setter, value, start, kernel, targets):
    source, entry, inputs = kernel
    options = tc.MappingOptions(start)
    assert getattr(options, setter)(value) is options
    assert tc.MappingOptions(str(options)) == options != tc.MappingOptions(start)
    for target in targets:
        before, after = (
            tc.emit(source, entry, o, *inputs, target=target) for o in (start, options)
        )
        assert before != after, target
    if "" not in targets and setter != "usePrivateMemory":
        assert tc.emit(source, entry, start, *inputs) == tc.emit(source, entry, options, *inputs)


def test_no_setter_or_preset_changes_the_result(device):
    cases = [
        (getattr(tc.MappingOptions(start), name)(value), kernel)
        for name, value, start, kernel, _ in SETTERS
    ]
    for options, (source, entry, given) in cases + [(each, PRODUCT) for each in PRESETS]:
        inputs = [each.to(device).mul(2).round() for each in given]
        expected = tc.compile(source, entry, "naive", *inputs)(*inputs)
        torch.testing.assert_close(
            tc.compile(source, entry, options, *inputs)(*inputs), expected, rtol=0, atol=0
        )


def test_setters_give_a_gpu_the_launch_that_they_name():
    def launch(options):
        code = tc.emit(*PRODUCT[:2], options, *PRODUCT[2], target="sm_80")
        rows = (
            re.search(r"tuneyard_launches\[.*?\{(.*?)\}", code, re.DOTALL)[1].strip().splitlines()
        )
        return [int(each) for each in re.findall(r"-?\d+", rows[1])[:3]]

    options = tc.MappingOptions().tile([32, 16, 32]).mapToThreads([16, 8])
    assert launch(options) == [10, 128, 0]
    assert launch(options.useSharedMemory(True))[2] >= 4 * 32 * (32 + 16)
    assert 0 < launch(options.maxSharedMemory(2000))[2] <= 2000
    assert launch(options.mapToBlocks([5]))[0] == 5


def test_wild_values_become_legal_ones(device):
    inputs = [each.to(device) for each in PRODUCT[2]]
    most = 2**31 - 1
    options = tc.MappingOptions("conv").tile(most, 0, 1, 7, 7).mapToThreads(1024, 1024, 64)
    options.mapToBlocks(most, most, most).unroll(most).maxSharedMemory(0).useSharedMemory(1)
    for target in GPUS:
        assert "tuneyard_launches" in tc.emit(MATMUL, "matmul", options, *inputs, target=target)
    result = tc.compile(MATMUL, "matmul", options, *inputs)(*inputs)
    torch.testing.assert_close(result, inputs[0] @ inputs[1], atol=1e-4, rtol=1e-4)


def test_the_text_of_options_does_not_depend_on_their_history():
    options = tc.MappingOptions().unroll(8).useSharedMemory(True).tile([4, 32]).unroll(2)
    assert str(options) == "naive tile=4,32 unroll=2 useSharedMemory=true"
    assert pickle.loads(pickle.dumps(options)) == options
    assert copy.copy(options).unroll(4) != options


def test_the_options_of_a_large_output_come_back():
    source = "def f(float(M) A, float(N) B) -> (Y) { Y(m,n) = A(m) * B(n) }"
    a, b = torch.randn(2048), torch.randn(2052)
    options = tc.MappingOptions("default streaming_stores=true")
    assert tc.MappingOptions(str(options)) == options
    assert torch.equal(tc.compile(source, "f", options, a, b)(a, b), a.outer(b))


def test_the_options_of_a_padded_copy_come_back():
    source = """def f(float(W) X, float(3) K) -> (Y) {
        Y(w) +=! (w+s >= 1 && w+s <= W) ? X(w+s-1) * K(s) : 0.0 where w in 0:W, s in 0:3 }"""
    inputs = torch.randn(30), torch.randn(3)
    first = tc.compile(source, "f", "default", *inputs)
    assert "padding=copied" in str(first.options)
    assert tc.compile(source, "f", str(first.options), *inputs).code == first.code


def test_exact_options_come_back_and_fit_other_shapes(device):
    a, b = (each.to(device) for each in PRODUCT[2])
    first = tc.compile(MATMUL, "matmul", "mlp unroll=2", a, b)
    again = tc.compile(MATMUL, "matmul", str(first.options), a, b)
    assert (again.code, again.origin) == (first.code, "given")
    thin = tc.compile(MATMUL, "matmul", first.options, a[:1], b)
    assert thin.origin == "adapted"
    torch.testing.assert_close(thin(a[:1], b), a[:1] @ b, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tc.MappingOptions("naiv"), "did you mean 'naive'"),
        (lambda: tc.MappingOptions("naive tiles=4"), "did you mean 'tile'"),
        (lambda: tc.MappingOptions("naive tile"), "NAME=VALUE"),
        (lambda: tc.MappingOptions().tile([-1]), "from 0"),
        (lambda: tc.MappingOptions().tile("4"), "whole numbers"),
        (lambda: tc.MappingOptions().mapToThreads([1, 2, 3, 4]), "1 to 3"),
        (lambda: tc.MappingOptions().unroll(0), "from 1"),
        (lambda: tc.MappingOptions().scheduleFusionStrategy("max"), "Preserve3Coincident"),
        (lambda: tc.compile(MATMUL, "matmul", *PRODUCT[2]), "not Tensor"),
        (lambda: tc.TunerConfig().devices("first"), "0,1"),
        (lambda: tc.TunerConfig().pop_size(0), "from 1"),
    ],
)
def test_wrong_options_are_refused(make, message):
    with pytest.raises(tc.InputError, match=message):
        make()
