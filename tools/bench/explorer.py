"""Times the explorer's page on models of 2,000 operators. Run it with `./dev bench explorer`."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from playwright.sync_api import Browser, Page, sync_playwright
from torch import nn

import tuneyard as tt

OPERATORS = 2000
WIDTH = 32
REPEATS = 5

# Scrolls once in each of 60 frames, and gives the mean time of a frame.
PAN = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  const canvas = document.querySelector(".canvas");
  const start = await frame();
  let end;
  for (let i = 0; i < 60; ++i) {
    canvas.dispatchEvent(new WheelEvent("wheel", { deltaY: i < 30 ? 20 : -20 }));
    end = await frame();
  }
  return (end - start) / 60 / 1000;
}"""


class Block(nn.Module):
    """Five operators, with a connection that skips four of them."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = x + self.mlp(self.norm(x))
        return result


class Flat(nn.Module):
    """The same shape of graph, with no modules to collapse."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for _ in range(OPERATORS // 5):
            x = x + (x.tanh() * 2).sigmoid().neg()
        return x


def timed(page: Page, act: Callable[[], object], until: str) -> float:
    """Until a frame has been drawn with the element `until` in it."""
    start = time.monotonic()
    act()
    page.evaluate(
        """async (until) => {
          while (!document.querySelector(until)) await new Promise(requestAnimationFrame);
          await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
        }""",
        until,
    )
    return time.monotonic() - start


def visit(browser: Browser, url: str) -> dict[str, float]:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    times = {"open, with times": timed(page, lambda: page.goto(url), ".box .metric")}
    page.locator("input[type=search]").fill("350")
    times["find an operator"] = timed(
        page, lambda: page.keyboard.press("Enter"), ".operator.selected"
    )
    expand = page.locator("button", has_text="Expand all")
    times["expand all"] = timed(page, expand.click, f".box:nth-last-child({OPERATORS})")
    times["a frame of panning, expanded"] = page.evaluate(PAN)
    page.close()
    return times


def measure(browser: Browser, artifact: Path) -> list[dict[str, float]]:
    """Each visit is to a new explorer, which has nothing in its memory."""
    visits = []
    for _ in range(REPEATS):
        command = ["tuneyard", "explore", "-q", str(artifact)]
        start = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as explorer:
            try:
                assert explorer.stdout is not None
                url = explorer.stdout.readline().strip()
                visits.append({"print the URL": time.monotonic() - start} | visit(browser, url))
            finally:
                explorer.terminate()
    return visits


def main(folder: Path) -> None:
    os.environ |= {"TUNEYARD_CACHE": str(folder / "cache"), "TUNEYARD_COORDINATOR": ""}
    os.environ["TUNEYARD_PYTHON"] = sys.executable
    models = {"nested": nn.Sequential(*(Block() for _ in range(OPERATORS // 5))), "flat": Flat()}
    config = tt.CompileConfig(optimization_level=0, validate_numerics=False)
    for name, model in models.items():
        compiled = tt.compile(model.eval(), (torch.randn(4, WIDTH),), config)
        assert compiled.report()["operators"] == OPERATORS
        compiled.save(folder / name)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name in models:
            visits = measure(browser, folder / name)
            print(f"{name}: the median and the worst of {REPEATS}, in seconds")
            for step in visits[0]:
                times = [each[step] for each in visits]
                print(f"  {step:<30}{statistics.median(times):7.3f}{max(times):7.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
