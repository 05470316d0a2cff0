"""The steps of tunable/builder.h's `Runner`, each of which takes the worker's request."""

import gc
import importlib
import os
from typing import Any

from tuneyard_host.comparison import Tolerance
from tuneyard_host.fixture import Fixture
from tuneyard_host.precision import adopt_precision, may_use_tf32
from tuneyard_host.subject import Base
from tuneyard_host.timers import CpuTimer, GpuTimer
from tuneyard_host.unpacking import unpack
from tuneyard_host.workload import Failure, Json, Workload

RUNNERS = ("function", "triton", "helion", "inductor")
CHANGES_NOTHING = "this call changes nothing, so it cannot tell right from wrong"
"""python/tuneyard/functions/_tuning.py looks for these words."""


class Runner:
    def __init__(self, workload: Workload, request: Json) -> None:
        name = workload.description["runner"]
        if name not in RUNNERS:
            raise Failure("unfit", f"is of a release that cannot run '{name}' workloads")
        self._environment = dict(os.environ)
        self._timer = _timer_for(request)
        kind = importlib.import_module(f"tuneyard_host.{name}_subject").Subject
        self._fixture = Fixture(workload, request["seed"], self._timer.device, kind.is_kernel)
        code, call = unpack(workload.code), unpack(workload.call, self._fixture.arrays)
        if "torch" in workload.worker["needs"]:
            adopt_precision(workload)
        self._subject: Base = kind(workload, code, call | {"arrays": self._fixture.arrays})
        types = self._fixture.types | self._subject.inner_types
        if self._subject.is_on_gpu and may_use_tf32(workload):
            types.add("float16")  # TF32 has as many digits.
        self._tolerance = Tolerance(
            workload.worker["tolerances"], types, code["rtol"], code["atol"]
        )
        self._returned: Any = None
        if workload.description.get("reference"):
            for inputs in ("whole", "real"):
                self._fixture.trust(inputs, self._reset, self._call_reference)

    def close(self) -> None:
        """Before the next workload."""
        os.environ.clear()
        os.environ.update(self._environment)
        del self._fixture, self._subject, self._returned
        gc.collect()
        self._timer.close()

    def _call_reference(self) -> Any:
        self._subject.before()
        try:
            return self._subject.outcome(self._subject.reference())
        except Exception as error:
            cause = "the reference has failed on made-up inputs ('record' sends real ones)"
            raise Failure("bad_workload", f"{cause}: {error!r}") from None

    def _call(self) -> Any:
        self._returned = self._subject.call()
        return self._returned

    def _reset(self, inputs: str) -> None:
        self._subject.after()
        self._fixture.reset(inputs)

    def _call_whole(self) -> Any:
        self._subject.before()
        return self._subject.outcome(self._call())

    def _call_again(self) -> None:
        self._subject.after()
        self._subject.before()
        self._call()

    def load(self, request: Json) -> None:
        self._reset("real")
        try:
            self._subject.load(request["options"], request["files"])
        finally:
            # A fault of the device shows here, and takes the place of the error that it caused.
            self._timer.wait()

    def poison(self, request: Json) -> None:
        self._reset(request["inputs"])

    def run(self, request: Json) -> Json:
        return {"samples": [self._timer.time(self._subject.before, self._call, 1)[0]]}

    def verify(self, request: Json) -> None:
        if fault := self._fixture.find_fault(
            self._subject.outcome(self._returned), self._tolerance
        ):
            raise Failure("wrong_result", fault)

    def is_intact(self) -> bool:
        """Whether no call has written to what others are checked against."""
        return self._fixture.is_intact()

    def trust(self, request: Json) -> None:
        self._fixture.trust(request["inputs"], self._reset, self._call_whole)
        self._reset(request["inputs"])
        if fault := self._fixture.find_fault(self._call_whole(), self._tolerance):
            raise Failure(
                "bad_workload",
                f"it disagrees with its own last call: {fault}; name any argument whose values do "
                "not matter in 'unchecked'",
            )

    def sample(self, request: Json) -> Json:
        if self._fixture.is_idle():
            raise Failure("bad_workload", CHANGES_NOTHING)
        subject = self._subject
        is_cold = request["timing"] == "cold" or (subject.is_kernel and subject.is_on_gpu)

        def before() -> None:
            self._returned = None
            subject.after()
            self._fixture.restore()
            subject.before()
            if is_cold:
                self._timer.flush()

        self._reset("real")
        if subject.benchmark is None:
            samples, is_rough = self._timer.sample(
                before, self._call, request["count"], request["seconds"]
            )
            return {"samples": samples, "rough": is_rough}
        samples = subject.benchmark(self._call_again)
        # The outputs are checked next.
        self._timer.time(before, self._call, 1)
        return {"samples": samples}


def _timer_for(request: Json) -> CpuTimer:
    if request["backend"] == "cpu":
        return CpuTimer()
    if not importlib.import_module("torch").cuda.is_available():
        raise Failure("unfit", "has a PyTorch that cannot use its GPU")
    return GpuTimer(request["ordinal"])
