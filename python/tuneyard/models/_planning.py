"""From a capture to a plan. Every front end comes through here."""

import json

from tuneyard import _core
from tuneyard._progress import Progress
from tuneyard.models._capture import Capture
from tuneyard.models._config import CompileConfig, OnCacheMiss
from tuneyard.models._owner import Model, owner_of, tensor_at
from tuneyard.models._paging import under_ram_budget
from tuneyard.models._plan import Plan
from tuneyard.models._trees import Call
from tuneyard.models._validation import Exactly, validate
from tuneyard.models._varying import Unranged
from tuneyard.models._weights import Weights


def make_plan(
    model: Model,
    call: Call,
    captured: Capture,
    weights: Weights,
    config: CompileConfig,
    usually_on_miss: OnCacheMiss,
    number: int = 0,
    exactly: Exactly | None = None,
) -> Plan:
    """`number` counts the signatures that may be saved together."""
    planning, settings = config._to_json(), config._settings(usually_on_miss)
    owner = owner_of(model)
    for value, weight in zip(captured.graph["weights"], captured.weights, strict=True):
        # Constants are numbered by each capture, but in an artifact one name is one tensor.
        if number and tensor_at(owner, weight.name) is None:
            captured.graph["values"][value]["name"] += f"_of_signature_{number}"
    with Progress() as show:
        graph = json.dumps(captured.graph)
        core = _core.compile_model(graph, weights.held, planning, settings, show)
    plan = Plan(core, weights, captured.nesting)
    plan.programs = captured.programs
    plan.minds_strides = captured.minds_strides
    _, inputs = call.flatten()
    plan.circumstances = plan.circumstances_of(inputs)
    is_here = plan.varies and plan.report()["is_local"]
    if is_here and (complaint := core.complaint_about(plan.plain(inputs), False)):
        raise Unranged(complaint)
    if config.validate_numerics and plan.report()["is_local"]:
        with under_ram_budget(config.ram_budget_bytes):
            validate(plan, model, call, exactly)
    return plan
