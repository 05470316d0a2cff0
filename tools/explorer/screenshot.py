"""Makes the README's picture: `./dev python tools/explorer/screenshot.py docs/explorer.png`."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from playwright.sync_api import sync_playwright
from torch import nn

PATIENCE = 600_000


class GatedMlp(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Linear(width, 3 * width)
        self.up = nn.Linear(width, 3 * width)
        self.down = nn.Linear(3 * width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = self.down(nn.functional.silu(self.gate(x)) * self.up(x))
        return result


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.mlp = GatedMlp(width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = x + self.mlp(self.norm(x))
        return result


def photograph(url: str, picture: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1320, "height": 860})
        page.set_default_timeout(PATIENCE)
        page.goto(url)
        for number, policy in enumerate(("library_only", "tuned"), start=1):
            page.get_by_label("Policy").select_option(policy)
            page.get_by_role("button", name="Execute").click()
            page.get_by_role("heading", name=f"Run {number}:").wait_for()
        page.get_by_role("button", name="Fit the whole graph").click()
        page.mouse.move(0, 0)
        page.screenshot(path=picture)


def main(folder: Path, picture: str) -> None:
    file = folder / "gated_block.pt2"
    torch.export.save(torch.export.export(Block(256).eval(), (torch.randn(32, 256),)), file)
    environment = os.environ | {"TUNEYARD_PYTHON": sys.executable, "TUNEYARD_COORDINATOR": ""}
    command = ["tuneyard", "explore", "-q", str(file), "--cache", str(folder / "cache")]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as explorer:
        try:
            assert explorer.stdout is not None
            photograph(explorer.stdout.readline().strip(), picture)
        finally:
            explorer.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), sys.argv[1])
