"""A call's forward and backward pass as two graphs, by way of AOTAutograd."""

import contextlib
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import torch
from torch.fx import GraphModule, Node

from tuneyard.errors import InputError
from tuneyard.models._attention_seeds import settle_seeds
from tuneyard.models._decompositions import training_decompositions

Run = Callable[[Sequence[torch.Tensor]], Sequence[torch.Tensor]]

IMAGE_OPERATORS = (
    *("aten::convolution", "aten::max_pool2d", "aten::sum", "aten::mean"),
    *("aten::detach", "aten::alias"),
)
FEWEST_CHANNELS_LAST = 8


class Passes(NamedTuple):
    forward: GraphModule
    """From the arguments to the new values of those that it writes, the outputs, and what the
    backward pass needs beside the arguments."""
    backward: GraphModule
    """From some arguments, those residuals and some outputs' gradients to some arguments'."""
    written: list[int]
    kept: list[int]
    """The arguments that the backward pass takes."""
    seeded: list[int]
    """The outputs whose gradients it takes."""
    differentiated: list[int]
    """The arguments whose gradients it gives."""


class _Function(torch.nn.Module):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run

    def forward(self, *arguments: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(self.run(arguments))


def passes_of(
    run: Run, arguments: Sequence[torch.Tensor], differentiable: Sequence[bool]
) -> Passes:
    """`differentiable` is by output. Raises NeedsEager, InputError, or whatever tracing does."""
    from torch._functorch._aot_autograd import descriptors
    from torch._functorch.aot_autograd import aot_export_joint_with_descriptors
    from torch._functorch.partitioners import min_cut_rematerialization_partition

    likes = tuple(
        torch.empty_strided(
            x.shape, x.stride(), dtype=x.dtype, device=x.device, requires_grad=x.requires_grad
        )
        for x in arguments
    )
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.enable_grad())
        stack.enter_context(torch._functorch.config.patch(backward_pass_autocast="off"))
        joint = aot_export_joint_with_descriptors(
            stack, _Function(run), likes, decompositions=training_decompositions()
        ).graph_module
        given = [node.meta["desc"] for node in joint.graph.find_nodes(op="placeholder")]
        returned = joint.graph.output_node().meta["desc"]
        count = len(returned) - len(arguments)
        written = [
            cast(descriptors.PlainAOTInput, x.mutated_input).idx
            for x in returned[: count - len(differentiable)]
            if isinstance(x, descriptors.InputMutationAOTOutput)
        ]
        seeded = [getattr(each.output, "idx", None) for each in given[len(arguments) :]]
        if len(written) + len(differentiable) != count or seeded != _true_in(differentiable):
            raise InputError("its outputs share memory with each other or with its arguments")
        settle_seeds(joint)
        forward, backward = min_cut_rematerialization_partition(joint, likes, num_fwd_outputs=count)
        kept = _pass_arguments_apart(forward, backward, count)
        _put_channels_last(forward, backward, count, len(kept))
    gradients = _results_of(backward)
    differentiated = _true_in([each is not None for each in gradients])
    _return(backward, [gradients[i] for i in differentiated])
    return Passes(forward, backward, written, kept, _true_in(differentiable), differentiated)


def _true_in(flags: Sequence[bool]) -> list[int]:
    return [i for i, flag in enumerate(flags) if flag]


def _results_of(module: GraphModule) -> list[Any]:
    return list(torch.utils._pytree.tree_leaves(module.graph.output_node().args))


def _return(module: GraphModule, results: Sequence[Node]) -> None:
    module.graph.output_node().args = (tuple(results),)
    module.recompile()


def _pass_arguments_apart(forward: GraphModule, backward: GraphModule, count: int) -> list[int]:
    """Takes the arguments out of the residuals, to the front of what `backward` takes."""
    numbers = {node: i for i, node in enumerate(forward.graph.find_nodes(op="placeholder"))}
    results, takes = _results_of(forward), backward.graph.find_nodes(op="placeholder")
    pairs = [pair for pair in zip(results[count:], takes, strict=False) if pair[0] in numbers]
    for _, placeholder in reversed(pairs):
        if (first := next(iter(backward.graph.nodes))) is not placeholder:
            first.prepend(placeholder)
    _return(forward, results[:count] + [each for each in results[count:] if each not in numbers])
    return [numbers[argument] for argument, _ in pairs]


def _put_channels_last(forward: GraphModule, backward: GraphModule, count: int, kept: int) -> None:
    """A plan chooses the layouts within a pass, but takes those of the residuals as they are."""
    results = _results_of(forward)
    takes = [node for node in backward.graph.nodes if node.op == "placeholder"][kept:]
    if not forward.graph.find_nodes(op="call_function", target=torch.ops.aten.convolution.default):
        return
    for residual, placeholder in zip(results[count:], takes, strict=False):
        like = residual.meta["val"]
        if like.ndim != 4 or not like.is_cpu or like.shape[1] < FEWEST_CHANNELS_LAST:
            continue
        touching = [residual, *residual.users, *placeholder.users]
        if residual not in results[:count] and all(map(_takes_images, touching)):
            turned = torch.empty_like(like, memory_format=torch.channels_last)
            residual.meta["val"] = placeholder.meta["val"] = turned
            if residual.target is operator.getitem:
                source, position = residual.args
                likes = source.meta["val"]
                source.meta["val"] = (*likes[:position], turned, *likes[position + 1 :])


def _takes_images(node: Node) -> bool:
    """Whether it works as well in any layout."""
    if not isinstance(node.target, torch._ops.OpOverload):
        return node.op == "output" or all(map(_takes_images, node.all_input_nodes))
    return torch.Tag.pointwise in node.target.tags or node.target.name().startswith(IMAGE_OPERATORS)
