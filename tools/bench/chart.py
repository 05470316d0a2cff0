"""Draws the kernels' table in the docs: `python3 tools/bench/chart.py > docs/kernels.svg`."""

import html
import itertools
import math
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs/performance.md"
WIDTH, TOP, ROW = 720, 52, 21
EVEN = 270
"""Where a gain of 1 lies."""
DOUBLING = 115
STYLE = """
text { font: 12px sans-serif; fill: #24292f } line { stroke: #d0d7de } .page { fill: #fff }
.gain { fill: #2a6fd6 } .loss { fill: #c4481c } circle { fill: #fff; stroke: #24292f }"""


def read_gains() -> list[tuple[str, float, float]]:
    """Each workload's, tuned and by default."""
    lines = itertools.dropwhile(lambda x: "Default's gain" not in x, PAGE.read_text().splitlines())
    titles, _, *rows = (x.strip("| ").split(" | ") for x in itertools.takewhile(bool, lines))
    tuned, default = titles.index("Gain"), titles.index("Default's gain")
    return [(row[0], float(row[tuned]), float(row[default])) for row in rows]


def place_of(gain: float) -> int:
    return round(EVEN + DOUBLING * math.log2(gain))


def text(x: int, y: int, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{html.escape(words)}</text>'


def draw(gains: list[tuple[str, float, float]]) -> str:
    height = TOP + ROW * len(gains) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}">',
        f'<style>{STYLE}</style><rect class="page" width="100%" height="100%"/>',
        text(10, 18, "Speed over the better of eager and Inductor: bars are tuned, dots are not"),
    ]
    for tick in (0.75, 1, 1.5, 2, 3, 4, 6, 8, 12):
        x = place_of(tick)
        parts.append(text(x, TOP - 10, f"{tick:g}x", "middle"))
        parts.append(f'<line x1="{x}" x2="{x}" y1="{TOP - 5}" y2="{height - 10}"/>')
    for i, (name, tuned, default) in enumerate(sorted(gains, key=lambda each: -each[1])):
        y, kind = TOP + ROW * i, "gain" if tuned >= 1 else "loss"
        left, right = sorted((EVEN, place_of(tuned)))
        parts += [
            text(10, y + 12, name),
            text(175, y + 12, f"{tuned:.2f}", "end"),
            f'<rect class="{kind}" x="{left}" y="{y}" width="{right - left}" height="15"/>',
            f'<circle cx="{place_of(default)}" cy="{y + 7.5}" r="3.5"/>',
        ]
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    print(draw(read_gains()))
