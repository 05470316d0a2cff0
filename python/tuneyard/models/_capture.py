"""From a model and a call of it to a graph, by way of torch.export."""

import contextlib
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.fx.traceback
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from tuneyard.errors import InputError
from tuneyard.models._assignments import Assignments
from tuneyard.models._checks import CheckTracer, assert_on_tensors, keeping_checks
from tuneyard.models._dry_run import NeverPlanned
from tuneyard.models._graph import Weight, graph_of
from tuneyard.models._int4 import int4_decompositions
from tuneyard.models._layout import dense_strides
from tuneyard.models._operators import MODULE_PATH, Json, module_path, named_arguments
from tuneyard.models._owner import Model, owner_of
from tuneyard.models._quantised import affine_operators, paths_of_parts, why_legacy
from tuneyard.models._state import restoring_state
from tuneyard.models._statistics import make_statistics_buffers, spell_out_norms
from tuneyard.models._strides import EagerStrides, convolving_as_eager, keep_strides_in_place
from tuneyard.models._trees import Call, Nesting
from tuneyard.models._varying import Unranged, Varying

CAPTURING = threading.RLock()
"""torch.export has global state, and swaps a module's weights for fakes while it runs."""

DROPOUTS = {
    f"aten::{kind}dropout{in_place}"
    for kind in ("", "feature_", "alpha_", "feature_alpha_")
    for in_place in ("", "_")
}


class Uncapturable(InputError):
    """No graph does what the model does."""


class HiddenWeights(Uncapturable, NeverPlanned):
    """Every front end runs such a model eagerly."""


@dataclass
class Capture:
    graph: Json
    weights: list[Weight]
    nesting: Nesting
    programs: dict[str, torch.fx.Graph]
    """By stage."""
    minds_strides: bool
    """Whether any operator works in place, or the model looks at a tensor's layout."""


def capture(model: Model, call: Call, varying: Varying | None = None) -> Capture:
    """What `model` does in eval mode. Within `warmed_up`, it changes nothing. With `varying`, what
    goes wrong becomes Unranged."""
    try:
        return _capture(model, call, varying or Varying(()))
    except Uncapturable as error:
        if not varying or isinstance(error, HiddenWeights):
            raise
        raise Unranged(str(error).replace("captured:", "captured with sizes that vary:")) from error


