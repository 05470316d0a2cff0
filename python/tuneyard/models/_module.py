"""What the front ends return."""

import functools
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import torch

from tuneyard import _core
from tuneyard._settings import File
from tuneyard.errors import Error, InputError
from tuneyard.models._by_dynamo import ByDynamo
from tuneyard.models._caches import has_cache
from tuneyard.models._config import CompileConfig
from tuneyard.models._eager import Gate, NeedsEager, is_traced
from tuneyard.models._operators import Json
from tuneyard.models._owner import Model
from tuneyard.models._plan import Plan
from tuneyard.models._trees import Call, describe_call, describe_tensor
from tuneyard.models._variants import Variants
from tuneyard.models._varying import Varying

Signature = tuple[str, tuple[tuple[torch.dtype, tuple[int | str, ...], torch.device], ...]]
"""A call's outline, and the type, shape and device of each tensor. A name stands for a size."""


def signature_of(
    outline: str, tensors: Sequence[torch.Tensor], varying: Varying | None = None
) -> Signature:
    if varying:
        pairs = zip(tensors, varying.shapes_of(tensors), strict=True)
        return outline, tuple((each.dtype, shape, each.device) for each, shape in pairs)
    return outline, tuple([(each.dtype, each.shape, each.device) for each in tensors])


def describe_signature(signature: Signature) -> str:
    return describe_call(signature[0], [describe_tensor(*form) for form in signature[1]])


class Variant(Protocol):
    """A plan, with what keeps it in step with its model."""

    plan: Plan

    def __call__(self, call: Call, inputs: Sequence[torch.Tensor]) -> Any: ...

    def fits(self, inputs: Sequence[torch.Tensor]) -> bool: ...

    def take_weights(self, even_if_unchanged: bool = False) -> None: ...

    def report(self) -> Json: ...


class Planned:
    """Tells of the plan that has run last, or else of the first."""

    def _latest_plan(self) -> Plan:
        raise NotImplementedError

    def report(self) -> Json:
        """The plan and all that is known of it, as docs/models.md describes."""
        return self._latest_plan().report()

    def explain(self) -> str:
        """The devices, regions, transfers and memory, and why other plans have lost."""
        return self._latest_plan().core.explain()

    def visualize(self, path: File, measured: bool = False) -> None:
        """Writes a timeline as a page, or for a name that ends in .json as a Chrome trace. With
        `measured` it shows the latest call if there has been one, and else the simulation."""
        plan, file = self._latest_plan(), Path(path)
        draw = plan.core.trace if file.suffix.lower() == ".json" else plan.core.timeline
        file.write_text(draw(measured and plan.report()["runs"] > 0), encoding="utf-8")


class Proxy(torch.nn.Module):
    """Has the very parameters, buffers, submodules and mode of the original."""

    _original: Model
    _by_dynamo: ByDynamo

    def __init__(self, original: Model, config: CompileConfig) -> None:
        """Subclasses set their attributes first, since a submodule may have the name of one."""
        super().__init__()
        vars(self).update(_original=original, _by_dynamo=ByDynamo(original, config))
        if hasattr(original, "generate") and hasattr(original, "generation_config"):
            vars(self)["generate"] = self._by_dynamo.generate
        if not isinstance(original, torch.nn.Module):
            self.training = False
            return
        for table in ("_parameters", "_buffers", "_non_persistent_buffers_set", "_modules"):
            vars(self)[table] = vars(original)[table]
        vars(self).update(state_dict=original.state_dict, load_state_dict=original.load_state_dict)
        # Without one of its own, `__getattr__` gives the original's.
        del vars(self)["training"]

    def __getattr__(self, name: str) -> Any:
        original = vars(self).get("_original")
        if isinstance(original, torch.nn.Module) and not name.startswith("__"):
            return getattr(original, name)
        return super().__getattr__(name)

    def __getstate__(self) -> Any:
        raise Error("a compiled model cannot be copied or pickled; use save and load_compiled")

    def train(self, mode: bool = True) -> Self:
        if isinstance(self._original, torch.nn.Module):
            self._original.train(mode)
        return self


class Replanning(NamedTuple):
    """For calls with one of a model's signatures that its plan does not serve: in other
    circumstances, or at sizes for which the model takes another branch."""

    make: Callable[[Call, Varying | None], Variant]
    varying: Mapping[Signature, Varying]
    """Of those that have names."""
    special_calls: Sequence[tuple[Call, Varying]]
    """Those that an artifact needs plans for, since nothing can capture them later."""


