"""The explorer in Chromium, against a real coordinator and worker."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from driver import SMALL, wait_until
from exploring import UNEVEN_C, UNEVEN_TOML, Explorer, start_fleet
from playwright.sync_api import expect, sync_playwright

TAG = "<img src=x onerror=alert(1)>"
TIME = re.compile(r"[\d.]+ [nµm]?s")
PATIENCE = 120_000
EXPORT = f"""
import collections, torch, tuneyard as tt
torch.manual_seed(0)
nn, x = torch.nn, torch.randn(4, 32)
def chain(**modules):
    return nn.Sequential(collections.OrderedDict(modules)).eval()
def save(name, model):
    torch.export.save(torch.export.export(model, (x,)), name + ".pt2")
mlp = chain(up=nn.Linear(32, 16), act=nn.Tanh())
save("mlp", mlp)
tt.compile(mlp, (x,), tt.CompileConfig(optimization_level=0, policy="no_fusion")).save("artifact")
save({TAG!r}, chain(**{{{TAG!r}: chain(**{{"</text><b>": nn.Tanh(), "last": nn.ReLU()}})}}))
deep = nn.Sequential(*(chain(a=nn.Tanh(), b=nn.ReLU()) for _ in range(70))).eval()
tt.compile(deep, (x,), tt.CompileConfig(optimization_level=0, policy="library_only")).save("deep")
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TUNEYARD_")}
    environment |= {"TUNEYARD_CACHE": str(folder / "cache"), "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-c", EXPORT], cwd=folder, env=environment, check=True)
    return folder


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, cli):
    """A test fails if its page throws, breaks its security policy or opens a dialog."""
    cli.environment["TUNEYARD_PYTHON"] = sys.executable
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    page.set_default_timeout(PATIENCE)
    faults = []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    yield page
    page.close()
    assert faults == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def box(page, name):
    return page.locator(".canvas").get_by_role("button", name=name, exact=True)


def tab(page, name):
    page.locator(".tabs").get_by_role("button", name=name).click()


def execute(page, run):
    button(page, "Execute").click()
    expect(page.locator(".inspector")).to_contain_text(re.compile(f"run {run}", re.IGNORECASE))


def test_a_model_is_executed_overridden_compared_and_remembered(cli, page, files):
    start_fleet(cli)
    explorer = Explorer(cli, files / "mlp.pt2")
    page.goto(explorer.url)
    expect(page.get_by_text("No runs yet")).to_be_visible()
    page.get_by_label("Policy").select_option("library_only")
    execute(page, 1)
    expect(box(page, "up/linear").locator(".metric")).to_have_text(TIME)
    expect(box(page, "up/linear").locator(".note")).to_have_text("measured")
    expect(box(page, "act/tanh").locator(".place")).to_have_text("R0 · torch · cpu")

    box(page, "act/tanh").click()
    executor = page.get_by_label("Executor")
    expect(executor.locator("option")).to_have_text(["automatic", "generated", "torch"])
    executor.select_option("generated")
    execute(page, 2)
    cli.stop_workers()
    expect(box(page, "act/tanh").locator(".place")).to_have_text("R1 · generated · cpu")
    expect(box(page, "act/tanh").locator(".metric")).to_have_text(TIME)

    tab(page, "Compare")
    expect(page.locator(".figure .time")).to_have_text([re.compile("s measured")] * 2)
    expect(page.get_by_role("row", name="act/tanh automatic generated")).to_be_visible()
    expect(page.locator("tr.marked")).to_contain_text(re.compile("act/tanh.*torch.*generated"))

    tab(page, "Runs")
    latest = page.get_by_role("row", name="Run 2")
    with page.expect_download() as download:
        button(latest, "Download overrides").click()
    config = json.loads(download.value.path().read_text())
    assert config["overrides"] == {"act/tanh": {"executor": "generated"}}
    button(latest, "Pin").click()
    expect(latest).to_contain_text("pinned")
    (pin,) = [each for each in cli.winners() if each["pinned"]]
    assert [each["executor"] for each in pin["options"]["regions"]] == ["torch", "generated"]

    # The download leads a compile call to that very pin.
    script = f"""
import torch, tuneyard as tt
torch.manual_seed(0)
model = torch.nn.Sequential()
model.up, model.act = torch.nn.Linear(32, 16), torch.nn.Tanh()
config = tt.CompileConfig(**{config!r}, on_cache_miss="error")
print(tt.compile(model.eval(), (torch.randn(4, 32),), config).report()["seconds"])
"""
    seconds = subprocess.check_output(
        [sys.executable, "-c", script], cwd=cli.folder, env=cli.environment
    )
    assert float(seconds) == pytest.approx(pin["time_us"] / 1e6)

    explorer.stop()
    expect(page.get_by_text("The explorer has stopped")).to_be_visible()
    page.goto(Explorer(cli).url + "#/models")
    page.get_by_role("link", name="mlp").click()
    expect(box(page, "act/tanh").locator(".note")).to_have_text("cached")
    tab(page, "Runs")
    expect(page.locator("tbody tr")).to_have_text([re.compile("pinned"), re.compile("Run 1")])


