"""Compiling a model for given signatures, and loading one."""

import copy
import inspect
import itertools
import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from tuneyard import _core
from tuneyard._progress import Progress
from tuneyard._settings import File
from tuneyard.errors import InputError
from tuneyard.models._capture import HiddenWeights
from tuneyard.models._config import CompileConfig
from tuneyard.models._guarded import GuardedPlan
from tuneyard.models._loaded import LoadedPlan, LoadedWeights
from tuneyard.models._module import CompiledModel, Replanning, Signature, signature_of
from tuneyard.models._module_graph import GraphInput, ModuleGraph, ModuleNode, NodeOutput
from tuneyard.models._operators import Json
from tuneyard.models._owner import Model
from tuneyard.models._trees import Call, Nesting
from tuneyard.models._unplanned import UnplannedModel
from tuneyard.models._variants import MOST_VARIANTS
from tuneyard.models._varying import LEAST_VARYING, Varying, stated_by

Examples = Sequence[Any] | Mapping[str, Any] | torch.Tensor
"""Positional arguments, keywords, or the only argument."""


def call_of(examples: Examples, keywords: Mapping[str, Any] | None = None) -> Call:
    if isinstance(examples, Mapping):
        return Call((), {**examples, **(keywords or {})})
    if not isinstance(examples, torch.Tensor | tuple | list):
        raise InputError(f"example inputs must be a tuple, not {type(examples).__name__}")
    args = (examples,) if isinstance(examples, torch.Tensor) else tuple(examples)
    return Call(args, dict(keywords or {}))


def compile(
    model: Model,
    example_inputs: Examples = (),
    config: CompileConfig | None = None,
    *,
    example_kwargs: Mapping[str, Any] | None = None,
    extra_inputs: Sequence[Examples] = (),
    dynamic_shapes: Any = None,
) -> CompiledModel:
    """Plans `model` for arguments with the types, shapes and devices of the examples, and for those
    of each of `extra_inputs`, which take the same `example_kwargs`. `dynamic_shapes` is as for
    torch.export, and lets extents of `example_inputs` vary. The result shares the weights."""
    calls = [call_of(each, example_kwargs) for each in (example_inputs, *extra_inputs)]
    config = CompileConfig._of(config)
    try:
        return _compile(model, calls, config, dynamic_shapes)
    except HiddenWeights as reason:
        return UnplannedModel(model, config, str(reason))


def _compile(
    model: Model, calls: list[Call], config: CompileConfig, dynamic_shapes: Any
) -> CompiledModel:
    plans: dict[Signature, GuardedPlan] = {}
    stated: dict[Signature, Varying] = {}
    special: list[tuple[Call, Varying]] = []
    if dynamic_shapes is not None and (varying := _stated(model, calls[0], dynamic_shapes)):
        example = calls.pop(0)
        signature = signature_of(*example.flatten(), varying)
        general, *at_one = _calls_around(example, varying)
        plans[signature] = GuardedPlan(
            model, general, config, "tune", varying=varying.at(general.flatten()[1])
        )
        stated[signature] = varying
        special = [(each, varying) for each in at_one]
    for call in calls:
        if (signature := signature_of(*call.flatten())) not in plans:
            plans[signature] = GuardedPlan(model, call, config, "tune", len(plans))
    kept, numbers = copy.copy(config), itertools.count(len(plans))

    def replan(call: Call, varying: Varying | None) -> GuardedPlan:
        return GuardedPlan(model, call, kept, "hot", next(numbers), varying)

    return CompiledModel(model, plans, kept, Replanning(replan, stated, special))


