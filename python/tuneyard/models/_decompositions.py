"""Operators of training, spelled out in those that kernels can compute and fuse."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from tuneyard.models._layout import dense_strides

aten = torch.ops.aten

BY_PYTORCH = (
    *("gelu_backward", "silu_backward", "tanh_backward", "sigmoid_backward", "elu_backward"),
    *("threshold_backward", "leaky_relu_backward", "hardtanh_backward", "softplus_backward"),
    *("hardswish_backward", "hardsigmoid_backward", "native_dropout_backward"),
    *("_softmax_backward_data", "_log_softmax_backward_data", "mse_loss_backward"),
    *("native_layer_norm", "native_layer_norm_backward", "native_batch_norm_backward"),
    *("_native_batch_norm_legit", "_native_batch_norm_legit_functional"),
    *("select_backward", "slice_backward"),
)
MEAN, NO_REDUCTION = 1, 0


@functools.cache
def training_decompositions() -> dict[Any, Callable[..., Any]]:
    from torch._decomp import get_decompositions

    return get_decompositions([getattr(aten, name) for name in BY_PYTORCH]) | {
        aten.var_mean.correction: _variance_and_mean,
        aten.native_dropout.default: _dropout,
        aten.nll_loss_backward.default: _loss_gradient,
        aten.convolution_backward.default: _convolution_gradients,
    }


def _variance_and_mean(
    x: torch.Tensor,
    dim: list[int] | None = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
) -> Any:
    if correction != 0 or not keepdim or x.dtype not in (torch.float32, torch.float64):
        return NotImplemented
    mean = x.mean(dim, keepdim=True)
    deviation = x - mean
    return (deviation * deviation).mean(dim, keepdim=True), mean


def _dropout(x: torch.Tensor, p: float, train: bool | None) -> Any:
    """LibTorch draws the mask just as eager does. A GPU's fused dropout draws other numbers."""
    if not x.is_cpu or train is False or not 0 < p < 1:
        return NotImplemented
    # Eager draws in the order in which the elements lie.
    strides = dense_strides(x.shape, x.stride())
    order = sorted(range(x.ndim), key=lambda axis: -strides[axis])
    like = torch.zeros((), dtype=torch.bool).expand([x.shape[axis] for axis in order])
    mask = aten.bernoulli.p(like, 1 - p).permute([order.index(axis) for axis in range(x.ndim)])
    return x * mask * (1 / (1 - p)), mask


def _loss_gradient(
    gradient: torch.Tensor,
    scores: torch.Tensor,
    target: torch.Tensor,
    weight: torch.Tensor | None,
    reduction: int,
    ignored: int,
    total_weight: torch.Tensor,
) -> Any:
    """It scatters one element to each row, which a comparison does within the next kernel. The
    forward pass has checked the targets."""
    if scores.ndim != 2:
        return NotImplemented
    share = gradient / total_weight if reduction == MEAN else gradient
    share = share[:, None] if reduction == NO_REDUCTION else share
    target = target[:, None]
    is_target = (torch.arange(scores.shape[1], device=scores.device) == target) & (
        target != ignored
    )
    return torch.where(is_target, -share if weight is None else -share * weight, 0)


def _convolution_gradients(
    gradient: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, *settings: Any
) -> Any:
    """An operator for each, so that each can go to the executor that is fastest for it."""
    *window, wanted = settings
    _, stride, padding, dilation, is_transposed, _, groups = window
    if not x.is_cpu or is_transposed or groups != 1 or x.ndim != weight.ndim:
        return NotImplemented
    axes = range(2, x.ndim)
    stride, padding, dilation = (
        [*each] * (len(axes) // len(each)) for each in (stride, padding, dilation)
    )
    rest = [d * (k - 1) - p for d, k, p in zip(dilation, weight.shape[2:], padding, strict=True)]
    is_convolution = max(stride) == 1 and min(rest) >= 0
    if sum(wanted) == 1 and (wanted[1] or (wanted[0] and not is_convolution)):
        return NotImplemented

    def alone(number: int) -> Any:
        mask = [i == number for i in range(len(wanted))]
        return aten.convolution_backward(gradient, x, weight, *window, mask)[number]

    def of_input() -> Any:
        if not is_convolution:
            return alone(0)
        flipped = weight.flip([*axes]).transpose(0, 1)
        return aten.convolution(gradient, flipped, None, stride, rest, dilation, False, [0], 1)

    makers: tuple[Callable[[], Any], ...] = (
        of_input,
        lambda: alone(1),
        lambda: gradient.sum([0, *axes]),
    )
    return tuple(
        make() if is_wanted else None for make, is_wanted in zip(makers, wanted, strict=True)
    )