def test_a_module_that_is_named_like_a_tag_stays_text(cli, page, files):
    page.goto(Explorer(cli, files / f"{TAG}.pt2").url)
    name = f"{TAG}.</text><b>/tanh"

    def expect_only_text(where, text=TAG):
        expect(where).to_contain_text(text)
        assert where.locator("img, b").count() == 0

    main = page.locator("main")
    box(page, name).click()
    page.get_by_label("Executor").select_option("torch")
    page.get_by_label("Policy").select_option("library_only")
    execute(page, 1)
    expect_only_text(page.locator(".canvas"), name)
    expect_only_text(page.locator(".inspector"), name)
    expect_only_text(main)
    tab(page, "Timeline")
    expect_only_text(page.frame_locator("iframe").locator("body"), name)
    for title in ("Models", "Cache", "Jobs"):
        page.locator("nav").get_by_role("link", name=title).click()
        expect(page.locator("h1")).to_have_text(title)
        expect_only_text(main)


def test_a_large_graph_opens_closed_and_search_finds_what_is_hidden(cli, page, files):
    page.goto(Explorer(cli, files / "deep").url)
    expect(page.locator(".box")).to_have_count(70)
    page.get_by_label("Find an operator").fill("66 relu")
    page.keyboard.press("Enter")
    expect(box(page, "66.b/relu")).to_be_in_viewport()
    expect(page.locator(".inspector h2")).to_have_text("66.b/relu")

    before = box(page, "66.b/relu").bounding_box()
    page.mouse.move(40, 500)
    page.mouse.down()
    page.mouse.move(100, 530)
    page.mouse.up()
    assert box(page, "66.b/relu").bounding_box()["x"] == pytest.approx(before["x"] + 60, abs=1)
    expect(page.locator(".box.selected")).to_have_count(1)
    button(page, "Zoom in").click()
    assert box(page, "66.b/relu").bounding_box()["width"] > 1.2 * before["width"]

    box(page, "66").click()
    expect(page.locator(".box")).to_have_count(70)
    button(page, "Expand all").click()
    expect(page.locator(".box")).to_have_count(140)


def test_an_artifact_shows_its_plan_with_memory_errors_and_timeline(cli, page, files):
    page.goto(Explorer(cli, files / "artifact").url)
    linear = box(page, "up/linear")
    expect(linear.locator(".note")).to_have_text("predicted")
    expect(page.get_by_label("Policy")).to_have_value("no_fusion")
    button(page, "Memory").click()
    expect(box(page, "act/tanh").locator(".metric")).to_have_text(f"{4 * 16 * 4} B")
    tab(page, "Timeline")
    timeline = page.frame_locator("iframe").locator("body")
    expect(timeline).to_contain_text("One simulated run")
    button(page, "Check on this machine").click()
    expect(timeline).to_contain_text("One observed run")
    tab(page, "Graph")
    button(page, "Error").click()
    expect(linear.locator(".note")).to_have_text("in tolerance")
    expect(linear.locator(".metric")).to_have_text(re.compile(r"exact|e-[678]"))

    linear.click()
    button(page, "Set mapping options…").click()
    page.get_by_label("s0.threads").select_option("1")
    expect(page.get_by_text("no_fusion, 1 override")).to_be_visible()


def test_an_unknown_policy_or_illegal_value_is_refused_with_the_choices(cli, files):
    cli.environment["TUNEYARD_PYTHON"] = sys.executable
    explorer = Explorer(cli, files / "artifact")
    model = explorer.get("status")["opened"]

    def refusal(operator="up/linear", **override):
        return explorer.refusal("execute", model=model, config={"overrides": {operator: override}})

    assert "tuned, library_only, fuse_all, no_fusion" in explorer.refusal(
        "execute", model=model, config={"policy": "fastest"}
    )
    assert "generated, torch" in refusal(executor="triton")
    assert "the devices allowed are cpu" in refusal(device="cuda:7")
    assert "there are up/linear, act/tanh" in refusal("down/linear", executor="torch")
    asked = {"model": model, "operator": "up/linear", "with_options": True}
    option = explorer.post("choices", **asked)["spaces"][0]["options"][0]
    text = refusal(options={option["name"]: 12345})
    assert all(json.dumps(each).strip('"') in text for each in option["values"])
    assert "on offer are cpu" in explorer.refusal("execute", model=model, hardware="h100")
    assert explorer.get("jobs")["total"] == 0


