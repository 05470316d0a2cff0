"""The explorer's guards, and what it serves of kernels and the cache, with no browser."""

import json
from pathlib import Path

import pytest
from driver import SMALL
from exploring import UNEVEN_C, UNEVEN_TOML, Explorer

ACTIONS = ("execute", "stop", "check", "cancel", "pin")


def test_it_listens_only_on_loopback_and_needs_its_token(cli):
    explorer = Explorer(cli)
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    port = f":{explorer.address.port:04X}"
    listening = [each[1] for each in sockets if each[1].endswith(port) and each[3] == "0A"]
    assert listening == [f"0100007F{port}"]

    status, page, headers = explorer.request("")
    assert (status, "<title>Tuneyard" in page) == (200, True)
    assert "default-src 'none'; script-src 'self';" in headers["Content-Security-Policy"]
    other = Explorer(cli).address.path
    for path in ("/", "/main.js", "/api/status", f"{other}api/status"):
        status, text, _ = explorer.request(path)
        assert (status, "the whole URL" in text) == (403, True), path
    assert explorer.request("../dev")[0] == 404


def test_it_refuses_another_host_another_origin_and_a_form(cli):
    explorer = Explorer(cli)
    sketch = {"boxes": [[10, 10, -1]], "frames": [], "edges": []}

    def status_with(**headers):
        return explorer.request("api/layout", sketch, **headers)[0]

    assert status_with(Origin=f"http://{explorer.address.netloc}") == 200
    assert status_with(Host="localhost:9", Origin="http://localhost:9") == 200
    for host in ("example.test", "127.0.0.1.example.test", "localhost:80.example.test"):
        assert status_with(Host=host) == 403
    for origin in ("http://example.test", "null", "http://127.0.0.1:9"):
        assert status_with(Origin=origin) == 403
    assert status_with(**{"Content-Type": "text/plain"}) == 403


def test_a_read_only_explorer_shows_all_and_changes_nothing(cli):
    cli.run("tune", *SMALL, "--trials", 2)
    explorer = Explorer(cli, "--read-only")
    (winner,) = explorer.get("cache")["items"]
    assert "tuneyard_kernel" in explorer.get("source", id=winner["id"])["generated"]
    for action in ACTIONS:
        assert "read-only" in explorer.refusal(action, status=403, id=winner["id"], number=1)
        assert explorer.request(f"api/{action}?id={winner['id']}")[0] == 400
    assert not cli.winners()[0]["pinned"]

    Explorer(cli).post("pin", id=winner["id"])
    assert cli.winners()[0]["pinned"]


def test_bad_requests_are_refused_with_the_reason(cli):
    explorer = Explorer(cli)
    assert "is not JSON" in explorer.request("api/pin", "{")[1]
    assert "JSON object" in explorer.request("api/pin", "[]")[1]
    assert "no such winner" in explorer.refusal("pin", status=404, id="")
    assert "no such model" in explorer.refusal("execute", status=404, model="absent")
    assert "no job 7" in explorer.refusal("cancel", number=7)
    assert "whole number" in explorer.refusal("layout", boxes=[["a", 1, -1]], frames=[], edges=[])
    assert "from 0 to 0" in explorer.refusal(
        "layout", boxes=[[9, 9, -1]], frames=[], edges=[[0, 1]]
    )
    assert "kernels, models" in explorer.request("api/cache?kind=plans")[1]
    assert "whole number" in explorer.request("api/jobs?page=last")[1]


def test_bad_arguments_are_refused_before_a_url_is_printed(cli):
    assert "neither a .pt2 file nor an artifact" in cli.refusal("explore", "matmul.tc")
    assert "manifest.json" in cli.refusal("explore", ".")
    assert "0 to 65535" in cli.refusal("explore", "--port", 70000)
    taken = cli.run("explore", "--port", Explorer(cli).address.port, status=1)
    assert (taken.stdout, "name another with --port" in taken.stderr) == ("", True)


def test_without_graphviz_it_says_what_to_install(cli):
    cli.environment["PATH"] = str(cli.folder)
    text = Explorer(cli).refusal("layout", status=503, boxes=[], frames=[], edges=[])
    assert "apt install graphviz" in text


def test_a_search_shows_its_failures_and_the_parameter_that_matters(cli):
    cli.write("uneven.c", UNEVEN_C)
    cli.write("uneven.toml", UNEVEN_TOML)
    tuned = cli.result("tune", "uneven.toml", "--strategy", "exhaustive", "--trials", 7)
    explorer = Explorer(cli)
    kernel = explorer.get("kernel", id=explorer.get("cache")["items"][0]["id"])
    assert kernel["seconds"] == pytest.approx(tuned["time_us"] / 1e6)
    assert kernel["source"] == "cached"
    assert [each["count"] for each in kernel["failures"] if each["kind"] == "compile_error"] == [1]
    shares = {each["name"]: each["share"] for each in kernel["importance"]}
    assert shares["ROUNDS"] > 0.5 > shares["IDLE"]


def test_an_emulated_time_is_marked_as_such(cli):
    cli.emulate("cuda")
    cli.run("tune", *SMALL, "--trials", 1, "--device", "cuda")
    explorer = Explorer(cli)
    assert [each["source"] for each in explorer.get("cache")["items"]] == ["emulated"]
    (search,) = explorer.get("job", number=1)["searches"]
    assert search["source"] == search["trial_source"] == "emulated"


def test_the_cache_is_searched_and_paged(cli):
    cli.run("tune", *SMALL, "--trials", 2)
    export = json.loads(cli.run("cache", "export").stdout)
    (winner,) = export["winners"]
    export["winners"] = [json.loads(json.dumps(winner)) for _ in range(45)]
    for number, each in enumerate(export["winners"]):
        each["key"]["compiler"] = f"Compiler-{number:02}"
    cli.write("more.json", json.dumps(export))
    cli.run("cache", "import", "more.json")

    explorer = Explorer(cli)
    pages = [explorer.get("cache", search="COMPILER- matmul", page=page) for page in (1, 2, 3, 9)]
    assert [len(each["items"]) for each in pages] == [20, 20, 5, 5]
    assert len({item["id"] for each in pages for item in each["items"]}) == 45
    assert explorer.get("cache", search="compiler-1")["total"] == 10
    assert explorer.get("cache", kind="models")["total"] == 0
