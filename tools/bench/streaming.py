"""A model with four times its RAM budget in weights, against the same model with no budget."""

import contextlib
import ctypes
import functools
import gc
import multiprocessing
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch
from racing import largest_error, print_heading, print_row
from torch import nn

import tuneyard as tt

WIDTH, BLOCKS = 1024, 16
OVER_BUDGET = 4
MIB = 1 << 20


def make_model(blocks: int) -> nn.Module:
    def block() -> list[nn.Module]:
        up, down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        return [up, nn.GELU(), down, nn.LayerNorm(WIDTH)]

    return nn.Sequential(*(layer for _ in range(blocks) for layer in block())).eval()


def _status_bytes(field: str) -> int:
    found = re.search(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) << 10


def _settled_bytes() -> int:
    """What is resident once garbage is gone, whose room a model would otherwise get for nothing."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return _status_bytes("VmRSS")


@contextlib.contextmanager
def _peak(peaks: dict[str, int], name: str, before: int) -> Iterator[None]:
    """The most that Linux has counted as resident meanwhile, beyond `before`."""
    Path("/proc/self/clear_refs").write_text("5")
    yield
    peaks[name] = _status_bytes("VmHWM") - before


def _peaks(folder: Path, x: torch.Tensor, config: tt.CompileConfig) -> dict[str, int]:
    """A model of one block runs first, so that the libraries' own memory is not counted."""
    peaks: dict[str, int] = {}
    torch.set_grad_enabled(False)
    tt.compile(
        make_model(1),
        (x,),
        tt.CompileConfig(optimization_level=0, allow_gpu=False, cache=config.cache),
    )
    before = _settled_bytes()
    with _peak(peaks, "compile, save", before):
        with torch.device("meta"):
            model = make_model(BLOCKS)
        model.load_state_dict(torch.load(folder / "weights.pt", mmap=True), assign=True)
        tt.compile(model, (x,), config).save(folder / "streamed")
    return peaks


def _peaks_of_artifact(folder: Path, name: str, x: torch.Tensor) -> dict[str, int]:
    peaks: dict[str, int] = {}
    torch.set_grad_enabled(False)
    small = tt.load_compiled(folder / "small")
    small(x)
    before = _settled_bytes()
    with _peak(peaks, "load, call", before):
        loaded = tt.load_compiled(folder / name)
        for _ in range(3):
            loaded(x)
    return peaks


def _in_new_process(function: Callable[..., dict[str, int]], *args: Any) -> dict[str, int]:
    """This one's allocator may hold freed memory, which would hide what a model takes."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def _medians(calls: list[Callable[[], object]], rounds: int) -> list[float]:
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, own in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            own.append(time.perf_counter() - start)
    return list(map(statistics.median, times))


def race_streaming(rounds: int) -> bool:
    """Prints a table. Gives whether every peak was within the budget. The file is in the page
    cache, so the times are those of mapping it, and not of a disk."""
    torch.manual_seed(0)
    model = make_model(BLOCKS)
    weights = sum(each.nbytes for each in model.parameters())
    budget, is_within = weights // OVER_BUDGET, True
    print(f"{weights / MIB:.0f} MiB of weights, and a budget of {budget / MIB:.0f} MiB:\n")
    print_heading(
        "Rows",
        "Peak MiB: compile, save",
        "load, call",
        "load, call with no budget",
        "Streamed ms",
        "No budget ms",
        "Ratio",
    )
    with tempfile.TemporaryDirectory() as name, torch.no_grad():
        folder = Path(name)
        torch.save(model.state_dict(), folder / "weights.pt")
        config = functools.partial(tt.CompileConfig, allow_gpu=False, cache=folder / "cache")
        for count in (1, 128):
            x = torch.randn(count, WIDTH)
            tt.compile(make_model(1), (x,), config(optimization_level=0)).save(folder / "small")
            whole = tt.compile(model, (x,), config(optimization_level=0))
            whole.save(folder / "whole")
            bounded = config(optimization_level=0, ram_budget_bytes=budget)
            peaks = _in_new_process(_peaks, folder, x, bounded)
            peaks |= _in_new_process(_peaks_of_artifact, folder, "streamed", x)
            unbounded = _in_new_process(_peaks_of_artifact, folder, "whole", x)
            streamed = tt.load_compiled(folder / "streamed")
            largest_error(streamed(x), model(x))
            ours, theirs = _medians([functools.partial(f, x) for f in (streamed, whole)], rounds)
            sizes = [f"{each / MIB:.0f}" for each in (*peaks.values(), *unbounded.values())]
            times = f"{ours * 1e3:.1f}", f"{theirs * 1e3:.1f}", f"{ours / theirs:.2f}"
            print_row(count, *sizes, *times)
            is_within &= max(peaks.values()) <= budget
    return is_within
