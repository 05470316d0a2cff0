"""A template's winner, called on tensors."""

import pytest
import torch
from driver import ROOT

import tuneyard.tc as tc

TRANSPOSE = ROOT / "examples/templates/transpose.toml"
SIZES = {"M": 48, "N": 80}


def test_a_miss_tunes_and_the_winner_runs_on_tensors():
    with pytest.raises(tc.CacheMiss, match="it has not been tuned"):
        tc.compile_template(TRANSPOSE, sizes=SIZES, on_cache_miss="error")
    tuned = tc.compile_template(TRANSPOSE, sizes=SIZES, level=1)
    assert (tuned.origin, tuned.trials > 1) == ("tuned", True)
    transpose = tc.compile_template(TRANSPOSE, sizes=SIZES, on_cache_miss="error")
    assert (transpose.origin, transpose.configuration) == ("cached", tuned.configuration)
    assert all(f"#define {name} " in transpose.code for name in tuned.configuration)
    source, result = torch.randn(48, 80), torch.empty(80, 48)
    transpose(source, result, 48, 80)
    assert torch.equal(result, source.T)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda a, t: (a, t, 48), "takes 4 arguments, but was given 3"),
        (lambda a, t: (a, t, 49, 80), "'rows' is 49, but the template was compiled for 48"),
        (lambda a, t: (a, t, a, 80), "'rows' must be a number"),
        (lambda a, t: (a.double(), t, 48, 80), "'A' must be float"),
        (lambda a, t: (a[:40], t, 48, 80), "'A' must"),
        (lambda a, t: (1.0, t, 48, 80), "'A' must"),
        (lambda a, t: (t.T, t, 48, 80), "'A' must be dense"),
        (lambda a, t: (a, a.view(80, 48), 48, 80), "memory"),
        (lambda a, t: (a, t.requires_grad_(), 48, 80), "requires a gradient"),
    ],
)
def test_arguments_that_it_was_not_compiled_for_are_refused(change, words):
    transpose = tc.compile_template(TRANSPOSE, sizes=SIZES, on_cache_miss="default")
    with pytest.raises(tc.InputError, match=words):
        transpose(*change(torch.randn(48, 80), torch.empty(80, 48)))
