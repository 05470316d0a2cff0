import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tuneyard import _core
from tuneyard.errors import InputError
from tuneyard.models._capture import capture, in_eval_mode
from tuneyard.models._compile import Examples, call_of
from tuneyard.models._config import CompileConfig
from tuneyard.models._dry_run import warmed_up
from tuneyard.models._owner import Model
from tuneyard.models._paging import under_ram_budget


@dataclass(frozen=True)
class Answer:
    """A winner, or in `miss` why there is none."""

    found: bool
    confirmed: bool
    stale: bool
    seconds: float
    hardware: str
    miss: str
    plan: Any = None
    """A model's."""
    options: _core.MappingOptions | None = None
    """A kernel's."""
    provisional: bool = False
    """Instead of `confirmed`: it is right, but was timed on a busy device."""


def query(
    model_or_source: Model | str,
    inputs: Examples = (),
    config: CompileConfig | None = None,
    *,
    example_kwargs: Mapping[str, Any] | None = None,
    entry_point: str | None = None,
) -> Answer:
    """Looks in the caches, and never measures. A source with several defs needs `entry_point`."""
    config = CompileConfig._of(config)
    call, settings = call_of(inputs, example_kwargs), config._settings("default")
    if isinstance(model_or_source, str):
        if config.target:
            raise InputError(
                "a kernel is looked up for its inputs' device; for another, use tc.emit or "
                "'tuneyard query --device'"
            )
        name = entry_point or _only_def(model_or_source)
        it = _core.query(model_or_source, name, call.args, settings)
        options = it.options if it.found else None
        return Answer(
            it.found,
            it.confirmed,
            it.stale,
            it.seconds,
            it.hardware,
            it.miss,
            options=options,
            provisional=it.provisional,
        )
    budget = under_ram_budget(config.ram_budget_bytes)
    with budget, in_eval_mode(model_or_source), warmed_up(model_or_source, call):
        captured = capture(model_or_source, call)
    weights = [each.tensor.detach().resolve_conj().resolve_neg() for each in captured.weights]
    graph = json.dumps(captured.graph)
    return Answer(**json.loads(_core.query_model(graph, weights, config._to_json(), settings)))


def _only_def(source: str) -> str:
    names = list(_core.parse_defs(source))
    if len(names) != 1:
        raise InputError(f"give entry_point, as one of: {', '.join(names)}")
    return names[0]
