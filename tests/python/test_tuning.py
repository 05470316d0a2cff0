import json
import os
import pty
import re
import signal
import subprocess
import tempfile
import threading

import pytest
import torch
from common import (
    COMMAND,
    GATHER,
    MATMUL,
    SUITE,
    command,
    finish,
    run_python,
    start_python,
    trials,
    wait_until,
)

import tuneyard.tc as tc

TENSORDOT_SHAPES = (40, 16, 8, 13, 15), (40, 8, 20, 13, 15)


def is_complete(found):
    """Whether its search ran to the end. Which way depends on what else the machine is doing."""
    return found.confirmed != found.provisional


@pytest.fixture
def inputs(device):
    return torch.randn(24, 20, device=device), torch.randn(20, 36, device=device)


@pytest.fixture
def team(tmp_path):
    """A coordinator's address and its worker's process. Each has a cache of its own."""
    with tempfile.TemporaryDirectory() as short:
        address = f"ipc://{short}/socket"
        words = [*COMMAND, "coordinator", "--listen", address, "--cache", tmp_path / "team"]
        services = [subprocess.Popen(words, stdout=subprocess.PIPE)]
        services[0].stdout.readline()
        services.append(
            subprocess.Popen(
                [*COMMAND, "worker", "--coordinator", address, "--cache", tmp_path / "box"]
            )
        )
        yield address, services[1]
        for each in reversed(services):
            each.terminate()
            each.wait(60)


def test_tensordot_is_tuned_into_a_file_and_then_served_to_another_process(device, team, tmp_path):
    address, worker = team
    inputs = tuple(torch.randn(shape, device=device) for shape in TENSORDOT_SHAPES)
    config = tc.TunerConfig().threads(8).pop_size(25).generations(3)
    config = config.devices("0").coordinator(address)
    with tempfile.NamedTemporaryFile() as f:
        tuner = tc.Tuner(SUITE, f.name)
        winner = tuner.tune("tensordot", inputs, tc.MappingOptions("naive"), config)
        # It would time a provisional winner again, and might replace it.
        worker.terminate()
        loaded = tc.MappingOptionsCache(f.name).load(SUITE, "tensordot", inputs, 10)
        assert os.stat(f.name).st_mode & 0o777 == 0o600
    assert [str(each) for each in loaded] == [str(winner)]
    assert 0 < tuner.result.trials <= 75
    tuned, naive = (
        tc.compile(SUITE, "tensordot", o, *inputs)(*inputs) for o in (loaded[0], "naive")
    )
    tc.assert_almost_equal(tuned, naive, *inputs, operations=8, precision=1e-6)

    script = f"""
        inputs = [torch.randn(shape, device="{device}") for shape in {TENSORDOT_SHAPES}]
        best = tc.compile(SUITE, "tensordot", "best", *inputs)
        print(best.origin, best.tier, best.trials, best.options)
    """
    elsewhere = {"TUNEYARD_CACHE": str(tmp_path / "empty"), "TUNEYARD_COORDINATOR": address}
    assert run_python(script, elsewhere) == f"cached coordinator 0 {winner}\n"


def test_a_file_collects_winners_and_can_be_imported(inputs, tmp_path):
    file = tmp_path / "my winners"
    stored = {"cache_filename": file, "store_to_cache": True}
    tuned = tc.autotune(MATMUL, "matmul", *inputs, tuner_config=trials(3), **stored)
    was_provisional = tc.query(MATMUL, "matmul", *inputs).provisional
    tuner = tc.Tuner(MATMUL, file)
    first = tuner.tune("matmul", inputs, "naive", trials(3))
    assert first == tuned or was_provisional
    assert tuner.result.trials == 0
    thin = inputs[0][:8], inputs[1]
    cache = tc.MappingOptionsCache(file)
    assert cache.load(MATMUL, "matmul", thin, 1) == []
    second = tc.autotune_and_compile(MATMUL, "matmul", *thin, tuner_config=trials(2), **stored)
    assert cache.load(MATMUL.replace("A", "Left"), "matmul", inputs, 5) == [first]
    defs = tc.define(MATMUL, tc.make_load_from_cache_options_factory(file))
    torch.testing.assert_close(defs.matmul(*thin), second(*thin), rtol=0, atol=0)
    with pytest.raises(tc.CacheMiss):
        defs.matmul(inputs[0][:2], inputs[1])

    command("cache", "import", file, "--cache", tmp_path / "other")
    found = tc.query(MATMUL, "matmul", *inputs, cache=tmp_path / "other")
    assert (found.options, is_complete(found), found.stale) == (first, True, False)

    document = json.loads(file.read_text())
    faster = json.loads(json.dumps(document["winners"][0]))
    faster["options"]["s0.unroll"] = 1 if faster["options"]["s0.unroll"] > 1 else 2
    faster["seconds"] /= 2
    file.write_text(json.dumps(document | {"winners": [*document["winners"], faster]}))
    assert cache.load(MATMUL, "matmul", inputs, 5)[1:] == [first]
    assert len(cache.load(MATMUL, "matmul", inputs, 1)) == 1


