"""Comparing a plan with eager on the example inputs."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch.utils import _pytree as pytree

from tuneyard.errors import NumericsError
from tuneyard.models._capture import in_eval_mode, without_fast_path
from tuneyard.models._dry_run import copies_of, restoring_generators
from tuneyard.models._operators import Json
from tuneyard.models._owner import Model, owner_of, tensor_at
from tuneyard.models._paging import paging_out
from tuneyard.models._plan import Plan
from tuneyard.models._state import restoring_state
from tuneyard.models._trees import Call, Nesting, describe_tensor

Exactly = Callable[..., list[torch.Tensor]]
"""From the inputs to the outputs and then the new values of what is written, in float64."""

TIMES_EAGERS_ERROR = 4


def validate(plan: Plan, model: Model, call: Call, exactly: Exactly | None = None) -> None:
    """Leaves the inputs, the weights and the random generators as they were."""
    _, examples = call.flatten()
    graph = plan.graph

    def outcome(outputs: list[torch.Tensor], inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        written = [inputs[i] for i in plan.written_inputs]
        for i in plan.written_weights:
            # Eager may have assigned another tensor to the buffer.
            now = tensor_at(owner_of(model), graph["values"][graph["weights"][i]]["name"])
            written.append(plan.weights.tensors[i] if now is None else now)
        return [each.clone() for each in [*outputs, *written]]

    with in_eval_mode(model), torch.no_grad():
        # They may have changed during the search.
        plan.take_weights()
        with _leaving_no_trace(plan, model), without_fast_path(), paging_out():
            inputs = copies_of(examples)
            args, kwargs = call.with_tensors(inputs)
            expected = outcome(Nesting.split(model(*args, **kwargs))[1], inputs)
        with _leaving_no_trace(plan, model):
            inputs = copies_of(examples)
            actual = outcome(plan.outputs_of(inputs, plan.run(inputs)), inputs)
            plan.own_runs += 1
    if len(actual) != len(expected):
        raise NumericsError(f"{graph['name']} does not return as many tensors on every call")
    random = _random_roots(graph)
    residuals = range(len(graph["outputs"]) - graph.get("residuals", 0), len(graph["outputs"]))

    @functools.cache
    def exact() -> list[torch.Tensor]:
        with torch.no_grad(), restoring_generators():
            return exactly(*examples) if exactly else []

    compared = zip(_compared(plan), actual, expected, strict=True)
    for i, ((what, value), ours, theirs) in enumerate(compared):
        atol, rtol = plan.core.tolerances(value, _largest_magnitude(theirs))
        problem = _difference_in_form(ours, theirs)
        if not problem and _root_of(graph, value) not in random:
            problem = _difference(ours, theirs, atol, rtol)
            # Some gradients cancel to 0, as a key's bias has, and eager's are all rounding too.
            if problem and exact() and ours.is_floating_point():
                noise = _largest_magnitude(theirs - exact()[i])
                problem = _difference(ours, exact()[i], atol + TIMES_EAGERS_ERROR * noise, rtol)
            elif problem and i in residuals and _are_rounded_apart(ours, theirs, rtol):
                problem = ""
        if problem:
            with _leaving_no_trace(plan, model):
                region = plan.core.first_difference(copies_of(examples), atol, rtol)
            cause = region or "no region differs from LibTorch by as much"
            raise NumericsError(f"{what} of {graph['name']} differs from eager: {problem}; {cause}")


def _are_rounded_apart(ours: torch.Tensor, theirs: torch.Tensor, rtol: float) -> bool:
    """A ReLU's mask or a pool's index tips where floats are within `rtol` of a tie, and about that
    share of them is."""
    tipped = int((ours != theirs).sum())
    return not ours.is_floating_point() and tipped <= math.ceil(rtol * ours.numel())


def _compared(plan: Plan) -> list[tuple[str, int]]:
    graph = plan.graph
    sources = {write["to"]: write["from"] for write in graph["writes"]}
    written = [graph["inputs"][i] for i in plan.written_inputs]
    written += [graph["weights"][i] for i in plan.written_weights]
    return [(f"output {i + 1}", value) for i, value in enumerate(graph["outputs"])] + [
        (f"the new value of {graph['values'][to]['name']}", sources[to]) for to in written
    ]


@contextlib.contextmanager
def _leaving_no_trace(plan: Plan, model: Model) -> Iterator[None]:
    written = [plan.weights.held[i] for i in plan.written_weights]
    before = [each.clone() for each in written]
    try:
        with restoring_generators(), restoring_state(model):
            yield
    finally:
        for weight, value in zip(written, before, strict=True):
            with torch.inference_mode(weight.is_inference()):
                weight.copy_(value)


def _root_of(graph: Json, value: int) -> int:
    record = graph["values"][value]
    return int(record["base"]) if record["kind"] == "view" else value


def _random_roots(graph: Json) -> set[int]:
    """A plan may draw its numbers on another device than eager does."""
    random: set[int] = set()
    for node in graph["nodes"]:
        leaves = pytree.tree_leaves(list(node["arguments"].values()), lambda x: type(x) is dict)
        read = [each["value"] for each in leaves if type(each) is dict and "value" in each]
        if node.get("random") or any(_root_of(graph, value) in random for value in read):
            random.update(node["outputs"])
    return random


def _largest_magnitude(values: torch.Tensor) -> float:
    is_rounded = values.is_floating_point() or values.is_complex()
    return float(values.abs().nan_to_num(0, 0).max()) if is_rounded and values.numel() else 0.0


def _difference_in_form(ours: torch.Tensor, theirs: torch.Tensor) -> str:
    forms = [describe_tensor(each.dtype, each.shape, each.device) for each in (ours, theirs)]
    return "" if forms[0] == forms[1] else f"it is {forms[0]}, not {forms[1]}"


def _difference(ours: torch.Tensor, theirs: torch.Tensor, atol: float, rtol: float) -> str:
    wide = torch.complex128 if ours.is_complex() else torch.float64
    if ours.is_floating_point() or ours.is_complex():
        is_close = torch.isclose(ours.to(wide), theirs.to(wide), rtol, atol, equal_nan=True)
    else:
        is_close = ours == theirs
    if is_close.all():
        return ""
    ours, theirs = ours[~is_close].to(wide), theirs[~is_close].to(wide)
    errors = (ours - theirs).abs()
    return (
        f"{len(errors)} of {is_close.numel()} elements are off, by up to {errors.max():g} "
        f"(atol is {atol:g}) and relatively {(errors / theirs.abs()).max():g} (rtol is {rtol:g})"
    )
