"""The seeds that a GPU's fused attention hands to its backward pass, which draws the same dropout
mask from them."""

import operator

import torch
from torch.fx import GraphModule, Node

from tuneyard.models._eager import NeedsEager
from tuneyard.models._operators import is_random

EFFICIENT = "aten::_scaled_dot_product_efficient_attention"
SEEDS_AMONG_RESULTS = {
    EFFICIENT: (2, 3),
    "aten::_scaled_dot_product_flash_attention": (6, 7),
    "aten::_scaled_dot_product_cudnn_attention": (6, 7),
}


def is_fused_attention(node: Node) -> bool:
    """Forward or backward."""
    return _name_of(node).removesuffix("_backward") in SEEDS_AMONG_RESULTS


def settle_seeds(joint: GraphModule) -> None:
    """With no dropout they are never written, so they become zeros, which a check can compare.
    Raises NeedsEager."""
    for node in list(joint.graph.nodes):
        if (name := _name_of(node)) not in SEEDS_AMONG_RESULTS:
            continue
        if is_random(node):
            if name == EFFICIENT:
                # They are on the host, unless a CUDA graph is being captured.
                raise NeedsEager("it has dropout in PyTorch's memory-efficient attention")
            continue
        for user in node.users.copy():
            if user.target is operator.getitem and user.args[1] in SEEDS_AMONG_RESULTS[name]:
                like = user.meta["val"]
                user.target, user.args = torch.ops.aten.full.default, (list(like.shape), 0)
                user.kwargs = {"dtype": like.dtype, "device": like.device}
    joint.recompile()


def _name_of(node: Node) -> str:
    return node.target.name() if isinstance(node.target, torch._ops.OpOverload) else ""
