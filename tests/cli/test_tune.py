"""Tuning through the local coordinator."""

import fcntl
import json
import os
import pty
import shlex
import signal

import numpy as np
import pytest
from driver import MATMUL, SMALL, assert_is_hit, is_complete, wait_until


def test_a_tune_is_followed_by_hits_with_the_same_numbers(cli):
    assert "has not been tuned" in cli.result("query", *SMALL, status=3)["miss"]
    cold = cli.result("tune", *SMALL, "--trials", 8)
    assert (cold["cached"], cold["trials"], is_complete(cold)) == (False, 8, True)
    assert cold["time_us"] > 0
    assert not cli.processes()

    (cli.folder / "renamed.tc").write_text(MATMUL.replace("A", "Left").replace("k", "depth"))
    for words in (SMALL, ["renamed.tc", *SMALL[1:]]):
        assert cli.result("query", *words) == cold | {"cached": True, "trials": 0, "failures": {}}

    inputs = cli.inputs(A=np.ones((24, 20), "f4"), B=np.ones((20, 36), "f4"))
    ran = cli.json("run", "matmul.tc", *inputs, "--out", "out")
    assert (ran["origin"], ran["options"]) == ("cached", cold["options"])

    miss = cli.result("query", "matmul.tc", "--size", "M=25,K=20,N=36", status=3)
    assert "shapes (24,20)" in miss["miss"]
    assert miss["nearest"] == {"options": cold["options"], "measured": False}

    assert_is_hit(cli.result("tune", *SMALL), cold)
    text = cli.run("tune", *SMALL).stdout
    for expected in ("GFLOP/s", "over naive", "over the default", "hit"):
        assert expected in text
    assert cli.result("tune", *SMALL, "--trials", 11, "--strategy", "random")["trials"] == 3


def test_a_nearby_shapes_winner_is_adapted_on_request_and_said_to_be(cli):
    tuned = cli.result("cache", "pin", *SMALL, "--options", '{"s0.unroll": 2, "s0.a0.tile": 8}')
    inputs = cli.inputs(A=np.ones((31, 17), "f4"), B=np.ones((17, 50), "f4"))
    words = ("run", "matmul.tc", *inputs, "--out", "out", "--json")
    assert json.loads(cli.run(*words).stdout)["origin"] == "default"
    done = cli.run(*words, "--options", "nearest")
    assert "adapting the winner of matmul K=20 M=24 N=36, which is unmeasured" in done.stderr
    ran = json.loads(done.stdout)
    assert (ran["origin"], ran["options"]["s0.a0.tile"]) == ("adapted", 8)
    assert (cli.output("C") == 17).all()
    nearest = ("emit", "matmul.tc", "--options", "nearest", "--size")
    assert cli.json(*nearest, SMALL[2])["options"] == tuned["options"]
    assert cli.json(*nearest, "M=999,K=20,N=36")["origin"] == "default"


def test_level_0_never_measures(cli):
    result = cli.result("tune", *SMALL, "--level", 0)
    assert (result["trials"], result["time_us"]) == (0, None)
    assert result["options"] == cli.json("emit", *SMALL, "--options", "default")["options"]
    assert not cli.cache.exists()


def test_a_kernel_with_no_choices_and_cold_timing(cli):
    (cli.folder / "one.tc").write_text("def f(float a) -> (O) { O = a + 1 }")
    assert is_complete(cli.result("tune", "one.tc", "--timing", "cold"))
    assert cli.result("tune", "one.tc", "--timing", "cold", "--level", 5)["cached"]
    assert "timing cold instead of warm" in cli.result("query", "one.tc", status=3)["miss"]
    assert (len(cli.winners("--timing", "cold")), cli.winners("--timing", "warm")) == (1, [])


def test_eight_processes_share_one_search_in_a_cache_with_a_long_path(cli):
    cache = cli.folder / ("long" * 40)
    words = ("tune", *SMALL, "--trials", 6, "--json", "--cache", cache)
    outputs = [p.communicate(timeout=300) for p in [cli.start(*words) for _ in range(8)]]
    results = [json.loads(out)["results"][0] for out, _ in outputs]
    assert sorted(result["trials"] for result in results) == [0] * 7 + [6]
    assert all(result["options"] == results[0]["options"] for result in results)
    assert (cache / "run").stat().st_mode & 0o777 == 0o700


def test_ctrl_c_shows_progress_keeps_the_best_so_far_and_leaves_no_process(cli):
    terminal, device = pty.openpty()
    cli.environment["TERM"] = "xterm"
    process = cli.start("tune", *SMALL, "--time", "10m", "--json", stderr=device)
    shown = b""
    while b"best" not in shown:
        shown += os.read(terminal, 1000)
    assert b"failed" in shown
    assert b"s left" in shown
    assert cli.result("query", *SMALL, status=3)["trials"] == 0

    process.send_signal(signal.SIGINT)
    (stopped,) = json.loads(process.communicate(timeout=30)[0])["results"]
    assert process.returncode == 1
    assert not cli.processes()
    kept = cli.result("query", *SMALL)
    assert (kept["options"], kept["confirmed"]) == (stopped["options"], False)


def test_ctrl_c_does_not_wait_for_a_compiler_that_hangs(cli):
    cli.use_compiler("sleep 600")
    process = cli.start("tune", *SMALL)
    cli.process_id("sleep")
    process.send_signal(signal.SIGINT)
    assert "interrupted" in process.communicate(timeout=30)[1]
    assert not cli.processes()


