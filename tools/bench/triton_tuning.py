"""What a warm launch costs beside `triton.autotune`'s, and how compiling scales with the workers.

Triton compiles for sm_90, and a pretended GPU launches nothing. docs/performance.md has the method.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parents[1] / "tests" / each) for each in ("cli", "functions")]

from team import Team, pretend_gpu  # noqa: E402

CLIENT = HERE / "triton_client.py"
PROCESSORS = sorted(os.sched_getaffinity(0))
PADDING_SECONDS = 4


def on_fleet(workers: int, *words: object) -> Any:
    """Each worker has one processor, and so one compiler. Only the first has a GPU."""
    with tempfile.TemporaryDirectory() as folder:
        team = Team(Path(folder))
        try:
            python = pretend_gpu(team.cli, "cuda", launches=False)
            for number in range(workers):
                os.sched_setaffinity(0, {PROCESSORS[number % len(PROCESSORS)]})
                team.add_worker("--device", "cpu" if number else "cuda", python=python)
            os.sched_setaffinity(0, PROCESSORS)
            return team.run(CLIENT, *map(str, words), python=python, TRITON_INTERPRET="0")
        finally:
            team.stop()


def show_scaling(title: str, counts: list[int], padding: float) -> None:
    print(f"\n{title}\n\n| Workers | Seconds | Speed-up |\n|---|---|---|")
    seconds = []
    for count in counts:
        seconds.append(on_fleet(count, "tune", padding)["seconds"])
        print(f"| {count} | {seconds[-1]:.1f} | {seconds[0] / seconds[-1]:.2f} |", flush=True)


def main() -> int:
    launches = on_fleet(1, "launch")["microseconds"]
    print("| A warm launch | Microseconds |\n|---|---|")
    for name, microseconds in launches.items():
        print(f"| {name} | {microseconds:.1f} |", flush=True)
    counts = [1 << power for power in range(len(PROCESSORS).bit_length())]
    show_scaling("Compiling the matrix product:", counts, 0)
    title = f"Compiling a small kernel, with {PADDING_SECONDS} s of sleep in each compile:"
    show_scaling(title, [1, 2, 4, 8], PADDING_SECONDS)
    return int(launches["tuneyard.triton.autotune"] > launches["triton.autotune"])


if __name__ == "__main__":
    sys.exit(main())
