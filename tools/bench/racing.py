"""Times contenders in turns, beside probes of what the machine can do at that moment."""

import ctypes
import functools
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils import _pytree as pytree
from torch.utils.flop_counter import FlopCounterMode

Call = Callable[[], Any]

TOLERANCE = 1e-4
"""Relative, and absolute as a share of the largest magnitude."""
PAUSE = 0.02
DUEL_TURN = 0.006
PROBE_STEPS = 50_000
PROBE_BYTES = 1 << 26


def keep_freed_memory() -> None:
    """Else whoever allocates after glibc has trimmed its heap pays for page faults."""
    trim_threshold, mmap_most = -1, -4
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(trim_threshold, (1 << 31) - 1)
    mallopt(mmap_most, 0)


def largest_error(actual: Any, expected: Any) -> float:
    """As a share of the largest magnitude. Raises if it is too large."""
    errors = []
    for ours, theirs in zip(*map(pytree.tree_leaves, (actual, expected)), strict=True):
        largest, given = float(theirs.abs().max()), torch.as_tensor(ours)
        torch.testing.assert_close(given, theirs, rtol=TOLERANCE, atol=TOLERANCE * largest)
        errors.append(float((given - theirs).abs().max()) / largest)
    return max(errors)


def flops_of(call: Call) -> int:
    """In matrix products and convolutions."""
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        call()
    return int(counter.get_total_flops())


def wait_until_idle() -> None:
    """For the threads of the contender before to stop spinning."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(PAUSE)
        if time.process_time() - before < PAUSE / 2:
            return
    raise RuntimeError("a contender's threads never rest, so the others cannot be timed")


def _median_seconds(call: Call, seconds: float) -> float:
    """After a third of that for warming."""
    for length in (seconds / 3, seconds):
        times = []
        now = time.perf_counter()
        end = now + length
        while now < end:
            call()
            before, now = now, time.perf_counter()
            times.append(now - before)
    return statistics.median(times)


def _turn(call: Call, seconds: float) -> float:
    wait_until_idle()
    return _median_seconds(call, seconds)


def duel(ours: Call, theirs: Call, seconds: float) -> float:
    """The gain of one of two that share their threads. Turns can then be short enough for both to
    meet the same noise, which resolves about 1%."""
    wait_until_idle()
    gains: list[float] = []
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        first, second, third, fourth = (
            _median_seconds(call, DUEL_TURN) for call in (ours, theirs, theirs, ours)
        )
        gains += second / first, third / fourth
    return statistics.median(gains)


@functools.cache
def load_c(name: str) -> ctypes.CDLL:
    """A file of this folder."""
    with tempfile.TemporaryDirectory() as folder:
        library, source = f"{folder}/{name}.so", Path(__file__).with_name(name)
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-fopenmp", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, source, "-o", library], check=True)
        return ctypes.CDLL(library)


def time_reading(size: int) -> float:
    """The seconds that all threads take to read so many bytes once, in the faster of two ways."""
    memory, probes, threads = torch.ones(size // 4), load_c("peak.c"), torch.get_num_threads()
    read = ctypes.c_void_p(memory.data_ptr()), ctypes.c_long(size)
    return min(
        _turn(lambda: probes.read_through(*read, 1, threads), 0.15),
        _turn(lambda: probes.read_in_streams(*read, threads), 0.15),
    )


class Race:
    """Each round gives each contender a turn. A ratio is the median of the rounds' ratios."""

    def __init__(
        self, calls: Mapping[str, Call], flops: int, size: int, rounds: int, seconds: float
    ) -> None:
        """A call has to do `flops`, and to touch `size` bytes."""
        probes, threads = load_c("peak.c"), torch.get_num_threads()
        memory, passes = torch.ones(size // 4), max(PROBE_BYTES // size, 1)
        read = ctypes.c_void_p(memory.data_ptr()), ctypes.c_long(size), passes, threads
        everyone = dict(calls)
        everyone["arithmetic"] = lambda: probes.multiply_and_add(PROBE_STEPS, threads)
        everyone["bandwidth"] = lambda: probes.read_through(*read)
        self._times: dict[str, list[float]] = {name: [] for name in everyone}
        for _ in range(rounds):
            for name, call in everyone.items():
                self._times[name].append(_turn(call, seconds if name in calls else 0.01))
        probed = probes.flops_in_a_step() * PROBE_STEPS * threads
        for name, scale in (("arithmetic", flops / probed), ("bandwidth", 1 / passes)):
            self._times[name] = [each * scale for each in self._times[name]]

    def seconds(self, name: str) -> float:
        return statistics.median(self._times[name])

    def gain(self, name: str, over: str) -> float:
        pairs = zip(self._times[over], self._times[name], strict=True)
        return statistics.median(theirs / ours for theirs, ours in pairs)

    def share_of_peak(self, name: str) -> str:
        limit = max(("arithmetic", "bandwidth"), key=self.seconds)
        return f"{self.gain(name, limit):.0%} {limit}"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")


def summary(ratios: Iterable[float]) -> str:
    each = list(ratios)
    mean, median = statistics.geometric_mean(each), statistics.median(each)
    return f"geometric mean {mean:.2f}, median {median:.2f}, least {min(each):.2f}"
