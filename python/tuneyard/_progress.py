import os
import shutil
import sys
import time
from typing import Self

SECONDS_BETWEEN_LINES = 5


class Progress:
    """Shows a search on stderr: as one live line in a terminal or a notebook, which goes when the
    search ends, and else as a line now and then."""

    def __init__(self) -> None:
        self._width = 0
        self._next_line_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            print("\r" + " " * self._width, end="\r", file=sys.stderr, flush=True)

    def __call__(self, line: str, is_news: bool) -> None:
        if sys.stderr is None or getattr(sys.modules.get("tuneyard.tc"), "SILENT", False):
            return
        is_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        if is_terminal:
            # A line that wraps could not be overwritten.
            line = line[: shutil.get_terminal_size().columns - 1]
        if is_terminal or type(sys.stderr).__module__.startswith("ipykernel"):
            self._width = max(self._width, len(line))
            print("\r" + line.ljust(self._width), end="", file=sys.stderr, flush=True)
        elif is_news and time.monotonic() >= self._next_line_at:
            self._next_line_at = time.monotonic() + SECONDS_BETWEEN_LINES
            print(line, file=sys.stderr, flush=True)