def test_a_file_that_cannot_take_winners_is_refused_before_the_search(inputs, tmp_path):
    file = tmp_path / "old.proto"
    file.write_bytes(b"\n\x06matmul\x12")
    for wrong in (file, tmp_path, tmp_path / "no/folder", "/dev/null"):
        with pytest.raises(tc.InputError, match=str(wrong)):
            tc.Tuner(MATMUL, wrong).tune("matmul", inputs, "naive", trials(2))
    assert file.read_bytes() == b"\n\x06matmul\x12"
    assert not tc.query(MATMUL, "matmul", *inputs).found
    assert tc.MappingOptionsCache(tmp_path / "none").load(MATMUL, "matmul", inputs, 1) == []


def test_a_search_tries_its_start_and_load_from_cache_goes_on(inputs, tmp_path):
    start = tc.MappingOptions("naive").unroll(8).tile([8, 8])
    exact = tc.compile(MATMUL, "matmul", start, *inputs).options
    file = tmp_path / "winners"
    tc.Tuner(MATMUL, file).tune("matmul", inputs, start, trials(3))
    (tmp_path / "matmul.tc").write_text(MATMUL)

    def tried():
        words = ("--size", "M=24,K=20,N=36", "--t4", tmp_path / "t4.json")
        kind = "cpu" if inputs[0].is_cpu else "hip" if torch.version.hip else "cuda"
        command("query", tmp_path / "matmul.tc", "--device", kind, *words)
        results = json.loads((tmp_path / "t4.json").read_text())["results"]
        pairs = ([f"{k}={str(v).lower()}" for k, v in r["configuration"].items()] for r in results)
        return [tc.MappingOptions(" ".join(["default", *each])) for each in pairs]

    before = tried()
    assert exact in before
    tc.autotune(
        MATMUL, "matmul", *inputs, tuner_config=trials(3), cache_filename=file, load_from_cache=True
    )
    assert len(tried()) > len(before)


def test_no_trials_give_the_start_back(inputs):
    start = tc.MappingOptions("mlp").unroll(2)
    assert tc.Tuner(MATMUL).tune("matmul", inputs, start, tc.TunerConfig().generations(0)) == start


def test_a_gather_is_tuned_without_touching_the_inputs(device):
    table, ids = torch.randn(50, device=device), torch.randint(50, (40,), device=device)
    expected = table[ids]
    defs = tc.define(
        GATHER, tc.make_autotuned_options_factory("naive", trials(3).strategy("random"))
    )
    torch.testing.assert_close(defs.gather(table, ids), expected)


BOUNDED = "def f(float(M,K) A, float(K,N) B) -> (C) where M in 1:200 { C(m,n) +=! A(m,k) * B(k,n) }"


def test_each_size_of_a_def_with_bounds_gets_the_nearest_winner(tmp_path):
    (file := tmp_path / "f.tc").write_text(BOUNDED)
    small = {"s0.a0.registers": 1, "s0.a1.registers": 1}  # Any unrolling is legal with these.
    # The last is for another N, which has no bounds.
    for rows, columns, unroll in ((2, 36, 2), (8, 36, 4), (32, 36, 4), (128, 36, 8), (4, 37, 16)):
        sizes, options = f"M={rows},K=20,N={columns}", json.dumps(small | {"s0.unroll": unroll})
        command("cache", "pin", file, "--size", sizes, "--device", "cpu", "--options", options)
    b = torch.randn(20, 36)
    best = tc.compile(BOUNDED, "f", "best", torch.randn(32, 20), b)
    unrolls = {
        start: int(re.search(r"unroll=(\d+)", str(x))[1]) for start, x in best.ranges.items()
    }
    assert (unrolls[0], unrolls[5], unrolls[65], best.origin) == (2, 4, 8, "cached")
    assert 16 not in unrolls.values()
    for rows in (1, 4, 5, 64, 65, 199):
        a = torch.randn(rows, 20)
        torch.testing.assert_close(best(a, b), a @ b)
    near = tc.compile(BOUNDED, "f", "best", torch.randn(3, 20), b)
    assert (near.origin, near.options, near.ranges) == ("adapted", best.ranges[0], best.ranges)
    assert list(tc.compile(BOUNDED, "f", "naive", torch.randn(32, 20), b).ranges) == [0]


def test_options_that_no_stage_owns_can_be_named():
    source = "def f(float(K) X, float(N,K) W) -> (Y) { Y(n) +=! X(k) * W(n,k) }"
    x, w = torch.randn(200), torch.randn(300, 200)
    kernel = tc.compile(source, "f", "default nontemporal=true", x, w)
    assert "prefetch" in kernel.code
    assert tc.compile(source, "f", str(kernel.options), x, w).code == kernel.code
    torch.testing.assert_close(kernel(x, w), w @ x)


