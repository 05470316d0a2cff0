"""Models with four times a GPU's budget in weights, on emulated GPUs."""

import sys
from collections import defaultdict

import pytest
from test_model_fleet import devices_of, python

WIDTH, LAYERS = 64, 24
MATRIX_BYTES = 4 * WIDTH * WIDTH
BUDGET = LAYERS * MATRIX_BYTES // 4
MODEL = f"""
        layers = [nn.Sequential(nn.Linear({WIDTH}, {WIDTH}), nn.Tanh()) for _ in range({LAYERS})]
        model, x = nn.Sequential(*layers).eval(), torch.randn(1, {WIDTH})
        torch.set_grad_enabled(False)
        def compile(**options):
            config = tt.CompileConfig(vram_budget_bytes={BUDGET}, allow_cpu=False, **options)
            return tt.compile(model, (x,), config)
"""


@pytest.fixture(autouse=True)
def _with_libtorch(cli):
    cli.environment["TUNEYARD_PYTHON"] = sys.executable


def unfinished_at_uploads(order):
    """For each upload of a matrix: its stream, the addresses that it writes, and the kernels that
    may still be running then, each as its stream and its arguments."""
    launches, events, finished = [], {}, set()
    behind = defaultdict(set)  # By stream, the launches that end before what is queued next.
    for _, stream, what, *words in map(str.split, order):
        if what == "launch":
            behind[stream].add(len(launches))
            launches.append((stream, [int.from_bytes(bytes.fromhex(x), "little") for x in words]))
        elif what == "record":
            events[words[0]] = set(behind[stream])
        elif what == "await":
            behind[stream] |= events[words[0]]
        elif what == "finish":
            finished |= behind[stream]
        elif int(words[1]) == MATRIX_BYTES:
            done, start = finished | behind[stream], int(words[0])
            running = [each for i, each in enumerate(launches) if i not in done]
            yield stream, range(start, start + MATRIX_BYTES), running


def overwrites_what_is_in_use(uploads):
    return any(x in window for _, window, running in uploads for _, words in running for x in words)


@pytest.mark.parametrize(("vendor", "is_frozen"), [("cuda", True), ("hip", False)])
def test_uploads_go_behind_kernels_and_overwrite_nothing_in_use(cli, vendor, is_frozen):
    cli.emulate(vendor)
    cli.write("controls/memory_bytes", BUDGET)
    script = f"""
        import gc, os
        compiled = compile(optimization_level=0, freeze_weights={is_frozen})
        open("controls/order", "w").close()
        check(compiled)
        os.rename("controls/order", "order")
        model[5][0].weight.mul_(2)
        torch.testing.assert_close(compiled(x), model(x))
        compiled.save("artifact")
        del compiled
        gc.collect()
        check(tt.load_compiled("artifact"))
        gc.collect()

        torch.save(model.state_dict(), "weights.pt")
        model.load_state_dict(torch.load("weights.pt", mmap=True), assign=True)
        check(compile(optimization_level=0, freeze_weights={is_frozen}, ram_budget_bytes={BUDGET}))
    """
    report, loaded, from_file = python(cli, MODEL + script)
    gpu = report["devices"][1]
    assert devices_of(report) == {f"{vendor}:0"}
    assert gpu["peak_bytes"] <= BUDGET
    assert (gpu["weight_bytes"] >= MATRIX_BYTES) == is_frozen
    assert loaded["devices"] == report["devices"]
    assert all(each["streamed_bytes"] > 0 for each in from_file["devices"])
    assert all(each["peak_bytes"] <= BUDGET for each in from_file["devices"])

    order = (cli.folder / "order").read_text().splitlines()
    uploads = list(unfinished_at_uploads(order))
    assert len(uploads) == sum(name.endswith("weight") for name in gpu["streamed"])
    assert not overwrites_what_is_in_use(uploads)
    assert overwrites_what_is_in_use(unfinished_at_uploads(x for x in order if "await" not in x))
    assert all(stream != other for stream, _, running in uploads for other, _ in running)
    assert all(running for _, _, running in uploads[1:])


def test_a_worker_whose_gpu_has_no_room_for_the_weights_measures_the_plan(cli):
    cli.emulate("cuda")
    cli.write("controls/memory_bytes", 2 * BUDGET)
    script = "        check(compile(time_budget=1, optimization_level=1, freeze_weights=True))"
    (report,) = python(cli, MODEL + script)
    assert report["source"] == "measured"
    assert report["devices"][1]["streamed_bytes"] > 2 * BUDGET