def test_a_cached_run_that_is_measured_anew_can_still_be_compared(cli, files):
    cli.environment["TUNEYARD_PYTHON"] = sys.executable

    def measure_anew(explorer):
        model = explorer.get("status")["opened"]
        explorer.post(
            "execute", model=model, config={"policy": "library_only"}, level=1, retune=True
        )
        wait_until(lambda: explorer.get("runs", model=model)["executions"][0]["run"], "it has run")
        return explorer.get("runs", model=model)["runs"]

    first, second = (measure_anew(Explorer(cli, files / "artifact")) for _ in range(2))
    assert [each["id"] for each in second[:-1]] == [each["id"] for each in first]
    # A provisional plan does not replace a confirmed one.
    assert [bool(each["winner"]) for each in second] in ([False, False, True], [False, True, False])


@pytest.mark.parametrize("fault", ["crash", "wrong result"])
def test_faulty_generated_code_is_reported_and_the_server_lives_on(cli, files, fault):
    cli.environment["TUNEYARD_PYTHON"] = sys.executable
    body = "__builtin_trap();" if fault == "crash" else "((float**)t)[1][0] = 1e9f; return 0;"
    cli.use_compiler(
        'sed -i "s/tuneyard_kernel/unused/" "$source"\n'
        f"echo 'int tuneyard_kernel(void** t) {{ {body} }}' >> \"$source\""
    )
    explorer = Explorer(cli, files / "artifact")
    model = explorer.get("status")["opened"]
    asked = {"model": model, "run": explorer.get("runs", model=model)["runs"][0]["id"]}
    if fault == "crash":
        assert "crashed" in explorer.refusal("check", status=503, **asked)
    else:
        assert "differ" in explorer.post("check", **asked)["deviations"][-1]["fault"]
    assert explorer.get("run", **asked)["source"] == "predicted"


def test_a_job_is_watched_and_cancelled_and_a_kernel_is_looked_into(cli, page):
    start_fleet(cli)
    cli.write("uneven.c", UNEVEN_C)
    cli.write("uneven.toml", UNEVEN_TOML)
    cli.run("tune", "uneven.toml", "--strategy", "exhaustive", "--trials", 7)
    number = int(cli.run("tune", *SMALL, "--time", "1h", "--strategy", "random", "--detach").stdout)
    page.goto(Explorer(cli).url)
    expect(page.get_by_role("row", name="cpu:")).to_contain_text("busy")

    page.locator("nav").get_by_role("link", name="Jobs").click()
    expect(page.get_by_role("row", name="matmul")).to_contain_text(re.compile("best .* measured"))
    page.get_by_role("link", name="matmul").click()
    expect(page.get_by_role("log")).to_contain_text("trial 1: ")
    button(page, "Cancel").click()
    expect(page.locator("h1")).to_contain_text("cancelled")
    assert cli.job(number)["state"] == "cancelled"

    page.locator("nav").get_by_role("link", name="Jobs").click()
    page.get_by_role("link", name="uneven").click()
    expect(page.get_by_role("log")).to_contain_text(TAG)
    page.locator("nav").get_by_role("link", name="Cache").click()
    page.get_by_label("Search the cache").fill("uneven")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="uneven").click()
    expect(page.locator(".chart .best")).to_have_count(1)
    page.get_by_text("compile error").click()
    expect(page.locator("details[open]")).to_contain_text(TAG)
    expect(page.locator(".listing")).to_contain_text("</pre><img src=x>")
    assert page.locator("main img").count() == 0


def test_empty_and_disconnected_pages_say_what_to_do(cli, page):
    coordinator, address, _ = cli.start_coordinator("ipc://socket")
    explorer = Explorer(cli, "--coordinator", address)
    for name, words in (("models", "explore"), ("jobs", "tune"), ("cache", "tune")):
        page.goto(f"{explorer.url}#/{name}")
        expect(page.locator(f".{name}-page .state code")).to_contain_text(f"tuneyard {words}")
    page.goto(f"{explorer.url}#/fleet")
    expect(page.locator(".state code")).to_have_text(f"tuneyard worker --coordinator {address}")

    coordinator.terminate()
    expect(page.get_by_role("alert")).to_contain_text(f"is running at {address}")
    wait_until(lambda: coordinator.poll() is not None, "the coordinator has ended")
    cli.start_coordinator(address)
    cli.start_worker(address)
    expect(page.get_by_role("row", name="cpu:")).to_contain_text("idle")
    expect(page.get_by_role("alert")).to_be_hidden()
