"""Compiling at the first call, and again for each new signature."""

import contextlib
import functools
from collections.abc import Hashable, Sequence
from typing import Any

import torch

from tuneyard.errors import Error, InputError
from tuneyard.models._by_dynamo import ByDynamo
from tuneyard.models._caches import has_cache
from tuneyard.models._capture import name_of
from tuneyard.models._config import CompileConfig, OnCacheMiss
from tuneyard.models._dry_run import UNSTEADY, NeverPlanned
from tuneyard.models._eager import Gate, NeedsEager, is_traced
from tuneyard.models._guarded import GuardedPlan
from tuneyard.models._module import Planned, Proxy
from tuneyard.models._operators import Json
from tuneyard.models._owner import Model
from tuneyard.models._plan import Plan
from tuneyard.models._reports import latest
from tuneyard.models._traces import Trace, traces_of
from tuneyard.models._training import Trainings
from tuneyard.models._trees import Call
from tuneyard.models._variants import Variants, key_of
from tuneyard.models._varying import Varying
from tuneyard.models._weights import Outdated


class Jitted(Proxy, Planned):
    def __init__(self, original: Model, config: CompileConfig) -> None:
        self._config = config
        self._variants: Variants[GuardedPlan] = Variants()
        self._shapes: dict[Hashable, dict[tuple[int, int], list[int]]] = {}
        """For each kind of call, the extents of each axis in those that were compiled for."""
        self._why_eager: dict[Hashable, str] = {}
        self._make_trainings = functools.partial(Trainings, name_of(original), config, set())
        self._in_training = ByDynamo(original, config, is_dynamic=False)
        # In a list, since setting a module's attribute is slow.
        self._was_trained = [False]
        self._gate = Gate(name_of(original))
        self._gate.watch(original)
        super().__init__(original, config)
        if not isinstance(original, torch.nn.Module):
            functools.update_wrapper(self, original, updated=())

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if is_traced():
            return self._original(*args, **kwargs)
        call = Call(args, kwargs)
        self._was_trained[0] = self._gate.trained_path() is not None
        if has_cache(call):
            return self._by_dynamo.forward(*args, **kwargs)
        if self._was_trained[0]:
            return self._in_training.forward(*args, **kwargs)
        try:
            return self._run(call)
        except NeedsEager as reason:
            self._gate.warn(reason)
        return self._original(*args, **kwargs)

    def reports(self) -> list[Json]:
        """One for each variant that it keeps, and then for each pass that it has planned."""
        variants = self._variants.all()
        passes = [plan for x in variants if x.trainings for plan in x.trainings.plans()]
        passes += self._in_training.training_plans()
        return [*(each.report() for each in variants), *(each.report() for each in passes)]

    def refresh_weights(self) -> None:
        """With `freeze_weights`, after a write that PyTorch does not count, as through `.data`."""
        self._by_dynamo.refresh_weights()
        for each in self._variants.all():
            # Its next call compiles one that is outdated again.
            with contextlib.suppress(Outdated):
                each.take_weights(even_if_unchanged=True)

    def _run(self, call: Call) -> Any:
        outline, inputs = call.flatten()
        key = outline, key_of(inputs)
        if key in self._why_eager:
            raise NeedsEager(self._why_eager[key])
        is_new = False

        def make(varying: Varying | None) -> GuardedPlan:
            nonlocal is_new
            is_new = True
            on_miss: OnCacheMiss = "hot" if self._variants.made else "tune"
            return GuardedPlan(
                self._original,
                call,
                self._config,
                on_miss,
                varying=varying,
                make_trainings=self._make_trainings,
            )

        variant = None
        try:
            variant = self._variants.get(outline, inputs, make, lambda: self._note(outline, inputs))
            return variant(call, inputs)
        except NeverPlanned as reason:
            self._why_eager[key] = str(reason)
            raise
        except Outdated:
            # A plan that is outdated as soon as it is made would be made again for ever.
            if is_new:
                self._why_eager[key] = UNSTEADY
            if variant is not None:
                self._variants.drop(variant)
        self._gate.watch(self._original)
        self._gate.refuse_training()
        return self._run(call)

    def _note(self, outline: str, inputs: Sequence[torch.Tensor]) -> Varying:
        """The extents that have differed. Those that have always agreed are taken for one."""
        kind = outline, *((each.dtype, each.ndim, each.device) for each in inputs)
        seen = self._shapes.setdefault(kind, {})
        for at, tensor in enumerate(inputs):
            for axis, extent in enumerate(tensor.shape):
                seen.setdefault((at, axis), []).append(extent)
        return Varying.of_classes((tuple(x), place) for place, x in seen.items() if len({*x}) > 1)

    def _latest_plan(self) -> Plan:
        if self._was_trained[0] and (passes := self._in_training.training_plans()):
            return next((each for each in passes if each is latest.plan), passes[0])
        if not (plans := self._variants.all()):
            raise Error(f"{name_of(self._original)} has no plan before its first call")
        return plans[-1].plan


def jit(
    function_or_module: Model,
    executors: Sequence[str] | None = None,
    *,
    config: CompileConfig | None = None,
) -> Jitted:
    """`executors=["torch"]` uses only the library. It compiles again when anything that the
    function reads has changed, other than the values of tensors."""
    if not callable(function_or_module):
        raise InputError(f"jit takes a module or a function, not {name_of(function_or_module)}")
    changes = {} if executors is None else {"executors": executors}
    return Jitted(function_or_module, CompileConfig._of(config, **changes))


def last_traces(function: Planned) -> list[Trace]:
    """Of the variant that has run last: captured, functional, fused and final."""
    if not isinstance(function, Planned):
        raise InputError("last_traces takes what jit or compile has returned")
    return traces_of(function._latest_plan())
