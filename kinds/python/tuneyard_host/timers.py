"""Times calls on a CPU or a GPU. `before` comes ahead of each call, and outside its time."""

import importlib
import resource
import time
from collections.abc import Callable
from typing import Any

import numpy as np

SAMPLE_SECONDS = 300e-6
"""As in harness/sampler.h."""
WARMING_SECONDS = 2e-3
UNDISTURBED = 0.93
"""The share of its time that a sample must have had a processor for."""
FLUSH_BYTES = 256 << 20

Action = Callable[[], object]


class CpuTimer:
    device: str | None = None
    most_calls = 1000

    def __init__(self) -> None:
        self._filler: Any = None

    def wait(self) -> None:
        """Until what has been queued has run."""

    def flush(self) -> None:
        if self._filler is None:
            self._filler = np.ones(FLUSH_BYTES // 8, np.int64)
        self._filler.sum()

    def time(self, before: Action, call: Action, calls: int) -> tuple[float, bool]:
        """The seconds for one, and whether they are only an estimate."""
        seconds = had = 0.0
        waits = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
        for _ in range(calls):
            before()
            used = time.thread_time()
            start = time.perf_counter()
            call()
            seconds += time.perf_counter() - start
            had += time.thread_time() - used
        # Code that waits for threads of its own need not have lost its processor.
        has_waited = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw > waits
        is_rough = had < UNDISTURBED * seconds and not has_waited
        return (had if is_rough and had > 0 else seconds) / calls, is_rough

    def sample(
        self, before: Action, call: Action, count: int, seconds: float
    ) -> tuple[list[float], bool]:
        """As `SamplingPlan` has it. Rough samples stand only if there is no other."""
        deadline = time.monotonic() + seconds
        once, is_rough = self.time(before, call, 1)
        found: dict[bool, list[float]] = {False: [], True: []}
        calls = int(np.clip(SAMPLE_SECONDS / max(once, 1e-7), 1, self.most_calls))
        if once < WARMING_SECONDS:
            self.time(before, call, calls)
        attempts = 0
        while len(found[False]) < count and (attempts < 3 or time.monotonic() < deadline):
            taken, is_rough = self.time(before, call, calls)
            found[is_rough].append(taken)
            attempts += 1
        return found[False] or found[True], not found[False]

    def close(self) -> None:
        self._filler = None


class GpuTimer(CpuTimer):
    most_calls = 8
    DELAY_CYCLES = 500_000
    """A call queues up behind a kernel that only waits, so that Python's time is not counted."""

    def __init__(self, ordinal: int) -> None:
        super().__init__()
        self._torch = importlib.import_module("torch")
        self._torch.cuda.set_device(ordinal)
        self.device = f"cuda:{ordinal}"
        # CUDA loads a kernel at its first use, which a candidate's cutoff would take for a hang.
        self.time(self.wait, self.wait, 1)

    def wait(self) -> None:
        self._torch.cuda.synchronize()

    def flush(self) -> None:
        if self._filler is None:
            self._filler = self._torch.empty(
                FLUSH_BYTES, dtype=self._torch.uint8, device=self.device
            )
        self._filler.zero_()

    def time(self, before: Action, call: Action, calls: int) -> tuple[float, bool]:
        cuda = self._torch.cuda
        spans = [
            (cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)) for _ in range(calls)
        ]
        for start, end in spans:
            before()
            cuda._sleep(self.DELAY_CYCLES)
            start.record()
            call()
            end.record()
        self.wait()
        return 1e-3 * sum(start.elapsed_time(end) for start, end in spans) / calls, False

    def close(self) -> None:
        super().close()
        self._torch.cuda.empty_cache()
