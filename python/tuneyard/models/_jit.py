"""Compiling at the first call, and again for each new signature."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from tuneyard.errors import Error, InputError
from tuneyard.models._capture import name_of
from tuneyard.models._config import CompileConfig
from tuneyard.models._eager import Gate, is_traced
from tuneyard.models._module import Planned, StandIn
from tuneyard.models._operators import Json
from tuneyard.models._owner import Model
from tuneyard.models._plan import Plan
from tuneyard.models._planning import make_plan
from tuneyard.models._traces import Trace, traces_of
from tuneyard.models._trees import Call
from tuneyard.models._variants import Variants, key_of
from tuneyard.models._weights import Outdated


class Jitted(StandIn, Planned):
    def __init__(self, original: Model, config: CompileConfig) -> None:
        self._config = config
        self._variants: Variants[Plan] = Variants()
        self._gate = Gate(original, name_of(original))
        super().__init__(original)
        if not isinstance(original, torch.nn.Module):
            functools.update_wrapper(self, original, updated=())

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if is_traced():
            return self._original(*args, **kwargs)
        call = Call(args, kwargs)
        outline, inputs = call.flatten()
        if reason := self._gate.why_eager(inputs):
            self._gate.warn(reason)
            return self._original(*args, **kwargs)
        plan = self._variants.get((outline, key_of(inputs)), lambda: self._compile(call))
        try:
            return plan(inputs)
        except Outdated:
            self._variants.clear()
            self._gate.watch(self._original)
        return self.forward(*args, **kwargs)

    def reports(self) -> list[Json]:
        """One for each variant that it keeps."""
        return [plan.report() for plan in self._variants.all()]

    def refresh_weights(self) -> None:
        """For writes that PyTorch does not count, such as to a part of a parameter's `.data`."""
        for plan in self._variants.all():
            plan.take_weights(even_if_unchanged=True)

    def _compile(self, call: Call) -> Plan:
        is_first = self._variants.made == 0
        return make_plan(self._original, call, self._config, "tune" if is_first else "default")

    def _latest_plan(self) -> Plan:
        if not (plans := self._variants.all()):
            raise Error(f"{name_of(self._original)} has no plan before its first call")
        return plans[-1]


def jit(
    function_or_module: Model,
    executors: Sequence[str] | None = None,
    *,
    config: CompileConfig | None = None,
) -> Jitted:
    """`executors=["torch"]` uses only the library. A function's globals, and what it closes over,
    are read when it is compiled, but changes within their tensors and modules are seen."""
    if not callable(function_or_module):
        raise InputError(f"jit takes a module or a function, not {name_of(function_or_module)}")
    changes = {} if executors is None else {"executors": executors}
    return Jitted(function_or_module, CompileConfig._of(config, **changes))


def last_traces(function: Planned) -> list[Trace]:
    """Of the variant that has run last: captured, functional, fused and final."""
    if not isinstance(function, Planned):
        raise InputError("last_traces takes what jit or compile has returned")
    return traces_of(function._latest_plan())