def _stated(model: Model, call: Call, dynamic_shapes: Any) -> Varying:
    forward = model.forward if isinstance(model, torch.nn.Module) else model
    parameters = inspect.signature(forward).parameters.values() if callable(forward) else ()
    names = [x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
    varying = stated_by(dynamic_shapes, names, call.args, call.kwargs)
    if complaint := varying.complaint_about(call.flatten()[1]):
        raise InputError(f"in the examples, {complaint}")
    return varying


def _calls_around(example: Call, varying: Varying) -> list[Call]:
    """First the example, with each size that can be at least 2. Then the same with each choice of
    sizes at 1, for which a model may do other things."""
    _, tensors = example.flatten()
    choices = []
    for size in varying.sizes:
        at, axis = size.places[0]
        usual = min(max(tensors[at].shape[axis], LEAST_VARYING), size.most or sys.maxsize)
        choices.append([usual, 1] if size.least <= 1 < usual else [usual])
    calls = []
    for extents in itertools.islice(itertools.product(*choices), MOST_VARIANTS):
        resized = list(tensors)
        for size, extent in zip(varying.sizes, extents, strict=True):
            for at, axis in size.places:
                resized[at] = _with_extent(resized[at], axis, extent)
        calls.append(example.with_tensors(resized))
    return calls


def _with_extent(tensor: torch.Tensor, axis: int, extent: int) -> torch.Tensor:
    if tensor.shape[axis] == extent:
        return tensor
    if tensor.shape[axis] == 0:
        raise InputError("an example cannot be empty along an axis that varies")
    return tensor.detach().index_select(
        axis, torch.zeros(extent, dtype=torch.long, device=tensor.device)
    )


def compile_modules(
    modules: Sequence[torch.nn.Module],
    example_inputs: Examples,
    names: Sequence[str] | None = None,
    config: CompileConfig | None = None,
) -> CompiledModel:
    """A chain as one graph. The first module takes the inputs, and each other the result of the one
    before it."""
    names = [str(i) for i in range(len(modules))] if names is None else names
    if len(names) != len(modules):
        raise InputError(f"there are {len(modules)} modules, but {len(names)} names")
    first = [GraphInput(i) for i in range(len(call_of(example_inputs).args))]
    sources: list[Sequence[object]] = [first, *([NodeOutput(name)] for name in names)]
    return compile(
        ModuleGraph(list(map(ModuleNode, names, modules, sources))), example_inputs, config
    )


def load_compiled(
    folder: File, refresh_artifacts: bool = False, config: CompileConfig | None = None
) -> CompiledModel:
    """On hardware that the artifact has no plan for it is planned anew, which `refresh_artifacts`
    writes back. Of `config`, only the level, cache, coordinator and `on_cache_miss` count."""
    settings = CompileConfig._of(config)._settings("hot")
    with Progress() as show:
        cores, text = _core.load_models(os.fspath(folder), refresh_artifacts, settings, show)
    graphs = [json.loads(core.graph()) for core in cores]
    holder = LoadedWeights()
    plans: dict[Signature, LoadedPlan] = {}
    for core, graph, (outline, nesting) in zip(cores, graphs, _notes(text, graphs), strict=True):
        forms = tuple(_form_of(graph, graph["values"][value]) for value in graph["inputs"])
        plans[outline, forms] = LoadedPlan(core, graph, nesting, holder)
    return CompiledModel(holder.eval(), plans, CompileConfig._of(config))


def _notes(text: str, graphs: list[Json]) -> list[tuple[str, Nesting]]:
    """Each signature's outline and results. What C++ has saved takes and gives plain tensors."""
    if text.startswith('{"signatures"'):
        saved = json.loads(text)["signatures"]
        return [(each["arguments"], Nesting.from_json(each["results"])) for each in saved]
    results = [tuple(torch.empty(0) for _ in graph["outputs"]) for graph in graphs]
    return [("", Nesting.split(each[0] if len(each) == 1 else each)[0]) for each in results]


def _form_of(graph: Json, value: Json) -> tuple[torch.dtype, tuple[int | str, ...], torch.device]:
    def named(formula: str) -> str:
        return re.sub(r"\bs(\d+)", lambda size: graph["sizes"][int(size[1])]["name"], formula)

    shape = tuple(named(each) if isinstance(each, str) else each for each in value["shape"])
    device = torch.device(value.get("device", "cpu").replace("hip", "cuda"))
    return getattr(torch, value["type"]), shape, device
