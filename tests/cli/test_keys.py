"""Authentication, with a real coordinator on a loopback port of its own."""

import shutil

import pytest
from driver import SMALL, is_complete, wait_until


class Fleet:
    """A coordinator with keys, which knows a reader, a submitter and a worker."""

    def __init__(self, cli):
        self.cli = cli
        names = ("tuner", "read", "submit", "worker", "stranger")
        self.keys = {name: cli.run("keygen", name).stdout.strip() for name in names}
        self.allow(read="read", submit="submit", worker="worker")
        self.address = "tcp://127.0.0.1:*"
        self.start()

    def start(self):
        words = ("--listen", self.address, "--key=tuner.key", "--allow=allowed", "--cache=s")
        self.coordinator, self.log = self.cli.serve("coordinator", *words)
        self.address = self.coordinator.stdout.readline().strip()

    def allow(self, **roles):
        lines = [f"{self.keys[name]}  {role}  {name}'s box" for name, role in roles.items()]
        self.cli.write("allowed", "\n".join(["# Who may use the fleet", "", *lines]))

    def words(self, name, coordinator="tuner.pub"):
        return (
            "--coordinator",
            self.address,
            "--key",
            f"{name}.key",
            "--coordinator-key",
            coordinator,
        )

    def start_worker(self, name="worker"):
        process, log = self.cli.serve("worker", *self.words(name))
        wait_until(lambda: "joined" in log(), "the worker has joined")
        return process, log


@pytest.fixture
def fleet(cli):
    return Fleet(cli)


def test_each_role_does_its_work_and_peers_rejoin_a_restarted_coordinator(cli, fleet):
    _, worker_log = fleet.start_worker()
    tuned = cli.result("tune", *SMALL, "--trials", 2, *fleet.words("submit"))
    assert is_complete(tuned)
    fleet.coordinator.kill()
    fleet.coordinator.wait()
    fleet.start()
    wait_until(lambda: worker_log().count("joined") == 2, "the worker has joined again")
    cli.environment |= {
        "TUNEYARD_COORDINATOR": fleet.address,
        "TUNEYARD_KEY": "read.key",
        "TUNEYARD_COORDINATOR_KEY": fleet.keys["tuner"],
    }
    assert cli.result("query", *SMALL)["options"] == tuned["options"]
    assert cli.result("tune", *SMALL, "--level", 0)["cached"]
    assert cli.result("query", *SMALL, *fleet.words("submit"))["cached"]
    assert cli.json("doctor")["healthy"]


def test_the_wrong_role_gets_nothing_done_and_is_told_which_it_lacks(cli, fleet):
    fleet.start_worker()
    for name, command, role in (
        ("read", ("tune", *SMALL), "submit"),
        ("worker", ("tune", *SMALL), "submit"),
        ("worker", ("query", *SMALL), "read"),
        ("submit", ("worker",), "worker"),
    ):
        said = cli.run(*command, *fleet.words(name), status=1).stderr
        assert f"takes the role '{role}'" in said
        assert fleet.keys[name] in said
    assert "not been tuned" in cli.result("query", *SMALL, *fleet.words("read"), status=3)["miss"]
    assert fleet.log().count(" offers ") == 1


@pytest.mark.parametrize("command", [("tune", *SMALL), ("worker",)], ids=["client", "worker"])
def test_a_peer_with_an_unknown_key_or_none_is_told_so(cli, fleet, command):
    said = cli.run(*command, *fleet.words("stranger"), status=1).stderr
    assert f"does not allow the key {fleet.keys['stranger']}" in said
    assert fleet.keys["stranger"] in fleet.log()
    bare = ("--coordinator", fleet.address)
    assert "keygen" in cli.refusal(*command, *bare)
    assert "needs keys" in cli.run(*command, *bare, "--insecure", status=1).stderr
    assert " offers " not in fleet.log()


def test_a_coordinator_that_cannot_prove_its_key_is_not_used(cli, fleet):
    mistaken = fleet.words("worker", "stranger.pub")
    _, log = cli.serve("worker", *mistaken)
    assert "--coordinator-key is wrong" in cli.run("tune", *SMALL, *mistaken, status=1).stderr
    wait_until(
        lambda: "--coordinator-key is wrong" in log(), "the worker has said why it is waiting"
    )

    fleet.coordinator.kill()
    fleet.coordinator.wait()
    cli.start_coordinator(fleet.address)
    assert "has no key" in cli.run("tune", *SMALL, *fleet.words("submit"), status=1).stderr


def test_the_list_can_change_while_the_coordinator_runs(cli, fleet):
    worker, log = fleet.start_worker()
    cli.write("allowed", "half a line")
    wait_until(lambda: "keeping the keys" in fleet.log(), "the mistake is logged")
    cli.result("query", *SMALL, *fleet.words("read"), status=3)

    fleet.allow(stranger="read,worker")
    fleet.start_worker("stranger")
    assert worker.wait(timeout=60) == 1
    assert "no longer allows the key" in log()
    assert f":{worker.pid} has left" in fleet.log()
    assert "does not allow" in cli.run("query", *SMALL, *fleet.words("read"), status=1).stderr


