"""The manual's shell examples, kernels and template. tests/python runs its Python."""

import os
import re
import socket
import sys
from pathlib import Path

import numpy as np
import pytest
from driver import PROGRAM, ROOT

PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
# What builds or installs Tuneyard has tests of its own.
SETTING_UP = re.compile(r"\./dev|pip |sudo |cmake |docker |gpu-bundle|unit-tests")
# These need GPUs, or a fleet that the page has not started. Only their flags are checked.
ELSEWHERE = re.compile(r"--device (cuda|h200)|matmul\.toml|nightly\.toml|explore --coordinator")
# Searches are cut short, and services go into the background.
PRELUDE = """
set -e
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
tuneyard() {
  case $1 in
    tune) command tuneyard "$@" --trials 2 ;;
    worker) env tuneyard "$@" >/dev/null & ;;
    coordinator | explore)
      rm -f started; mkfifo started
      env tuneyard "$@" >started &
      exec 3<started; read -r -u 3 ;;
    *) command tuneyard "$@" ;;
  esac
}
"""
EXPORT = """
import torch
program = torch.export.export(torch.nn.Linear(8, 4).eval(), (torch.ones(2, 8),))
torch.export.save(program, "model.pt2")
"""


def blocks_of(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)
    return [text for kind, text in found if kind == language]


def commands_of(page):
    lines = "".join(blocks_of(page, "sh")).splitlines()
    return [line for line in lines if line and not SETTING_UP.search(line)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize("page", sorted(filter(commands_of, PAGES)))
def test_the_commands_run_one_after_the_other(cli, page):
    for line in filter(ELSEWHERE.search, commands_of(page)):
        known = cli.run("__complete", line.split()[1], "--").stdout.split()
        assert set(re.findall(r"--[\w-]+", line)) <= set(known)

    script = "\n".join(line for line in commands_of(page) if not ELSEWHERE.search(line))
    script = re.sub(r"tcp://\S+", f"tcp://127.0.0.1:{free_port()}", script).replace("/srv/", "srv/")
    (cli.folder / "examples").symlink_to(ROOT / "examples")
    cli.inputs(a=np.ones((3, 4), "f4"), b=np.ones((4, 5), "f4"))
    for name in ("gemm-a100.csv", "gemm-v100.csv"):
        cli.write(name, "block,time_ms\n" + "".join(f"{n},{1 + n % 7}\n" for n in range(1, 99)))
    cli.write("serve.py", blocks_of("functions.md", "python")[0])
    folders = (Path(PROGRAM).parent, Path(sys.executable).parent, os.environ["PATH"])
    cli.environment["PATH"] = ":".join(map(str, folders))
    if "model.pt2" in script:
        cli.program = cli.environment["TUNEYARD_PYTHON"] = sys.executable
        cli.run("-c", EXPORT)
    cli.program = "bash"
    cli.run("-c", PRELUDE + script)


def test_the_kernels_and_the_template_are_valid(cli):
    kernels = [text for page in PAGES for text in blocks_of(page, "") if text.startswith("def ")]
    assert len(kernels) >= 2
    for text in kernels:
        cli.write("kernel.tc", text)
        shapes = ",".join(re.findall(r"float\((.*?)\)", text))
        cli.run("check", "kernel.tc", *(f"--size={name}=8" for name in set(shapes.split(","))))
    (template,) = blocks_of("templates.md", "toml")
    cli.write("scale.toml", template)
    cli.write("scale.cu", "__global__ void scale(float* x, int n) {}")
    assert (
        "THREADS"
        in cli.run("check", "scale.toml", "--size", "N=4096", "--space", "--target", "sm_90").stdout
    )


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = folder / (target or page)
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
