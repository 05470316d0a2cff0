"""However a command ends, what it has started ends too."""

import os
import signal

import numpy as np
import pytest
from driver import SMALL, wait_until

# Its child is out of reach of a signal to the command or to the compiler.
SLOW = 'touch "$TMPDIR/part" "$TEST_FOLDER/begun"; sleep 600 & wait'


@pytest.mark.parametrize(
    ("command", "sent"),
    [
        ("run", signal.SIGINT),
        ("run", signal.SIGHUP),
        ("emit", signal.SIGTERM),
        ("doctor", signal.SIGKILL),
    ],
)
def test_a_signal_leaves_no_compiler_and_no_folder(cli, command, sent):
    temporary = cli.folder / "tmp"
    temporary.mkdir()
    cli.environment["TMPDIR"] = str(temporary)
    cli.use_compiler(SLOW)
    square = np.ones((4, 4), np.float32)
    words = {
        "run": ["matmul.tc", *cli.inputs(A=square, B=square), "--out=out"],
        "emit": [*SMALL, "--format=asm"],
        "doctor": [],
    }
    process = cli.start(
        command,
        *words[command],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until((cli.folder / "begun").exists, "the compiler runs")
    os.killpg(process.pid, sent)
    assert process.wait() == -sent
    wait_until(lambda: not cli.processes() and not any(temporary.iterdir()), "nothing is left")
