"""Every workload of the suite that is meant for CPUs, at its full size.

A winner has passed the worker's comparison with the interpreter. NumPy, in float64, then checks
every element, and so checks the interpreter too.
"""

import pytest
from driver import WORKLOADS, is_complete, kernel_words, stated_words
from references import assert_right, make_inputs

CPU_WORKLOADS = [workload for workload in WORKLOADS if not workload.get("gpu_only")]


@pytest.mark.parametrize("workload", CPU_WORKLOADS, ids=lambda workload: workload["name"])
def test_it_tunes_and_its_winner_is_right(cli, workload):
    kernel, stated = kernel_words(workload), stated_words(workload)
    result = cli.result("tune", *kernel, *stated, "--trials", 8)
    assert is_complete(result)
    assert set(result["failures"]) <= {"too_slow", "disturbed", "duplicate"}

    inputs = make_inputs(workload, cli.json("check", *kernel, *stated)["inputs"])
    ran = cli.json("run", *kernel, *cli.inputs(**inputs), "--out", "out")
    assert ran["options"] == result["options"]
    assert_right(workload, inputs, [cli.output(each["name"]) for each in ran["outputs"]])
