"""The seeds of a GPU's fused attention, on tensors that have no memory."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from tuneyard.models._attention_seeds import settle_seeds
from tuneyard.models._eager import NeedsEager

aten = torch.ops.aten
KERNELS = {
    "efficient": lambda q, p: aten._scaled_dot_product_efficient_attention(q, q, q, None, True, p),
    "flash": lambda q, p: aten._scaled_dot_product_flash_attention(q, q, q, p),
    "cudnn": lambda q, p: aten._scaled_dot_product_cudnn_attention(q, q, q, None, True, p),
}


def settled(kernel, dropout):
    """What gives each of its results that is a whole number."""

    def whole_numbers(q):
        results = KERNELS[kernel](q, dropout)
        return [x for x in results if torch.is_tensor(x) and not x.is_floating_point()]

    module = make_fx(whole_numbers)(torch.empty(2, 4, 32, 64, dtype=torch.half, device="meta"))
    settle_seeds(module)
    return [node.target.__name__ for node in module.graph.output_node().args[0]]


@pytest.mark.parametrize("kernel", KERNELS)
def test_seeds_that_nothing_writes_are_zeros(kernel):
    assert settled(kernel, 0.0) == ["full.default"] * 2


def test_those_of_dropout_stay_unless_they_are_on_the_host():
    assert settled("flash", 0.5) == settled("cudnn", 0.5) == ["getitem"] * 2
    with pytest.raises(NeedsEager, match="memory-efficient"):
        settled("efficient", 0.5)
