"""Tuning beside a busy loop on the same core."""

import os
import subprocess

import pytest

LARGE = ("slow.tc", "--size", "N=1024")


@pytest.fixture
def one_core():
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(before)})
    yield
    os.sched_setaffinity(0, before)


@pytest.mark.usefixtures("one_core")
def test_a_call_that_outlasts_every_time_slice_still_gets_a_winner(cli):
    cli.write(
        "slow.tc", "def f(float(N) A) -> (O) { O(i) +=! tgamma(A(i) + k % 7) where k in 0:1500 }"
    )
    cli.started.append(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
    tuned = cli.result("tune", *LARGE, "--trials", 1)
    assert (tuned["provisional"], tuned["confirmed"], tuned["failures"]) == (True, False, {})
    assert cli.result("query", *LARGE)["time_us"] == tuned["time_us"]
    assert cli.json("emit", *LARGE)["origin"] == "cached"

    cli.run("cache", "export", "all.json")
    cli.run("cache", "import", "all.json", "--cache", "other")
    assert [winner["provisional"] for winner in cli.winners("--cache", "other")] == [True]

    (row,) = cli.json("sweep", "--known")["results"]
    assert (row["status"], row["trials"]) == ("busy", 0)
