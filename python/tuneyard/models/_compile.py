"""Compiling a model for given signatures, and loading one."""

import copy
import json
import os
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
from tuneyard.models._module import CompiledModel, Signature, signature_of
from tuneyard.models._module_graph import GraphInput, ModuleGraph, ModuleNode, NodeOutput
from tuneyard.models._operators import Json
from tuneyard.models._owner import Model
from tuneyard.models._trees import Call, Nesting
from tuneyard.models._unplanned import UnplannedModel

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
) -> CompiledModel:
    """Plans `model` for arguments with the types, shapes and devices of the examples, and for those
    of each of `extra_inputs`, which take the same `example_kwargs`. The result shares the model's
    weights."""
    config = CompileConfig._of(config)
    plans: dict[Signature, GuardedPlan] = {}
    for call in [call_of(each, example_kwargs) for each in (example_inputs, *extra_inputs)]:
        if (signature := signature_of(*call.flatten())) not in plans:
            try:
                plans[signature] = GuardedPlan(model, call, config, "tune", len(plans))
            except HiddenWeights as reason:
                return UnplannedModel(model, str(reason))
    kept = copy.copy(config)
    return CompiledModel(model, plans, lambda call: GuardedPlan(model, call, kept, "default"))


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
    settings = CompileConfig._of(config)._settings("default")
    with Progress() as show:
        cores, text = _core.load_models(os.fspath(folder), refresh_artifacts, settings, show)
    graphs = [json.loads(core.graph()) for core in cores]
    holder = LoadedWeights()
    plans: dict[Signature, LoadedPlan] = {}
    for core, graph, (outline, nesting) in zip(cores, graphs, _notes(text, graphs), strict=True):
        forms = tuple(_form_of(graph["values"][value]) for value in graph["inputs"])
        plans[outline, forms] = LoadedPlan(core, graph, nesting, holder)
    return CompiledModel(holder.eval(), plans)


def _notes(text: str, graphs: list[Json]) -> list[tuple[str, Nesting]]:
    """Each signature's outline and results. What C++ has saved takes and gives plain tensors."""
    if text.startswith('{"signatures"'):
        saved = json.loads(text)["signatures"]
        return [(each["arguments"], Nesting.from_json(each["results"])) for each in saved]
    results = [tuple(torch.empty(0) for _ in graph["outputs"]) for graph in graphs]
    return [("", Nesting.split(each[0] if len(each) == 1 else each)[0]) for each in results]


def _form_of(value: Json) -> tuple[torch.dtype, tuple[int, ...], torch.device]:
    device = torch.device(value.get("device", "cpu").replace("hip", "cuda"))
    return getattr(torch, value["type"]), tuple(value["shape"]), device