def test_a_search_for_a_def_with_bounds_shares_its_budget_with_other_sizes():
    a, b = torch.randn(20, 64).t(), torch.randn(20, 36)
    tuned = tc.compile(BOUNDED, "f", "best", a, b, on_cache_miss="tune", level=1)
    assert tuned.trials <= 16
    assert tc.query(BOUNDED, "f", torch.randn(20, 16).t(), b).found
    again = tc.compile(BOUNDED, "f", "best", a, b, on_cache_miss="tune", level=1)
    assert (again.trials, again.ranges) == (0, tuned.ranges)


def test_a_miss_gets_the_default_schedule_or_a_nearby_winner_and_never_measures(
    inputs, monkeypatch
):
    assert tc.compile(MATMUL, "matmul", "best", *inputs).origin == "default"
    tuned = tc.compile(MATMUL, "matmul", "best", *inputs, on_cache_miss="tune", level=1)
    assert (tuned.origin, tuned.trials > 0, tuned.seconds > 0) == ("tuned", True, True)
    thin = inputs[0][:12], inputs[1]
    assert tc.compile(MATMUL, "matmul", "best", *thin).origin == "adapted"
    assert "shapes" in tc.query(MATMUL, "matmul", *thin).miss

    monkeypatch.setenv("TUNEYARD_ON_CACHE_MISS", "error")
    again = tc.compile(MATMUL, "matmul", "best", *inputs)
    assert (again.origin, again.trials, again.code) == ("cached", 0, tuned.code)
    with pytest.raises(tc.CacheMiss, match="strides"):
        tc.compile(MATMUL, "matmul", "best", inputs[0].t().contiguous().t(), inputs[1])
    with pytest.raises(tc.InputError, match="background"):
        tc.compile(MATMUL, "matmul", "best", *inputs, on_cache_miss="later")


def test_a_winner_from_the_background_is_swapped_in(inputs):
    matmul = tc.compile(MATMUL, "matmul", "best", *inputs, on_cache_miss="background", level=1)
    assert matmul.origin == "default"

    def has_swapped():
        torch.testing.assert_close(matmul(*inputs), inputs[0] @ inputs[1], atol=1e-4, rtol=1e-4)
        return matmul.origin == "cached"

    wait_until(has_swapped)
    assert matmul.options == tc.query(MATMUL, "matmul", *inputs).options


def test_a_background_search_outlasts_its_process():
    run_python("""
        a = torch.randn(8, 8)
        kept = tc.compile(MATMUL, "matmul", "best", a, a, on_cache_miss="background", level=1)
    """)
    wait_until(lambda: is_complete(tc.query(MATMUL, "matmul", torch.ones(8, 8), torch.ones(8, 8))))


def test_a_coordinator_that_is_down_is_mentioned_once(inputs, tmp_path, capfd):
    settings = {"coordinator": f"ipc://{tmp_path.parent}/none", "lookup_seconds": 0.1}
    for _ in range(2):
        assert tc.compile(MATMUL, "matmul", "best", *inputs, **settings).origin == "default"
    assert capfd.readouterr().err.count("going on without it") == 1


def test_other_threads_run_during_a_search(inputs):
    search = threading.Thread(
        target=tc.autotune, args=(MATMUL, "matmul", *inputs), kwargs={"tuner_config": trials(30)}
    )
    search.start()
    wait_until(lambda: any(job["state"] == "running" for job in command("jobs")["jobs"]))
    search.join()
    assert is_complete(tc.query(MATMUL, "matmul", *inputs))


def test_a_terminal_shows_progress_and_ctrl_c_keeps_the_best_so_far(tmp_path):
    script = f"""
        import signal
        # A shell has its background jobs ignore it.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        a = torch.randn(200, 200)
        tuner = tc.Tuner(MATMUL, {str(tmp_path / "winners")!r})
        try:
            tuner.tune("matmul", (a, a), "naive", trials(10**5).strategy("random"))
        except KeyboardInterrupt:
            print(tc.compile(MATMUL, "matmul", "best", a, a).origin)
    """
    ours, theirs = pty.openpty()
    process = start_python(script, {"TERM": "xterm"}, stderr=theirs)
    os.close(theirs)
    shown = b""
    while b", best " not in shown:
        shown += os.read(ours, 4096)
    assert b"\rtuning: " in shown
    process.send_signal(signal.SIGINT)
    assert finish(process) == "unconfirmed\n"
    os.close(ours)
    a = torch.ones(200, 200)
    assert len(tc.MappingOptionsCache(tmp_path / "winners").load(MATMUL, "matmul", (a, a), 2)) == 1
    assert [job["state"] for job in command("jobs")["jobs"]] == ["cancelled"]
