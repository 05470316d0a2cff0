"""TorchDynamo's guards on all that a call of a model reads: attributes, globals, hooks and code.

`torch.compile` hands out no guards, so this goes by `fullgraph_capture`, on which PyTorch's own
export and ahead-of-time compiling are built. It traces the call and does not make it."""

import ast
import contextlib
import re
import types
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from tuneyard.models._owner import Model
from tuneyard.models._state import is_of_a_package
from tuneyard.models._trees import Call
from tuneyard.models._unchanged import Unchanged

DYNAMO_CONFIG = {
    "allow_rnn": True,
    "assume_static_by_default": True,
    "automatic_dynamic_shapes": False,
    "side_effect_replay_policy": "warn",
    "skip_nnmodule_hook_guards": False,
    "specialize_float": True,
    "specialize_int": True,
}
"""A plan has every number built in, and runs no hook."""

ON_MODES = {"DEFAULT_DEVICE", "TORCH_FUNCTION_STATE"}
"""The guards on PyTorch's state that matter. A plan serves every gradient mode, and autocast and
the default type pick a variant."""

READS_OF_DATA = {"item", "tolist", "numpy"}
"""torch.export may build in what they give for a tensor outside the module. No guard is on that."""


class Untraceable(Exception):
    """TorchDynamo's guards would not cover all that the call reads."""


class Guards:
    """Those on tensors are left out, since they fail in inference mode and yet pass for another
    tensor of the same form. `tensors` gives what stands in those places now."""

    def __init__(self, model: Model, call: Call) -> None:
        self.has_effects = False
        """Whether the call assigns to anything that was there before, such as an attribute."""
        self._sources: list[str] = []
        self._paths: list[tuple[str, str]] = []
        self._hooks = _global_hooks()
        _, inputs = call.flatten()
        args, kwargs = call.with_tensors([torch.empty(0, device="meta") for _ in inputs])
        self._scope = {"model": model, "args": args, "kwargs": kwargs}
        try:
            manager, read = self._trace(model, call)
            self._manager = manager
            self._names = {**manager.closure_vars, **manager.global_scope, "L": self._scope}
            self.tensors = eval(f"lambda: [{', '.join(self._sources)}]", self._names)
            holds = self.hold() and all(isinstance(x, torch.Tensor) for x in self.tensors())
        except Exception as error:
            raise Untraceable(str(error).strip().partition("\n")[0]) from error
        if not holds:
            raise Untraceable("the guards do not hold for the call that they were made for")
        if not {*map(id, read)} <= {*map(id, self.tensors())}:
            raise Untraceable("it reads a value that has no guard, such as a random number")

    def hold(self) -> bool:
        return bool(self._manager.check(self._scope)) and _global_hooks() == self._hooks

    def proof(self) -> Unchanged | None:
        """While it holds and there is no mode, `hold` and `tensors` give what they do now."""
        # A path may be of a kind that only TorchDynamo can evaluate.
        with contextlib.suppress(Exception):
            return Unchanged(self._paths, self._names)
        return None

    def failure(self) -> str:
        """As "0.negative_slope == 0.01 no longer holds"."""
        parts = self._manager.check_verbose(self._scope).verbose_code_parts or ["global hooks"]
        check = parts[0].partition("  #")[0].strip()
        check = re.sub(r"\._(?:modules|parameters|buffers)\['(\w+)'\]", r".\1", check)
        check = re.sub(r"L\['model'\]|G\['__import_(\w+)'\]", lambda at: at[1] or "model", check)
        return f"`{check.replace('_dot_', '.')}` no longer holds"

    def _trace(self, model: Model, call: Call) -> tuple[Any, list[object]]:
        """Gives the guards, and what the graph takes beside the inputs of the call."""
        from torch._dynamo.convert_frame import fullgraph_capture
        from torch._dynamo.hooks import Hooks

        # TorchDynamo adds to the globals of what it traces, and remembers sizes by its code.
        function = types.FunctionType(_call.__code__.replace(), dict(globals()))
        _, inputs = call.flatten()
        fresh = [each.new_empty_strided(each.shape, each.stride()) for each in inputs]
        args, kwargs = call.with_tensors(fresh)
        with _tracing() as warned:
            traced = fullgraph_capture(function, (model, args, kwargs))
            hooks = Hooks(guard_filter_fn=lambda entries: list(map(self._keeps, entries)))
            guards = traced.graph_capture_output.build_guards(function.__code__, hooks)
        self.has_effects = not all(map(_is_in_a_package, _changed_by(warned)))
        if (graph := traced.backend_input) is None:
            return guards.guard_manager, []
        if any(node.target in READS_OF_DATA for node in graph.graph_module.graph.nodes):
            raise Untraceable("it reads a tensor's data")
        given = set(map(id, fresh))
        return guards.guard_manager, [x for x in graph.example_inputs if id(x) not in given]

    def _keeps(self, entry: Any) -> bool:
        source = entry.orig_guard.name
        if not source:
            return entry.guard_type in ON_MODES
        if is_of_the_call(source) or "_is_fastpath_enabled" in source:
            return False
        if "___from_numpy" in source:
            raise Untraceable("it reads a NumPy array, on whose elements there is no guard")
        self._paths += paths_of(entry)
        if entry.guard_type == "TENSOR_MATCH":
            self._sources.append(source)
            return False
        return True


def is_of_the_call(path: str) -> bool:
    return "L['args']" in path or "L['kwargs']" in path


def paths_of(entry: Any) -> list[tuple[str, str]]:
    """The objects that a guard reads, as `Unchanged` takes them."""
    kind, source = entry.guard_type, entry.orig_guard.name
    details = getattr(entry.orig_guard.create_fn, "keywords", {})
    if kind == "HASATTR":
        # PyTorch 2.11 has the attribute in the path.
        owner, name = (source, details["attr"]) if details else source.rsplit(".", 1)
        source = f"hasattr({owner}, {name!r})"
    others = [details["source_b"].name] if kind == "DUPLICATE_INPUT" else []
    return [(kind, each) for each in (source, *others)]


def _call(model: Model, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    return model(*args, **kwargs)


def _global_hooks() -> list[int]:
    """TorchDynamo guards only the types of these."""
    hooks = torch.nn.modules.module
    return [
        *(*hooks._global_forward_pre_hooks, *hooks._global_forward_hooks),
        *(*hooks._global_backward_pre_hooks, *hooks._global_backward_hooks),
    ]


def _changed_by(warned: Sequence[warnings.WarningMessage]) -> Iterator[str]:
    """The paths of the objects with which TorchDynamo's warning of side effects ends."""
    for text in (str(each.message) for each in warned):
        if "side effects happened" in text:
            yield from ast.literal_eval(text[text.index("[") :])


def _is_in_a_package(path: str) -> bool:
    """Libraries such as transformers set globals of their own for the length of a call."""
    module = re.match(r"G\['__import_(\w+?)(?:_dot_|')", path)
    return module is not None and is_of_a_package(module[1])


@contextlib.contextmanager
def _tracing() -> Iterator[list[warnings.WarningMessage]]:
    from torch._dynamo.utils import dynamo_timed, get_metrics_context
    from torch._inductor import config as inductor_config

    with (
        torch._dynamo.config.patch(DYNAMO_CONFIG),
        # It would have the weights taken for constants, which get no guards of their own.
        inductor_config.patch(freezing=False),
        get_metrics_context(),
        dynamo_timed("fullgraph_capture"),
        torch.inference_mode(False),
        torch.no_grad(),
        # They are advice on torch.compile, which the user has not called.
        warnings.catch_warnings(action="always", record=True) as warned,
    ):
        yield warned
