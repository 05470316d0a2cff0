"""Each kernel of kernels.tc and large.tc as a PyTorch user would write it, under the same name."""

import torch
import torch.nn.functional as F
from torch import Tensor


def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


def matmul_transposed(a: Tensor, b: Tensor) -> Tensor:
    return F.linear(a, b)


def batch_matmul(x: Tensor, y: Tensor) -> Tensor:
    return torch.bmm(x, y)


def tensordot(x: Tensor, y: Tensor) -> Tensor:
    return torch.einsum("npqhw,nqrhw->nprhw", x, y)


def grouped_conv(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    groups = x.shape[1]
    y = F.conv2d(x.flatten(1, 2), weight.flatten(0, 1), bias.flatten(), groups=groups)
    return y.unflatten(1, (groups, -1))


def padded_conv_relu(x: Tensor, weight: Tensor) -> Tensor:
    return F.conv2d(x, weight, padding=1).relu_()


def max_pool(x: Tensor) -> Tensor:
    return F.max_pool2d(x, 2)


def embedding_bag(table: Tensor, ids: Tensor) -> Tensor:
    return F.embedding_bag(ids, table, mode="sum")


def mlp3(x: Tensor, *layers: Tensor) -> Tensor:
    for weight, bias in zip(layers[::2], layers[1::2], strict=True):
        x = F.linear(x, weight, bias).relu_()
    return x


def feed_forward(x: Tensor, up: Tensor, up_bias: Tensor, down: Tensor, down_bias: Tensor) -> Tensor:
    return F.linear(F.gelu(F.linear(x, up, up_bias)), down, down_bias)


def kronecker(x: Tensor, u: Tensor, v: Tensor, w: Tensor) -> Tensor:
    xvw = v @ F.linear(x, w)
    return (u @ xvw.flatten(2)).unflatten(2, xvw.shape[2:])


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    mean = x.mean(1)
    return mean, (x - mean[:, None]).square().mean(1)


def group_norm(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return F.group_norm(x.flatten(1, 2), x.shape[1], scale.flatten(), shift.flatten()).view_as(x)


def add_rms_norm(x: Tensor, residual: Tensor, scale: Tensor) -> Tensor:
    return F.rms_norm(x + residual, scale.shape, scale, 1e-6)


def softmax(x: Tensor) -> Tensor:
    return x.softmax(1)


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q[None], k[None], v[None])[0]


def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    heads = q.flatten(0, 1)[None]
    is_grouped = q.shape[1] > 1
    y = F.scaled_dot_product_attention(
        heads, k[None], v[None], is_causal=True, enable_gqa=is_grouped
    )
    return y[0].unflatten(0, q.shape[:2])


def rms_norm(x: Tensor, scale: Tensor) -> Tensor:
    return F.rms_norm(x, scale.shape, scale, 1e-6)


def cross_entropy(x: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(x, labels, reduction="none")


def conv(x: Tensor, weight: Tensor) -> Tensor:
    y = F.conv2d(x.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2), padding=1)
    return y.permute(0, 2, 3, 1)


linear_float16 = linear_bfloat16 = matmul_transposed
causal_attention_float16 = causal_attention_bfloat16 = causal_attention
rms_norm_float16 = rms_norm_bfloat16 = rms_norm
softmax_float16 = softmax_bfloat16 = softmax
cross_entropy_float16 = cross_entropy_bfloat16 = cross_entropy
conv_float16 = conv_bfloat16 = conv
matmul_float16 = matmul_bfloat16 = matmul
attention_float16 = attention_bfloat16 = attention
