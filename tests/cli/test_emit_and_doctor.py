import platform

import pytest
from driver import SMALL

COMMANDS = ["check", "tune", "query", "run", "emit", "coordinator", "worker", "keygen", "doctor"]
COMMANDS += [
    "jobs",
    "wait",
    "cancel",
    "workers",
    "cache",
    "sweep",
    "replay",
    "explore",
    "completion",
]


def test_emit_gives_source_assembly_and_a_library(cli):
    assert "int tuneyard_kernel(" in cli.run("emit", *SMALL).stdout
    assert "tuneyard_kernel:" in cli.run("emit", *SMALL, "--format", "asm").stdout
    assert cli.run("emit", *SMALL, "--format", "binary", text=False).stdout.startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("target", "triple", "instruction"),
    [
        ("avx2", "x86_64", r"%ymm"),
        ("avx512", "x86_64", r"%zmm"),
        ("neon", "aarch64", "fmla\tv"),
    ],
)
def test_each_instruction_set_compiles_to_its_vector_instructions(cli, target, triple, instruction):
    if triple != platform.machine():
        compiler = cli.folder / "cross-cc"
        compiler.write_text(f'#!/bin/sh\nexec clang-19 --target={triple}-linux-gnu "$@"\n')
        compiler.chmod(0o755)
        cli.environment["TUNEYARD_CC"] = str(compiler)
    assert instruction in cli.run("emit", *SMALL, "--target", target, "--format", "asm").stdout


def test_doctor_gives_the_remedy_for_what_is_missing(cli):
    assert cli.json("doctor")["healthy"]
    cli.environment["PATH"] = "/nowhere"
    assert "install gcc or clang" in cli.run("doctor", status=1).stdout
    assert "install gcc or clang" in cli.run("tune", *SMALL, status=1).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(cli, command):
    assert command in cli.run("--help").stdout
    assert f"Examples:\n  tuneyard {command}" in cli.run(command, "--help").stdout


def test_emit_says_when_its_winner_was_measured_with_another_compiler(cli):
    cli.result("tune", *SMALL, "--trials", 1)
    assert cli.json("emit", *SMALL)["origin"] == "cached"
    cli.environment["TUNEYARD_CC"] = "clang-19"
    assert cli.json("emit", *SMALL)["origin"] == "stale"
