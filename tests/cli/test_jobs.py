"""Jobs that outlive their clients, their workers and their coordinator."""

import json
import signal
import urllib.request

import numpy as np
import pytest
from driver import SMALL, is_complete, wait_until

ADDRESS = "ipc://socket"


@pytest.fixture
def coordinator(cli):
    cli.environment["TUNEYARD_COORDINATOR"] = ADDRESS
    return cli.start_coordinator(ADDRESS)[0]


def await_trials(cli, count):
    wait_until(
        lambda: any(job["trials"] >= count for job in cli.json("jobs")["jobs"]),
        f"a job has {count} trials",
    )


def test_a_detached_job_needs_no_service_and_is_waited_for_by_its_number(cli):
    number = cli.run("tune", *SMALL, "--trials", 3, "--detach").stdout.strip()
    result = cli.result("wait", number)
    assert (result["trials"], is_complete(result)) == (3, True)
    wait_until(lambda: not cli.processes(), "the coordinator has ended")
    assert cli.result("wait", number) == result
    job = cli.job(int(number))
    assert (job["state"], job["workload"]) == ("done", "matmul K=20 M=24 N=36")
    assert "had already ended" in cli.run("cancel", number).stdout
    assert "there is no job 7" in cli.refusal("wait", 7)
    assert "cannot be detached" in cli.refusal("tune", *SMALL, "--level", 0, "--detach")


def test_a_waiting_job_says_what_is_on_offer_and_can_be_cancelled(cli, coordinator):
    cli.start_worker(ADDRESS, "--label", "rack-2")
    (worker,) = cli.json("workers")["workers"]
    assert (worker["state"], worker["labels"]) == ("idle", ["rack-2"])
    cli.environment["TUNEYARD_OWNER"] = "nightly"
    detached = cli.run("tune", *SMALL, "--device", "h100", "--priority", 5, "--detach")
    assert f"on offer are {worker['hardware']}" in detached.stderr
    job = cli.job(1)
    assert (job["state"], job["owner"], job["priority"]) == ("waiting", "nightly", 5)
    waiter = cli.start("wait", 1)
    assert cli.json("cancel", 1)["state"] == "cancelled"
    assert waiter.wait(timeout=60) == 1
    said = cli.run("tune", *SMALL, "--device", "h100", "--wait-for-worker", "1s", status=1).stderr
    assert worker["hardware"] in said


def test_workers_and_the_coordinator_are_killed_mid_job_and_the_winner_is_right(cli, coordinator):
    workers = [cli.start_worker(ADDRESS, "--cache", f"worker{i}") for i in range(2)]
    client = cli.start("tune", *SMALL, "--trials", 40, "--json")
    await_trials(cli, 3)
    workers[0].kill()
    await_trials(cli, 8)
    stored = cli.job(1)["trials"]
    for process in (coordinator, workers[1]):
        process.kill()
        process.wait()
    cli.start_coordinator(ADDRESS)
    await_trials(cli, stored)
    assert cli.job(1)["state"] == "running"

    cli.start_worker(ADDRESS)
    (result,) = json.loads(client.communicate(timeout=300)[0])["results"]
    assert (client.returncode, result["trials"], is_complete(result)) == (0, 40, True)
    assert len(cli.json("jobs")["jobs"]) == 1
    assert cli.json("cache", "verify")["healthy"]
    random = np.random.default_rng(0)
    a, b = (random.integers(-9, 10, shape).astype("f4") for shape in ((24, 20), (20, 36)))
    ran = cli.json("run", "matmul.tc", *cli.inputs(A=a, B=b), "--out", "out")
    assert (ran["tier"], ran["options"]) == ("coordinator", result["options"])
    np.testing.assert_array_equal(cli.output("C"), a @ b)


def test_a_worker_drains_on_sigterm(cli, coordinator):
    cli.use_compiler('while [ ! -e "$TEST_FOLDER/go" ]; do sleep 0.05; done')
    worker = cli.start_worker(ADDRESS)
    cli.run("tune", *SMALL, "--trials", 9, "--detach")
    cli.process_id("sleep")
    worker.send_signal(signal.SIGTERM)
    wait_until(lambda: cli.json("workers")["workers"][0]["state"] == "draining", "it drains")
    cli.write("go", "")
    assert worker.wait(timeout=60) == 0
    assert cli.job(1)["trials"] == 1
    assert cli.json("workers")["workers"] == []


def test_a_worker_can_exit_when_idle(cli, coordinator):
    cli.run("tune", *SMALL, "--trials", 3, "--detach")
    assert cli.start_worker(ADDRESS, "--exit-when-idle", "5s").wait(timeout=120) == 0
    assert cli.job(1)["state"] == "done"


def test_metrics_and_a_health_check(cli):
    words = ("coordinator", "--metrics", "127.0.0.1:*", "--json")
    process, _ = cli.serve(*words)
    url = json.loads("".join(iter(process.stdout.readline, "}\n")) + "}")["metrics"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(path):
        with direct.open(url + path) as response:
            return response.read().decode()

    assert get("/healthz") == "ok\n"
    cli.result("tune", *SMALL, "--trials", 1)
    wait_until(lambda: 'jobs_ended_total{state="done"} 1\n' in get("/metrics"), "the job shows")
    assert 'tuneyard_results_total{failure="none"} 2\n' in get("/metrics")
    taken = ("coordinator", "--cache", "other", "--metrics", url.removeprefix("http://"))
    assert "it is in use" in cli.run(*taken, status=1).stderr
    assert "is not HOST:PORT" in cli.refusal(*taken[:-1], "9555")


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_full_disk_gives_a_clear_error_and_a_store_that_opens(cli, is_killed):
    disk, remount = cli.mount_disk("2m")
    cli.environment["TUNEYARD_CACHE"] = str(disk)
    coordinator, _ = cli.serve("coordinator")
    cli.start_worker(coordinator.stdout.readline().strip(), "--cache", "worker")
    kept = cli.result("tune", *SMALL, "--trials", 2)
    other = ("matmul.tc", "--size", "M=30,K=30,N=30", "--trials", 40)
    client = cli.start("tune", *other)
    wait_until(
        lambda: any(job["state"] == "running" for job in cli.json("jobs")["jobs"]), "it runs"
    )
    if is_killed:
        assert client.stderr.readline().startswith("tuning:")
        coordinator.send_signal(signal.SIGSTOP)
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(2 << 20))
    if is_killed:
        coordinator.kill()
    said = client.communicate(timeout=300)[1]
    assert client.returncode == 1
    assert "No space left on device" in said
    assert "the next one will carry on" in said
    assert cli.result("query", *SMALL)["options"] == kept["options"]
    assert "No space left on device" in cli.run("tune", *other, status=1).stderr

    remount("size=64m")
    assert cli.json("cache", "verify")["healthy"]
    result = cli.result("wait", 2)
    assert (result["trials"], is_complete(result)) == (40, True)