def test_a_peer_that_loses_the_role_that_it_is_using_is_dropped(cli, fleet):
    worker, log = fleet.start_worker()
    client = cli.start("tune", *SMALL, "--device", "absent", *fleet.words("submit"))
    assert "no worker has" in client.stderr.readline()
    fleet.allow(worker="read", submit="read")
    assert "takes the role 'submit'" in client.communicate(timeout=25)[1]
    assert worker.wait(timeout=60) == 1
    assert "takes the role 'worker'" in log()


def test_anothers_work_takes_an_admin_and_the_key_names_the_owner(cli, fleet):
    fleet.allow(
        submit="submit owner=ann", stranger="submit owner=bob", read="admin", worker="worker"
    )
    wait_until(lambda: "has changed" in fleet.log(), "the new owners hold")
    ann, bob, admin = map(fleet.words, ("submit", "stranger", "read"))
    fleet.start_worker()
    cli.run("tune", *SMALL, "--trials", 1, *ann)
    cli.run("cache", "pin", "matmul", *ann)
    cli.environment["TUNEYARD_OWNER"] = "bob"
    waiting = cli.run("tune", *SMALL, "--device=absent", "--detach", "--priority=7", *ann)
    assert "the job has priority 0" in waiting.stderr
    job = cli.json("jobs", *bob)["jobs"][-1]
    assert (job["owner"], job["priority"]) == ("ann", 0)
    assert [winner["owner"] for winner in cli.winners(*bob)] == ["ann"]
    cli.run("cache", "export", "all.json", *bob)
    for command in (
        ("cancel", job["id"]),
        ("cache", "pin", "matmul", "--unpin"),
        ("cache", "prune", "matmul"),
        ("cache", "import", "all.json"),
    ):
        assert "takes the role 'admin'" in cli.run(*command, *bob, status=1).stderr
        cli.run(*command, *admin)
    assert [winner["owner"] for winner in cli.winners(*bob)] == ["ann"]


def test_a_winner_that_a_client_was_given_outlasts_the_coordinator(cli, fleet):
    fleet.start_worker()
    words = fleet.words("submit")
    tuned = cli.result("tune", *SMALL, "--trials", 2, *words)
    fleet.coordinator.kill()
    emitted = cli.json("emit", *SMALL, "--lookup-timeout=200ms", *words)
    assert (emitted["tier"], emitted["options"]) == ("fetched", tuned["options"])
    assert cli.result("query", *SMALL, *words)["options"] == tuned["options"]


def test_the_caches_own_socket_needs_no_key(cli, fleet):
    cli.environment |= {"TUNEYARD_KEY": "stranger.key", "TUNEYARD_COORDINATOR_KEY": "tuner.pub"}
    assert is_complete(cli.result("tune", *SMALL, "--trials", 1, "--cache", "s"))
    assert " offers " in fleet.log()


def test_keygen_keeps_a_secret_to_its_owner_and_replaces_nothing(cli):
    made = cli.json("keygen", "me")
    secret = cli.folder / "me.key"
    before = secret.read_text()
    assert secret.stat().st_mode & 0o077 == 0
    assert (cli.folder / "me.pub").read_text().strip() == made["public_key"]
    assert "exists already" in cli.refusal("keygen", "me")
    assert secret.read_text() == before
    shutil.copy(cli.folder / "me.pub", cli.folder / "other.pub")
    assert "exists already" in cli.refusal("keygen", "other")
    assert not (cli.folder / "other.key").exists()
    assert cli.json("keygen", "another")["public_key"] != made["public_key"]


def test_mistakes_with_keys_are_named_and_no_secret_is_repeated(cli):
    key = cli.run("keygen", "me").stdout.strip()
    secret = (cli.folder / "me.key").read_text().strip()
    client = ("query", *SMALL, "--coordinator", "ipc://nobody")
    server = ("coordinator", "--listen", "ipc://socket")
    for words, complaint in (
        ((*client, "--key=me.pub", "--coordinator-key=me.pub"), "is not a secret key"),
        ((*client, "--key=me.key", "--coordinator-key=me.key"), "holds a secret key"),
        ((*client, "--key", secret, "--coordinator-key=me.pub"), "not the key itself"),
        ((*client, "--key=me.key", "--coordinator-key", secret), "a secret key was given"),
        ((*client, "--coordinator-key=me.pub"), "--key"),
        ((*client, "--key=me.key"), "--coordinator-key"),
        ((*server, "--key=me.key"), "--allow"),
        ((*server, "--allow=me.pub"), "--key"),
        (("coordinator", "--key=me.key", "--allow=me.pub"), "--listen"),
    ):
        said = cli.refusal(*words)
        assert complaint in said
        assert secret[-64:] not in said
    for text, complaint in (
        (f"\n{key}", "line 2: the key has no role"),
        (f"{key} raed", "line 1: 'raed' is not a role"),
        (f"{key} read, submit", "no spaces"),
        (f"{key} submit priority=high", "'high' is not a priority"),
        (f"{key} read\r\n{key} worker\r\n", "line 2: the key is listed twice"),
        (f"{secret} read", "does not start with a public key"),
    ):
        cli.write("allowed", text)
        said = cli.refusal(*server, "--key=me.key", "--allow=allowed")
        assert complaint in said
        assert secret[-64:] not in said
