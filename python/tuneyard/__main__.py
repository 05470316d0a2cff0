"""The `tuneyard` command."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = str(Path(__file__).parent / "bin/tuneyard")
    # Python ignores these, and the program would inherit that.
    for each in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(each, signal.SIG_DFL)
    # It needs a Python with PyTorch to read a .pt2 file, and to find LibTorch.
    os.environ["TUNEYARD_PYTHON"] = os.environ.get("TUNEYARD_PYTHON") or sys.executable
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