def _capture(model: Model, call: Call, varying: Varying) -> Capture:
    _, examples = call.flatten()
    owner = owner_of(model)
    seen: list[tuple[Nesting, Assignments]] = []
    strides = EagerStrides()

    def run(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        varying.assume(tensors)
        args, kwargs = call.with_tensors(tensors)
        assignments = Assignments(owner)
        with strides.watching(tensors), CheckTracer():
            nesting, results = Nesting.split(model(*args, **kwargs))
        seen.append((nesting, assignments))
        return assignments.turn_into_writes(results)

    name = name_of(model)
    if not callable(model):
        raise InputError(f"the model must be a module or a function, not {name}")
    # torch.export leaves copies in place of a module's lists and dictionaries, and fakes in others.
    with in_eval_mode(model), restoring_state(model), capturing(name, owner):
        flat, likes = _Flat(owner, run), tuple(_like(each, bool(varying)) for each in examples)
        shapes = varying.for_export(len(likes))
        exported = strides.settle(
            lambda: torch.export.export(flat, likes, dynamic_shapes=shapes, strict=False)
        )
        if varying and strides.are_in_doubt():
            raise InputError("it looks at strides")
        functional = make_functional(exported)
        graph, weights = graph_of(
            functional, name, examples, "model.", paths_of_parts(exported), varying
        )
        strides.pin_inputs(graph, examples)
        nesting, assignments = seen[-1]
        if state := assignments.lost & {path for weight in weights for path in weight.paths}:
            raise InputError(f"it reads and assigns to {min(state)}; make that a buffer")
    programs = {"captured": exported.graph, "functional": functional.graph}
    has_writes = any(node.target._schema.is_mutable for node in _operators_of(exported))
    return Capture(graph, weights, nesting, programs, has_writes or strides.are_seen)


def name_of(model: Model) -> str:
    return str(getattr(model, "__name__", type(model).__name__))


def module_of(program: ExportedProgram) -> torch.nn.Module:
    """When it is captured, its operators keep the paths of the modules that they came from."""
    module = program.module()
    for node in module.graph.nodes:
        node.meta["custom"] = {MODULE_PATH: module_path(node, "")}

    def forward(*args: Any, **kwargs: Any) -> Any:
        leaves = pytree.tree_leaves((args, kwargs))
        with torch.fx.traceback.preserve_node_meta():
            return torch.fx.Interpreter(module).run(*leaves, enable_io_processing=False)

    vars(module)["forward"] = forward
    return module


def make_functional(program: ExportedProgram) -> ExportedProgram:
    """Operators that hand their argument back are taken out first. They would become copies, and
    a write to their result would no longer reach the argument. For the same reason, those that
    give a view without declaring it are decomposed."""
    make_statistics_buffers(program)
    for module in program.graph_module.modules():
        if not isinstance(module, torch.fx.GraphModule):
            continue
        for node in filter(_returns_its_argument, module.graph.nodes):
            for user in list(node.users):
                if user.op != "output":
                    user.replace_input_with(node, node.args[0])
            # The program's signature knows its outputs by name, so the node has to stay.
            node.target, node.args, node.kwargs = torch.ops.aten.alias.default, node.args[:1], {}
        assert_on_tensors(module.graph)
        spell_out_norms(module.graph)
        keep_strides_in_place(module.graph)
        module.recompile()
    views = [node.target for node in _operators_of(program) if _is_undeclared_view(node)]
    views += affine_operators()
    table = torch.export.default_decompositions() if views else None
    chosen = {op: table[op] for op in views if table is not None and op in table}
    functional: ExportedProgram = program.run_decompositions(chosen | int4_decompositions())
    return functional


@contextlib.contextmanager
def capturing(name: str, owner: torch.nn.Module | None = None) -> Iterator[None]:
    """Whatever goes wrong within becomes Uncapturable."""
    with CAPTURING, in_modes_of_capture(owner), warnings.catch_warnings():
        # These are about PyTorch's use of its own functions.
        warnings.filterwarnings("ignore", category=FutureWarning, module="copyreg|torch")
        # Assignments sees to those that matter.
        warnings.filterwarnings("ignore", "The tensor attribute.* assigned during export")
        # Gradients do not come from the graph.
        warnings.filterwarnings("ignore", "A model attribute .* requires gradient")
        try:
            with keeping_checks(), convolving_as_eager():
                yield
        except Exception as error:
            if owner is not None and (reason := why_legacy(owner)):
                raise HiddenWeights(reason) from error
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            if "DataDependent" in type(error).__name__:
                reason = f"what it does depends on the data ({reason})"
            raise Uncapturable(f"{name} cannot be captured: {reason}") from error


@contextlib.contextmanager
def in_modes_of_capture(owner: torch.nn.Module | None) -> Iterator[None]:
    # torch.export needs the mode in which the parameters were made.
    is_inference = owner is not None and any(each.is_inference() for each in owner.parameters())
    with torch.inference_mode(is_inference), torch.no_grad():
        yield


@contextlib.contextmanager
def in_eval_mode(model: Model) -> Iterator[None]:
    with CAPTURING:
        training = [module for module in owner_of(model).modules() if module.training]
        try:
            for module in training:
                module.training = False
            yield
        finally:
            for module in training:
                module.training = True


@contextlib.contextmanager
def without_fast_path() -> Iterator[None]:
    """Only under no_grad does nn.TransformerEncoder take it, and then it zeroes the padding."""
    was_enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_enabled)


class _Flat(torch.nn.Module):
    """Shows torch.export nothing but tensors, so that any nesting will do."""

    def __init__(self, owner: torch.nn.Module, run: Callable[..., list[torch.Tensor]]) -> None:
        super().__init__()
        self.model = owner
        self.run = run

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(self.run(tensors))


def _like(example: torch.Tensor, is_dense: bool) -> torch.Tensor:
    """It shares no memory, so a tensor that is given twice is still two inputs."""
    shape = example.shape
    strides = list(dense_strides(shape, example.stride()) if is_dense else example.stride())
    # torch.export would take any other stride of such an axis for a size of its own.
    for axis in reversed(range(len(shape))) if is_dense else ():
        if shape[axis] == 1:
            strides[axis] = strides[axis + 1] * shape[axis + 1] if axis + 1 < len(shape) else 1
    return example.new_empty_strided(shape, strides)


def _operators_of(program: ExportedProgram) -> Iterator[Any]:
    for module in program.graph_module.modules():
        if isinstance(module, torch.fx.GraphModule):
            yield from (
                n for n in module.graph.nodes if isinstance(n.target, torch._ops.OpOverload)
            )


def _is_undeclared_view(node: Any) -> bool:
    result, returns = node.meta.get("val"), node.target._schema.returns
    if not isinstance(result, torch.Tensor) or result.layout != torch.strided:
        return False
    if returns[0].alias_info is not None:
        return False
    return any(
        isinstance(source, torch.Tensor)
        and source.layout == torch.strided
        and source.untyped_storage() is result.untyped_storage()
        for source in (each.meta.get("val") for each in node.all_input_nodes)
    )


def _returns_its_argument(node: torch.fx.Node) -> bool:
    if not isinstance(node.target, torch._ops.OpOverload):
        return False
    if node.target.name() in DROPOUTS:
        arguments = dict(named_arguments(node))
        return not arguments["train"] or arguments["p"] == 0
    if node.target is torch.ops.aten.type_as.default:
        likes = [each.meta["val"] for each in node.all_input_nodes]
        return len({(like.dtype, like.device) for like in likes}) == 1
    return False