class CompiledModel(Proxy, Planned):
    """A model that is locked to the signatures that it was compiled for."""

    def __init__(
        self,
        original: Model,
        plans: Mapping[Signature, Variant],
        config: CompileConfig,
        replanning: Replanning | None = None,
    ) -> None:
        self._plans = plans
        self._ranged = [(outline, x) for (outline, _), x in plans.items() if x.plan.varies]
        self._replanning = replanning
        self._variants: Variants[Variant] = Variants()
        # In a list, since setting a module's attribute is slow.
        self._latest = [next(iter(plans.values())).plan]
        self._gate = Gate(self._latest[0].graph["name"])
        self._gate.watch(original)
        super().__init__(original, config)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if is_traced():
            return self._original(*args, **kwargs)
        call = Call(args, kwargs)
        if self._replanning and has_cache(call):
            return self._by_dynamo.forward(*args, **kwargs)
        outline, inputs = call.flatten()
        variant = self._plans.get(signature_of(outline, inputs))
        if variant is None:
            variant = next(
                (x for own, x in self._ranged if own == outline and x.fits(inputs)), None
            )
        if variant is None:
            self._stated_for(outline, inputs)
        try:
            self._gate.refuse_training()
            if (replanning := self._replanning) and (
                variant is None
                or variant.plan.circumstances_of(inputs) != variant.plan.circumstances
            ):
                make = functools.partial(replanning.make, call)
                stated = functools.partial(self._stated_for, outline, inputs)
                is_fixed = variant is not None and not variant.plan.varies
                variant = self._variants.get(
                    outline, inputs, make, (lambda: None) if is_fixed else stated
                )
            assert variant is not None
            self._latest[0] = variant.plan
            return variant(call, inputs)
        except NeedsEager as reason:
            self._gate.warn(reason)
        return self._original(*args, **kwargs)

    def reports(self) -> list[Json]:
        """One for each signature, and then for each variant that it keeps."""
        return [each.report() for each in self._all_variants()]

    def refresh_weights(self) -> None:
        """With `freeze_weights`, after a write that PyTorch does not count, as through `.data`."""
        self._by_dynamo.refresh_weights()
        for each in self._all_variants():
            each.take_weights(even_if_unchanged=True)

    def save(self, folder: File) -> None:
        """Writes an artifact with the present weights, for `load_compiled` or C++."""
        saved = [(outline, each) for (outline, _), each in self._plans.items()]
        saved += self._special_variants()
        variants = [each for _, each in saved]
        notes = [{"arguments": own, "results": each.plan.nesting.to_json()} for own, each in saved]
        for each in variants:
            each.take_weights()
        text = json.dumps({"signatures": notes})
        _core.save_models([each.plan.core for each in variants], text, os.fspath(folder))

    def _stated_for(self, outline: str, inputs: Sequence[torch.Tensor]) -> Varying | None:
        """The sizes of the signature that the call has. Raises InputError if it has none."""
        complaint = ""
        received = signature_of(outline, inputs)
        stated = self._replanning.varying if self._replanning else {}
        for signature, varying in stated.items():
            is_like = signature_of(outline, inputs, varying) == signature
            if is_like and not (complaint := varying.complaint_about(inputs)):
                return varying
        for variant in () if stated else (x for own, x in self._ranged if own == outline):
            if not (complaint := variant.plan.complaint_about(inputs)):
                return None
        expected = " or ".join(map(describe_signature, self._plans))
        name = self._latest[0].graph["name"]
        raise InputError(
            f"{name} is compiled for other arguments: expected {expected}, "
            f"received {describe_signature(received)}{complaint and f', where {complaint}'}"
        )

    def _special_variants(self) -> Iterator[tuple[str, Variant]]:
        if self._replanning is None:
            return
        for call, varying in self._replanning.special_calls:
            outline, inputs = call.flatten()
            if any(own == outline and x.fits(inputs) for (own, _), x in self._plans.items()):
                continue
            make = functools.partial(self._replanning.make, call)
            yield (
                outline,
                self._variants.get(outline, inputs, make, functools.partial(varying.at, inputs)),
            )

    def _latest_plan(self) -> Plan:
        return self._latest[0]

    def _all_variants(self) -> list[Variant]:
        return [*self._plans.values(), *self._variants.all()]
