import os
import pty
import select
import shutil
from pathlib import Path

import pytest
from driver import PROGRAM, wait_until

SHELLS = {
    "bash": (["--norc"], "source <(tuneyard completion bash)"),
    "zsh": (["-f"], "autoload compinit; compinit -u -D; source <(tuneyard completion zsh)"),
    "fish": (["--no-config"], "tuneyard completion fish | source"),
}


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["c"], ["check", "coordinator", "cancel", "cache", "completion"]),
        (["sand"], []),
        (["--cache", "cache", "cache", "p"], ["pin", "prune"]),
        (["-v", "worker", "--l"], ["--label"]),
        (["tune", "k.tc", "--strategy", "g"], ["genetic"]),
        (["emit", "--timing", "="], ["warm", "cold"]),
        (["emit", "--timing", "=", "w"], ["warm"]),
        (["emit", "--timing=c"], ["--timing=cold"]),
        (["emit", "--size=M"], []),
        (["emit", "--timing", "cold", "--fo"], ["--format"]),
        (["completion", ""], ["bash", "fish", "zsh"]),
        (["--cache", ""], []),
        (["tune", "--nothing", ""], []),
        ([], []),
    ],
)
def test_what_is_offered(cli, words, offered):
    assert cli.run("__complete", *words).stdout.split() == offered


def test_an_unknown_shell_is_refused_with_the_choices(cli):
    assert "bash,fish,zsh" in cli.refusal("completion", "csh")


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_flags_choices_and_files(cli, shell):
    if not shutil.which(shell):
        pytest.skip(f"there is no {shell}")
    flags, setup = SHELLS[shell]
    path = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
    cli.environment |= {"PATH": path, "HOME": str(cli.folder), "TERM": "vt100"}
    cli.program = "setsid"
    keyboard, terminal = pty.openpty()
    process = cli.start(
        "--ctty", shell, *flags, "-i", stdin=terminal, stdout=terminal, stderr=terminal
    )

    def has_ended():
        while select.select([keyboard], [], [], 0)[0]:
            os.read(keyboard, 4096)
        return process.poll() is not None

    try:
        os.write(
            keyboard,
            f"{setup}\ntuneyard em\tmatm\t--si\tM=4,K=4,N=4 --form\tas\t>out\nexit\n".encode(),
        )
        wait_until(has_ended, "the shell has ended")
    finally:
        process.kill()
        os.close(keyboard)
        os.close(terminal)
    assert "tuneyard_kernel:" in (cli.folder / "out").read_text()
