"""Compares generated kernels with eager on OpInfo samples. As a program, it takes all of them, or
those of the OpInfos that are named."""

import sys
import tempfile
import time
import warnings
from collections import Counter
from dataclasses import dataclass, field

import torch
from opinfo_cases import cases_of, infos, lowered_operators
from test_models_common import regions, untuned
from torch.testing._comparison import default_tolerances
from torch.utils import _pytree as pytree

import tuneyard as tt

CASES_IN_A_GRAPH = 60


@dataclass
class Tally:
    cases: int = 0
    generated: Counter = field(default_factory=Counter)
    in_library: Counter = field(default_factory=Counter)
    failures: list = field(default_factory=list)


def _spread(tensor):
    """Memory that has the elements with gaps between them, and the axes in reverse order."""
    filler = torch.nan if tensor.is_floating_point() else 1
    memory = tensor.new_full((*reversed(tensor.shape), 2), filler)
    memory = memory.permute(*reversed(range(tensor.ndim)), -1)
    memory[..., 1] = tensor
    return memory


def _inputs_of(case):
    return [_spread(each) if case.is_strided else each.clone() for each in case.tensors()]


def _results_of(case, inputs):
    # A plan makes its inputs dense, so it is only a view within the graph that a kernel reads so.
    return case.call([each[..., 1] for each in inputs] if case.is_strided else inputs)


def _in_float64(case):
    def widen(given):
        if torch.is_tensor(given):
            return given.double() if given.is_floating_point() else given
        is_float_type = isinstance(given, torch.dtype) and given.is_floating_point
        return torch.float64 if is_float_type else given

    args, kwargs = pytree.tree_map(widen, (case.args, case.kwargs))
    return pytree.tree_leaves(case.function(*args, **kwargs))


def _compare(case, position, ours, theirs):
    """Within torch.testing's tolerances of eager. Eager's sums round in an order of their own, so
    an element may instead be that near to the exact one, beyond the worst error of eager's."""
    try:
        torch.testing.assert_close(ours, theirs, equal_nan=True)
    except AssertionError:
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype) or not ours.is_floating_point():
            raise
        rtol, atol = default_tolerances(theirs)
        exact = _in_float64(case)[position].double()
        eagers_error = float((theirs - exact).abs().nan_to_num(0, 0).max())
        is_near_eager = torch.isclose(ours, theirs, rtol, atol, equal_nan=True)
        is_near_exact = torch.isclose(ours.double(), exact, rtol, atol + eagers_error)
        if not (is_near_eager | is_near_exact).all():
            raise


def _run_together(cases, cache):
    def function(inputs):
        return [_results_of(case, own) for case, own in zip(cases, inputs, strict=True)]

    config = untuned(cache=cache, validate_numerics=False)
    compiled = tt.jit(function, ["generated"], config=config)
    return compiled([_inputs_of(case) for case in cases]), compiled.report()


def _expected(case):
    """None if eager refuses, as it does some operators for tensors with gaps."""
    try:
        return _results_of(case, _inputs_of(case))
    except RuntimeError:
        return None


def _check_together(pairs, cache, tally):
    try:
        results, report = _run_together([case for case, _ in pairs], cache)
    except Exception as error:
        if len(pairs) == 1:
            tally.failures.append(f"{pairs[0][0]}: {error!r}")
            return
        _check_together(pairs[: len(pairs) // 2], cache, tally)
        _check_together(pairs[len(pairs) // 2 :], cache, tally)
        return
    assert report["runs"] == 1
    for step in regions(report):
        (tally.generated if step["kind"] == "generated" else tally.in_library).update(step["ops"])
    for (case, expected), actual in zip(pairs, results, strict=True):
        try:
            for position, pair in enumerate(zip(actual, expected, strict=True)):
                _compare(case, position, *pair)
        except AssertionError as error:
            tally.failures.append(f"{case}: {' '.join(str(error).split())}")


def check(cases, cache, tally):
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pairs = [(case, expected) for case in cases if (expected := _expected(case)) is not None]
        tally.cases += len(pairs)
        for start in range(0, len(pairs), CASES_IN_A_GRAPH):
            _check_together(pairs[start : start + CASES_IN_A_GRAPH], cache, tally)


def main(names):
    chosen = [info for info in infos() if not names or info.full_name in names]
    if unknown := set(names) - {info.full_name for info in chosen}:
        sys.exit(f"no lowered operator has the OpInfo {min(unknown)}")
    tally, start = Tally(), time.monotonic()
    with tempfile.TemporaryDirectory() as cache:
        for info in chosen:
            known = len(tally.failures)
            check(cases_of(info), cache, tally)
            print(f"{time.monotonic() - start:5.0f} s {tally.cases:6} cases  {info.full_name}")
            for failure in tally.failures[known:]:
                print("FAILED", failure)
    unreached = [] if names else sorted(lowered_operators() - set(tally.generated))
    print(
        f"{tally.cases} cases of {len(chosen)} OpInfos: {len(tally.failures)} failed;",
        f"{tally.generated.total()} operators ran in generated kernels,",
        f"and {tally.in_library.total()} in LibTorch",
    )
    if unreached:
        print("never generated:", *unreached)
    return bool(tally.failures or unreached)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