def test_a_killed_clients_job_goes_on_until_it_is_cancelled(cli):
    process = cli.start("tune", *SMALL, "--time", "10m")
    cli.process_id("sandbox")
    process.kill()
    before = cli.job(1)["trials"]
    wait_until(lambda: cli.job(1)["trials"] > before + 2, "the job has gone on")
    assert cli.json("cancel", 1)["state"] == "cancelled"
    wait_until(lambda: not cli.processes(), "the coordinator has ended")
    assert not cli.result("query", *SMALL)["confirmed"]


def test_a_job_outlives_its_local_worker_and_coordinator(cli):
    process = cli.start("tune", *SMALL, "--trials", 30, "--json")
    assert "trials" in process.stderr.readline()
    for command in ("worker", "coordinator"):
        victim = cli.process_id(command)
        os.kill(victim, signal.SIGKILL)
        wait_until(lambda: victim not in cli.processes(), "it is dead")  # noqa: B023
        assert cli.process_id(command) != victim
    (result,) = json.loads(process.communicate(timeout=300)[0])["results"]
    assert is_complete(result)


def test_a_brief_command_does_not_end_the_coordinator_before_a_slow_one_gets_through(cli):
    def is_held(path):
        with path.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    run = cli.cache / "run"
    run.mkdir(mode=0o700, parents=True)
    with (run / "start.lock").open("a") as starting:
        fcntl.flock(starting, fcntl.LOCK_EX)
        slow = cli.start("tune", *SMALL, "--trials", 2)
        wait_until(lambda: is_held(run / "arrival.lock"), "it waits for a coordinator")
        slow.send_signal(signal.SIGSTOP)
    try:
        cli.run("jobs")
    finally:
        slow.send_signal(signal.SIGCONT)
    slow.communicate(timeout=300)
    assert slow.returncode == 0
    assert (run / "coordinator.log").read_text().count("listening on") == 1


def test_when_every_candidate_fails_the_reason_comes_with_a_way_to_reproduce_it(cli):
    cli.use_compiler("echo 'the disk is on fire' >&2; exit 1")
    result = cli.result("tune", *SMALL, "--trials", 4, status=1)
    assert result["failures"] == {"compile_error": 4}
    assert "the disk is on fire" in result["error"]
    assert "the disk is on fire" in cli.run(*shlex.split(result["reproduce"])[1:], status=1).stderr


def test_candidates_that_crash_hang_or_are_wrong_but_fast_cost_one_trial_each(cli):
    # After the default, the next three different candidates are sabotaged.
    cli.use_compiler(
        """cd "$TEST_FOLDER"; id=$(cksum <"$source" | tr -d ' ')
        for n in 0 1 2 3 4; do
            ln -s "$id" "n$n" 2>/dev/null; [ "$(readlink n$n)" = "$id" ] && break
        done
        case $n in
            1) fault='*(volatile int*)0 = 0;';;
            2) fault='for (;;) __asm__("");';;
            3) fault='return 0;';;
        esac
        sed -i "s/^  struct frame frame/$fault &/" "$source"
        """
    )
    result = cli.result("tune", *SMALL, "--trials", 8)
    result["failures"].pop("disturbed", None)
    assert result["failures"] == {"crash": 1, "too_slow": 1, "wrong_result": 1}
    assert is_complete(result)


def test_a_damaged_cache_is_a_miss_and_a_damaged_binary_is_rebuilt(cli):
    cli.result("tune", *SMALL, "--trials", 1)
    for binary in (cli.cache / "binaries").iterdir():
        binary.write_bytes(binary.read_bytes()[:3000])
    inputs = cli.inputs(A=np.ones((24, 20), "f4"), B=np.ones((20, 36), "f4"))
    assert "damaged" in cli.run("run", "matmul.tc", *inputs, "--out", "out").stderr
    assert (cli.output("C") == 20).all()

    for table in (cli.cache / "winners").glob("*.sst"):
        table.write_bytes(table.read_bytes()[:100])
    assert "cannot read the store" in cli.run("query", *SMALL, status=3).stderr
    assert "move that folder aside" in cli.run("tune", *SMALL, status=1).stderr


def test_another_hardware_class_is_tuned_anew(cli):
    tuned = cli.result("tune", *SMALL, "--trials", 1)
    if tuned["hardware_class"]["isa"] not in ("avx2", "avx512"):
        pytest.skip("this CPU has only one instruction set")
    cli.environment["TUNEYARD_CPU_ISA"] = "sse2"
    assert "instead of sse2" in cli.result("query", *SMALL, status=3)["miss"]
    older = cli.result("tune", *SMALL, "--trials", 1)
    assert (older["hardware_class"]["isa"], older["trials"]) == ("sse2", 1)


def test_a_tune_is_for_its_own_settings_whoever_started_the_coordinator(cli):
    cli.environment["TUNEYARD_CC"] = "clang-19"
    other = cli.start("tune", "matmul.tc", "--size", "M=9,K=9,N=9", "--time", "10m")
    cli.process_id("sandbox")
    del cli.environment["TUNEYARD_CC"]
    assert is_complete(cli.result("tune", *SMALL, "--trials", 1))
    assert not cli.result("query", *SMALL)["stale"]
    assert other.poll() is None


def test_another_compiler_gets_the_earlier_winner_marked_stale(cli):
    tuned = cli.result("tune", *SMALL, "--trials", 1)
    cli.environment["TUNEYARD_CC"] = "clang-19"
    stale = cli.result("query", *SMALL)
    assert (stale["stale"], stale["options"]) == (True, tuned["options"])
    assert cli.result("tune", *SMALL, "--trials", 3)["trials"] == 3
    assert not cli.result("query", *SMALL)["stale"]
