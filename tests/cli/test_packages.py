"""The C++ and Python packages, as programs outside the project meet them."""

import importlib.util
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from driver import ROOT, SMALL, is_complete

SAVE_A_MODEL = """
import sys, torch, tuneyard as tt
torch.manual_seed(0)
nn = torch.nn
model = nn.Sequential(nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 512)).eval()
x = torch.linspace(-1, 1, 16 * 512).reshape(16, 512)
config = tt.CompileConfig(optimization_level=0)
rows = {0: torch.export.Dim("rows", min=2, max=20)}
tt.compile(model, (x[:5],), config, dynamic_shapes=(rows,)).save(sys.argv[1])
print(model(x).double().sum().item())
"""


def test_the_cpp_examples_build_against_an_installed_package_and_run(cli):
    torch = Path(importlib.util.find_spec("torch").origin).parent
    made, moved, build = (cli.folder / name for name in ("made", "moved", "build"))
    for words in (
        ["cmake", "--install", ROOT / "build", "--prefix", made],
        ["mv", made, moved],
        [
            "cmake",
            "-S",
            ROOT / "examples/cpp",
            "-B",
            build,
            "-G",
            "Ninja",
            f"-DCMAKE_PREFIX_PATH={moved}",
            f"-DTUNEYARD_TORCH_ROOT={torch}",
        ],
        ["cmake", "--build", build],
    ):
        subprocess.run(words, check=True)
    cli.program = build / "on-dlpack"
    assert cli.run().stdout == "6 15, with cached options\n"
    cli.program = build / "on-libtorch"
    assert cli.run().stdout == "agrees on cpu, with tuned options\n"
    assert cli.run().stdout == "agrees on cpu, with cached options\n"

    cli.program = sys.executable
    expected = float(cli.run("-c", SAVE_A_MODEL, "saved").stdout)
    cli.program = build / "run-model"
    total, origin = cli.run("saved", "16", "512").stdout.split()
    assert (float(total), origin) == (pytest.approx(expected, abs=1e-3), "artifact")
    assert "512" in cli.run("saved", "16", "511", status=1).stderr
    assert (
        "'rows' is 21, but must be from 2 to 20" in cli.run("saved", "21", "512", status=1).stderr
    )


def test_the_debian_package_names_what_it_needs_and_its_program_tunes(cli):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("there are no tools to make a Debian package with")
    subprocess.run(
        ["cpack", "--config", ROOT / "build/CPackConfig.cmake"], cwd=cli.folder, check=True
    )
    (package,) = cli.folder.glob("tuneyard_*.deb")
    needs = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    assert all(name in needs for name in ("gcc", "librocksdb", "libzmq5"))
    subprocess.run(["dpkg-deb", "--extract", package, cli.folder], check=True)
    prefix = cli.folder / "usr"
    assert [path.name for path in (prefix / "bin").iterdir()] == ["tuneyard"]
    assert [path.name for path in (prefix / "include").iterdir()] == ["tuneyard"]
    assert (prefix / "share/bash-completion/completions/tuneyard").exists()
    cli.program = prefix / "bin/tuneyard"
    assert is_complete(cli.result("tune", *SMALL, "--trials", 2))


@pytest.mark.parametrize("use", ["import tuneyard.tc", "import tuneyard; tuneyard.compile"])
@pytest.mark.parametrize(
    ("torch", "remedy"),
    [
        ("__version__ = '2.4.1'\nclass Tensor: ...", "but this is 2.4.1; upgrade it"),
        ("raise ModuleNotFoundError(name='torch')", "run 'pip install torch'"),
    ],
)
def test_a_pytorch_that_is_old_or_missing_is_named(cli, use, torch, remedy):
    cli.write("torch.py", torch)
    cli.program = sys.executable
    last_line = cli.run("-c", use, status=1).stderr.splitlines()[-1]
    assert "needs PyTorch 2.11 or later" in last_line
    assert last_line.endswith(remedy)


def test_the_python_package_has_the_command_line_and_needs_no_torch_for_it(cli):
    version = cli.run("--version").stdout
    cli.program = sys.executable
    assert cli.run("-m", "tuneyard", "--version").stdout == version
    script = "import sys, tuneyard; print(tuneyard.__version__, 'torch' in sys.modules)"
    assert cli.run("-c", script).stdout.split() == [version.split()[-1], "False"]


@pytest.mark.parametrize(("backend", "models"), [("cuda", "a100,t4"), ("hip", "mi250x,rx6800")])
def test_python_hands_over_a_tensors_device_stream_and_allocator(cli, backend, models):
    cli.emulate(backend, models)
    cli.write("controls/queued", "")
    cli.program = sys.executable
    stream, allocated, result = json.loads(
        cli.run(ROOT / "tests/cli/emulated_tensor.py", backend).stdout
    )
    assert result == [1.5, 3, 4.5]
    assert allocated == ["torch.float32", "torch.uint8"]
    queued = [line.split() for line in (cli.folder / "controls/queued").read_text().splitlines()]
    loading, *call = [words for words in queued if words[1] != "wait"]
    assert loading == ["1", "0", "fill"]
    assert call == [["1", str(stream), "words"], ["1", str(stream), "tuneyard_kernel0"]]
