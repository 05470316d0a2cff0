"""The commands, on a model that torch.export has saved."""

import subprocess
import sys

import pytest

EXPORT = """
import sys, torch
torch.manual_seed(0)
nn = torch.nn
model = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 8)).eval()
torch.export.save(torch.export.export(model, (torch.randn(4, 32),)), sys.argv[1])
shapes = ({0: torch.export.Dim("batch", max=40)},)
program = torch.export.export(model, (torch.randn(4, 32),), dynamic_shapes=shapes)
torch.export.save(program, sys.argv[1].replace("mlp.pt2", "ranged.pt2"))
"""


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    file = tmp_path_factory.mktemp("exported") / "mlp.pt2"
    subprocess.run([sys.executable, "-c", EXPORT, file], check=True)
    return file


@pytest.fixture
def model(cli, exported):
    cli.environment["TUNEYARD_PYTHON"] = sys.executable
    return exported


def test_check_lists_a_models_tensors_and_operators(cli, model):
    checked = cli.json("check", model)
    assert [each["shape"] for each in checked["inputs"] + checked["outputs"]] == [[4, 32], [4, 8]]
    assert [each["id"] for each in checked["operators"]] == ["0/linear", "1/gelu", "2/linear"]


def test_a_dynamic_dimension_stays_one(cli, model):
    text = cli.run("check", model.with_name("ranged.pt2")).stdout
    assert "float32(dynamic0,32)" in text
    assert "dynamic0, from 2 to 40" in text


def test_a_plan_is_tuned_once_and_then_found(cli, model):
    tuned = cli.result("tune", model, "--trials", "12")
    assert tuned["trials"] > 0
    assert tuned["time_us"] > 0
    nodes = [node for region in tuned["options"]["regions"] for node in region["nodes"]]
    assert sorted(nodes) == [0, 1, 2]

    text = cli.run("query", model).stdout
    assert all(part in text for part in ("hit", tuned["options"]["name"], "0/linear"))
    assert [each["options"] for each in cli.winners("mlp")] == [tuned["options"]]
    assert tuned["options"]["name"] in cli.run("cache", "show", "mlp").stdout
    cli.run("cache", "verify")
    assert not cli.result("query", model, "--scalar", "objective=memory", status=3)["cached"]
    assert not cli.result("query", model, "--scalar", "freeze_weights=true", status=3)["cached"]


def test_a_sweep_takes_a_model_but_no_sizes_for_it(cli, model):
    manifest = f'[defaults]\ntrials = 8\n[[workload]]\nfile = "{model}"\n'
    cli.write("nightly.toml", manifest)
    (row,) = cli.json("sweep", "nightly.toml")["results"]
    assert row["name"] == "mlp (4,32)"
    assert row["status"] == ("new" if cli.result("query", model)["confirmed"] else "busy")
    cli.write("nightly.toml", manifest + "sizes = { N = 2 }\n")
    assert "line 5: a model has the sizes" in cli.refusal("sweep", "nightly.toml")


def test_a_bad_file_is_bad_input_and_a_bad_python_is_not(cli):
    cli.write("broken.pt2", "not an archive")
    cli.environment["TUNEYARD_PYTHON"] = sys.executable
    assert cli.refusal("check", "broken.pt2").splitlines() == [
        "error: cannot read broken.pt2: torch.export.save has not written it"
    ]
    cli.environment["TUNEYARD_PYTHON"] = str(cli.folder / "no-python")
    assert "in TUNEYARD_PYTHON" in cli.run("check", "broken.pt2", status=1).stderr


def test_doctor_says_which_libtorch_there_is_or_how_to_get_one(cli):
    def check(status=0, **variables):
        cli.environment |= variables
        checks = cli.json("doctor", status=status)["checks"]
        (found,) = (each for each in checks if each["name"] == "libtorch")
        return f"{found['status']}: {found['detail']}"

    assert check(TUNEYARD_PYTHON="no-python").startswith("absent: a model needs LibTorch")
    assert check(TUNEYARD_PYTHON=sys.executable).startswith("ok: 2.")
    assert "in TUNEYARD_CXX" in check(XDG_CACHE_HOME=str(cli.folder), TUNEYARD_CXX="no-compiler")
    assert check(1, TUNEYARD_TORCH_ROOT=str(cli.folder)).startswith("problem: TUNEYARD_TORCH_ROOT")
    cli.write("lib/libtorch_cpu.so", "")
    cli.write("build-version", "2.4.1+cpu")
    assert check().endswith("is 2.4.1+cpu; install 2.11 or later")


def test_workers_shows_a_libtorch_apart_from_the_labels(cli):
    _, address, _ = cli.start_coordinator("tcp://127.0.0.1:*")
    for python in ("no-python", sys.executable):
        cli.environment["TUNEYARD_PYTHON"] = python
        cli.start_worker(address, "--label", "rack-2")
    workers = cli.json("workers", "--coordinator", address, "--insecure")["workers"]
    assert [each["labels"] for each in workers] == [["rack-2"]] * 2
    assert sorted(each["libtorch"] is None for each in workers) == [False, True]
