"""A seeded sample of what opinfo_sweep.py runs in full."""

import os
import random

SEED = int(os.environ.get("TUNEYARD_TEST_SEED", "0"))
FURTHER_CASES = 60


def test_every_lowered_operator_is_generated_and_agrees_with_eager_on_opinfo_samples(tmp_path):
    # Here, since importing the OpInfos takes seconds.
    from opinfo_cases import cases_of, infos, lowered_operators
    from opinfo_sweep import Tally, check

    cases = [case for info in infos() for case in cases_of(info)]
    random.Random(SEED).shuffle(cases)
    untried = {
        name: [case for case in cases if case.may_reach(name)] for name in lowered_operators()
    }
    tally, chosen, count = Tally(), cases[-FURTHER_CASES:], 1
    # Not all arguments are lowered, so an operator gets more samples until one has been.
    while True:
        for name in sorted(lowered_operators() - set(tally.generated)):
            chosen += untried[name][:count]
            del untried[name][:count]
        if not chosen:
            break
        check(chosen, tmp_path, tally)
        chosen, count = [], 2 * count
    assert tally.failures == []
    assert " ".join(sorted(lowered_operators() - set(tally.generated))) == ""
