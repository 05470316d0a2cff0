"""A pair of coordinators as processes of their own, with keys and a real Redis for their lock."""

import json
import re
import socket
import subprocess
import urllib.request

import pytest
from driver import wait_until

MANIFEST = """[defaults]
trials = 8

[[workload]]
file = "matmul.tc"
sizes = { M = [8, 16, 24], K = 8, N = 8 }
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Member:
    def __init__(self, cli, name, address, *words):
        self.process, self.log = cli.serve(
            "coordinator", "--listen", address, "--cache", name, "--key", "tuner.key",
            "--allow", "allowed", "--metrics", "127.0.0.1:*", "-v", *words,
        )  # fmt: skip
        wait_until(lambda: "/metrics" in self.log(), "it serves its metrics")
        self.url = re.search(r"serving (\S+/metrics)", self.log())[1]

    def metric(self, name):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.url) as page:
            return sum(map(float, re.findall(rf"^{name}\S* (\S+)$", page.read().decode(), re.M)))


@pytest.fixture
def addresses(cli):
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    cli.started.append(subprocess.Popen(command, cwd=cli.folder, stdout=subprocess.DEVNULL))
    cli.run("keygen", "tuner")
    cli.write("allowed", cli.run("keygen", "user").stdout.strip() + " admin,worker")
    both = [f"tcp://127.0.0.1:{free_port()}" for _ in range(2)]
    cli.environment |= {
        "TUNEYARD_LOCK": f"redis://127.0.0.1:{port}",
        "TUNEYARD_COORDINATOR": ",".join(both),
        "TUNEYARD_COORDINATOR_KEY": "tuner.pub",
        "TUNEYARD_KEY": "user.key",
    }
    return both


def test_killing_the_leader_in_a_sweep_loses_nothing(cli, addresses):
    standby = Member(cli, "second", addresses[1], "--standby")
    leader = Member(cli, "first", addresses[0])
    wait_until(lambda: leader.metric("tuneyard_standby_ready"), "the standby has caught up")
    assert standby.metric("process_resident_memory_bytes") > 0
    cli.serve("worker", "--cache", "worker")
    cli.write("nightly.toml", MANIFEST)
    sweep = cli.start("sweep", "nightly.toml", "--json")
    wait_until(lambda: leader.log().count("reports on lease") >= 13, "one workload is done")
    winners = cli.winners()
    leader.process.kill()

    out, err = sweep.communicate(timeout=300)
    assert sweep.returncode == 0, err
    assert [row["trials"] for row in json.loads(out)["results"]] == [8, 8, 8]
    assert winners
    assert {each["id"] for each in winners} < {each["id"] for each in cli.winners()}
    assert standby.metric("tuneyard_leader") == 1
    assert standby.log().count("reports on lease") <= 3 * (8 + 1) - 13 + 3

    alone = {name: value for name, value in cli.environment.items() if "LOCK" not in name}
    cli.environment, paired = alone, cli.environment
    assert "belongs to a pair" in cli.run("coordinator", "--cache", "first", status=1).stderr
    cli.environment = paired
    Member(cli, "first", addresses[0])
    wait_until(lambda: standby.metric("tuneyard_standby_ready"), "the old leader stands by")
    stored = cli.json("cache", "verify")["sound"]
    del cli.environment["TUNEYARD_COORDINATOR"]
    assert cli.json("cache", "verify", "--cache", "first")["sound"]["winners"] == stored["winners"]
    assert "a standby's" in cli.run("jobs", "--cache", "first", status=1).stderr


def test_a_pair_needs_its_addresses_and_its_lock(cli):
    assert "needs --lock" in cli.refusal("coordinator", "--standby")
    assert "--coordinator" in cli.refusal("coordinator", "--lock", "redis://127.0.0.1:1")
    assert "'b:2' is not an address" in cli.refusal(
        "jobs", "--coordinator", "ipc://a,b, tcp://127.0.0.1:1,b:2", "--insecure"
    )


def test_a_standby_that_could_not_listen_says_so_when_it_starts(cli, addresses):
    with socket.create_server(("127.0.0.1", int(addresses[1].rpartition(":")[2]))):
        words = ("--listen", addresses[1], "--key", "tuner.key", "--allow", "allowed", "--standby")
        assert "cannot listen" in cli.run("coordinator", *words, status=1).stderr
