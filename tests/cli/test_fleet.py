"""A coordinator and workers as processes of their own."""

import json

from driver import SMALL, assert_is_hit, is_complete


def test_two_workers_tune_and_a_restarted_coordinator_has_the_hit(cli):
    coordinator, address, log = cli.start_coordinator("tcp://127.0.0.1:*")
    workers = [cli.start_worker(address, "--cache", f"worker{i}") for i in range(2)]
    remote = ("--coordinator", address, "--insecure")
    tuned = cli.result("tune", *SMALL, "--trials", 12, *remote)
    assert (tuned["trials"], is_complete(tuned)) == (12, True)
    for worker in workers:
        assert f":{worker.pid} reports" in log()

    coordinator.kill()
    coordinator.wait()
    cli.start_coordinator(address)
    for command in ("tune", "query"):
        assert_is_hit(cli.result(command, *SMALL, *remote), tuned)
    assert cli.result("tune", *SMALL, "--trials", 14, *remote)["trials"] == 2
    assert [each.name for each in cli.cache.iterdir()] == ["fetched"]


def test_the_printed_address_of_a_cache_with_a_long_path_serves_others(cli):
    coordinator, _ = cli.serve("coordinator", "--cache", "long" * 40)
    address = coordinator.stdout.readline().strip()
    assert cli.json("jobs", "--coordinator", address)["jobs"] == []


def test_a_job_waits_for_a_worker_and_survives_a_restart(cli):
    address = "ipc://socket"
    coordinator, _, _ = cli.start_coordinator(address)
    cli.environment["TUNEYARD_COORDINATOR"] = address
    client = cli.start("tune", *SMALL, "--trials", 4, "--device", "rack-2", "--json")
    assert "no worker is connected" in client.stderr.readline()
    coordinator.terminate()
    assert coordinator.wait() == 0
    cli.start_coordinator(address)
    cli.start_worker(address, "--label", "rack-2")
    out, err = client.communicate(timeout=300)
    assert "the coordinator has restarted" in err
    assert json.loads(out)["results"][0]["trials"] == 4


def test_a_compiler_that_hangs_costs_one_trial(cli):
    cli.use_compiler('if mkdir "$TEST_FOLDER/once" 2>/dev/null; then sleep 600; fi')
    _, address, _ = cli.start_coordinator("ipc://socket")
    cli.start_worker(address, "--compile-timeout", "5s")
    result = cli.result("tune", *SMALL, "--trials", 3, "--coordinator", address)
    assert result["failures"]["compile_timeout"] == 1
    assert is_complete(result)
    assert not any("sleep" in words for words in cli.processes().values())


def test_tcp_needs_consent(cli):
    assert "--insecure" in cli.refusal("coordinator", "--listen", "tcp://127.0.0.1:*")
    _, address, _ = cli.start_coordinator("tcp://127.0.0.1:*")
    for words in (["worker"], ["tune", *SMALL], ["query", *SMALL]):
        assert "--insecure" in cli.refusal(*words, "--coordinator", address)
    assert "already has a coordinator" in cli.run("coordinator", "--cache", "s", status=1).stderr


def test_an_absent_coordinator_is_an_error_but_emit_goes_on(cli):
    remote = ("--coordinator", "ipc://nobody")
    assert "no coordinator has answered" in cli.run("tune", *SMALL, *remote, status=1).stderr
    assert cli.json("emit", *SMALL, *remote)["origin"] == "default"
