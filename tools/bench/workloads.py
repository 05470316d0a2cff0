"""A manifest's workloads, with inputs and their PyTorch equivalents."""

import re
import runpy
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

FOLDER = Path(__file__).resolve().parents[2] / "examples/suite"
SUITE, LAYERS = FOLDER / "workloads.toml", FOLDER / "layers.toml"


@dataclass
class Workload:
    name: str
    source: str
    entry: str
    sizes: dict[str, int]
    values: dict[str, str]
    equivalent: Callable[..., Any]

    def make_inputs(self) -> list[torch.Tensor]:
        torch.manual_seed(0)
        header = re.search(rf"def {self.entry}\((.*?)\)\s*->", self.source, re.DOTALL)
        assert header is not None
        inputs = []
        for kind, extents, name in re.findall(r"(\w+)\(([\w,]+)\) (\w+)", header[1]):
            shape = [self.sizes.get(each) or int(each) for each in extents.split(",")]
            if name in self.values:
                low, high = map(int, self.values[name].split(":"))
                inputs.append(torch.randint(low, high, shape, dtype=getattr(torch, kind)))
            else:
                inputs.append(torch.randn(shape, dtype=getattr(torch, kind)))
        return inputs


def bytes_touched(inputs: list[torch.Tensor], outputs: Any) -> int:
    """Beside integers, a matrix is taken to be a table of which they pick rows."""
    picked = sum(each.numel() for each in inputs if not each.is_floating_point())
    read = [each[:picked] if picked and each.is_floating_point() else each for each in inputs]
    return sum(each.nbytes for each in [*read, *pytree.tree_leaves(outputs)])


def read_workloads(manifest: Path) -> list[Workload]:
    """Those for a CPU. Their equivalents are in torch_equivalents.py, beside their kernels."""
    workloads = []
    for each in tomllib.loads(manifest.read_text())["workload"]:
        if each.get("gpu_only"):
            continue
        file, entry = manifest.parent / each["file"], each["entry"]
        equivalent = runpy.run_path(str(file.with_name("torch_equivalents.py")))[entry]
        sizes, values = each["sizes"], each.get("values", {})
        workloads.append(Workload(each["name"], file.read_text(), entry, sizes, values, equivalent))
    return workloads
