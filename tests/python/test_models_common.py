"""What the tests of whole models share."""

import contextlib
import itertools
import warnings

import pytest
import torch
from torch import nn
from torch.utils import _pytree as pytree

import tuneyard as tt

IN_LIBRARY = {"optimization_level": 0, "executors": ["torch"]}
FRONT_ENDS = pytest.mark.parametrize("name", ["compile", "jit", "torch.compile"])


def untuned(**options):
    return tt.CompileConfig(optimization_level=0, **options)


def in_library(**options):
    """For tests of the front ends, which need not wait for a compiler."""
    return untuned(executors=["torch"], **options)


def front_end(name, model, x, **options):
    """The compiled model, and what gives its report."""
    if name == "torch.compile":
        torch.compiler.reset()
        return torch.compile(model, backend="tuneyard", options=options), tt.last_report
    config = tt.CompileConfig(**options)
    compiled = tt.jit(model, config=config) if name == "jit" else tt.compile(model, (x,), config)
    return compiled, compiled.report


@contextlib.contextmanager
def never_eagerly():
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "tuneyard runs")
        yield


def mlp(width=8):
    return nn.Sequential(nn.Linear(width, 16), nn.ReLU(), nn.Linear(16, 4)).eval()


def regions(report, kind=None):
    kinds = [kind] if kind else ["generated", "torch"]
    return [step for step in report["steps"] if step["kind"] in kinds]


def run_plan(compiled, *args, **kwargs):
    """Calls it, and fails unless that has run a plan."""
    before = sum(report["runs"] for report in compiled.reports())
    result = compiled(*args, **kwargs)
    assert sum(report["runs"] for report in compiled.reports()) == before + 1
    return result


def assert_matches(compiled, model, *args, **kwargs):
    with torch.no_grad():
        expected = model(*args, **kwargs)
    torch.testing.assert_close(run_plan(compiled, *args, **kwargs), expected)


def tensors_in(tree):
    return [each for each in pytree.tree_leaves(tree) if isinstance(each, torch.Tensor)]


def sharing(tensors):
    """The pairs that share storage, with how far apart they start."""
    pairs = itertools.combinations(enumerate(tensors), 2)
    return [
        (i, j, a.data_ptr() - b.data_ptr())
        for (i, a), (j, b) in pairs
        if a.numel() and b.numel()
        if a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()
    ]


def assert_like_eager(compiled, function, make_inputs):
    """On values, types, the inputs afterwards, and what shares storage with what."""
    outcomes = []
    for callee in (function, compiled):
        torch.manual_seed(1)
        inputs = make_inputs()
        with torch.no_grad():
            outcomes.append((callee(*inputs), inputs))
    expected, actual = outcomes
    assert pytree.tree_structure(actual) == pytree.tree_structure(expected)
    torch.testing.assert_close(actual, expected, equal_nan=True)
    assert sharing(tensors_in(actual)) == sharing(tensors_in(expected))
