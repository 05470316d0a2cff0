"""Norms and their statistics, of which PyTorch's schemas and fake tensors do not tell the truth."""

from collections.abc import Callable
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx import Node

from tuneyard.models._operators import named_arguments

aten = torch.ops.aten

GIVE_STATISTICS = {
    "aten::native_batch_norm",
    "aten::native_group_norm",
    "aten::native_layer_norm",
    "aten::_batch_norm_no_update",
    "aten::_batch_norm_with_update",
    "aten::_native_batch_norm_legit",
    "aten::_native_batch_norm_legit.no_stats",
    "aten::_native_batch_norm_legit_no_training",
}
GIVE_RUNNING_STATISTICS = {
    "aten::_batch_norm_with_update_functional",
    "aten::_native_batch_norm_legit_functional",
}
"""As their last two results."""


def make_statistics_buffers(program: ExportedProgram) -> None:
    """torch.export takes a global or a plain attribute for a constant, and writes only to buffers.
    Other writes to a constant stay refused, since tracing may have carried them out."""
    placeholders = program.graph.find_nodes(op="placeholder")
    for node, spec in zip(placeholders, program.graph_signature.input_specs, strict=True):
        if spec.kind != InputKind.CONSTANT_TENSOR:
            continue
        others = [user for user in node.users if not _has_as_statistics(user, node)]
        if len(others) < len(node.users) and all(map(_only_reads, others)):
            spec.kind, spec.persistent = InputKind.BUFFER, False


def spell_out_norms(graph: torch.fx.Graph) -> None:
    """Before the graph is traced again, replaces the norms that write to their running statistics
    without declaring it, and those whose statistics would get the wrong type."""
    replaced = {node: by for node in graph.nodes if (by := _replacement_for(node))}
    for node, function in replaced.items():
        node.args = tuple(given for _, given in named_arguments(node))
        node.target, node.kwargs = function, {}
    if replaced:
        # They hold the types that were traced at first.
        for node in graph.find_nodes(
            op="call_function", target=aten._assert_tensor_metadata.default
        ):
            graph.erase_node(node)


def with_eagers_types(node: Node) -> Any:
    """The node's fake results. Running statistics keep their type, but are traced as float32."""
    results = node.meta.get("val")
    assert isinstance(node.target, torch._ops.OpOverload)
    if results is None or node.target.name() not in GIVE_RUNNING_STATISTICS:
        return results
    arguments = dict(named_arguments(node))
    olds = [arguments[name].meta["val"] for name in ("running_mean", "running_var")]
    return (*results[:-2], *(old.new_empty(old.shape) for old in olds))


def _has_as_statistics(user: Node, tensor: Node) -> bool:
    return isinstance(user.target, torch._ops.OpOverload) and any(
        name.startswith("running_") and given is tensor for name, given in named_arguments(user)
    )


def _only_reads(user: Node) -> bool:
    if not isinstance(user.target, torch._ops.OpOverload):
        return user.op == "output"
    return not user.target._schema.is_mutable and not user.target.is_view


def _replacement_for(node: Node) -> Callable[..., Any] | None:
    if not isinstance(node.target, torch._ops.OpOverload):
        return None
    if node.target is aten.batch_norm_update_stats.default:
        return _update_statistics
    if node.target is aten.instance_norm.default:
        arguments = dict(named_arguments(node))
        has_statistics = arguments["running_mean"] or arguments["running_var"]
        return _instance_norm_in_parts if has_statistics and arguments["use_input_stats"] else None
    if node.target.name() in GIVE_STATISTICS and _gives_wider_statistics(node):
        return _in_float32(node.target)
    return None


def _gives_wider_statistics(node: Node) -> bool:
    """The CPU's kernels give them the parameters' type, and fake tensors give them the input's."""
    first, *parameters = (each.meta["val"] for each in node.all_input_nodes)
    is_mixed = any(each.dtype == torch.float32 != first.dtype for each in parameters)
    return is_mixed and first.is_cpu and any(user.args[1:] != (0,) for user in node.users)


def _in_float32(norm: Callable[..., Any]) -> Callable[..., Any]:
    def norm_in_float32(first: torch.Tensor, *others: Any) -> tuple[torch.Tensor, ...]:
        normalised, *statistics = norm(first.float(), *others)
        return normalised.to(first.dtype), *statistics

    return norm_in_float32


def _instance_norm_in_parts(batch: torch.Tensor, *others: Any) -> torch.Tensor:
    """A batch norm of one sample, whose channels are those of all the samples."""
    vectors, settings = others[:4], others[4:]
    tiled = [None if each is None else each.repeat(len(batch)) for each in vectors]
    merged = batch.contiguous().flatten(0, 1)[None]
    normalised: torch.Tensor = aten.batch_norm(merged, *tiled, *settings)
    for running, updated in zip(vectors[2:], tiled[2:], strict=True):
        if updated is not None:
            running.copy_(updated.view(len(batch), -1).mean(0))
    return normalised.view(batch.shape)


def _update_statistics(
    batch: torch.Tensor,
    running_mean: torch.Tensor | None,
    running_var: torch.Tensor | None,
    momentum: float,
) -> tuple[torch.Tensor, torch.Tensor]:
    wide = batch.to(torch.promote_types(batch.dtype, torch.float32))
    variance, mean = torch.var_mean(wide, [0, *range(2, batch.ndim)], correction=0)
    count = batch.numel() // batch.shape[1]
    for running, new in ((running_mean, mean), (running_var, variance * count / (count - 1))):
        if running is not None:
            running.copy_(momentum * new + (1 - momentum) * running.to(new.dtype))
    like = next(each for each in (running_mean, running_var, batch) if each is not None)
    dtype = like.dtype if batch.is_cpu else wide.dtype
    return mean.to(dtype), variance.to(dtype)
