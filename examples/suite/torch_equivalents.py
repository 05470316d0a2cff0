"""Each kernel of this folder as a PyTorch user would write it, under the same name."""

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


def project_heads(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    y = F.linear(x, weight.flatten(0, 1), bias.flatten())
    return y.unflatten(1, bias.shape).transpose(0, 1).contiguous()


def weight_gradient(gradient: Tensor, x: Tensor) -> Tensor:
    return gradient.T @ x


def window_attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Tensor:
    q, k, v = (each.transpose(1, 2) for each in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v, bias[None]).transpose(1, 2).contiguous()


def swiglu(x: Tensor, gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(F.linear(x, gate)) * F.linear(x, up)


def rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.transpose(0, 1).unbind(2)
    return torch.stack((first * cos - second * sin, second * cos + first * sin), 2)


def interaction(x: Tensor) -> Tensor:
    return torch.bmm(x, x.mT)


def patch_embedding(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.conv2d(x, weight, bias, stride=16).permute(1, 2, 0).contiguous()


def stem(x: Tensor, weight: Tensor) -> Tensor:
    return F.conv2d(x, weight, stride=2, padding=3)


def row_conv(x: Tensor, weight: Tensor) -> Tensor:
    return F.conv2d(x, weight[:, :, None], padding=(0, 3)).relu_()


def dilated_conv(x: Tensor, weight: Tensor) -> Tensor:
    return F.conv2d(x, weight, padding=6, dilation=6)


def strided_conv1d_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.gelu(F.conv1d(x, weight, bias, stride=2, padding=1)).T.contiguous()


def transposed_conv(x: Tensor, weight: Tensor) -> Tensor:
    return F.conv_transpose2d(x, weight, stride=2).unflatten(3, (-1, 2)).unflatten(2, (-1, 2))


def depthwise(x: Tensor, weight: Tensor) -> Tensor:
    return F.conv2d(x, weight[:, None], padding=3, groups=len(weight))


def strided_depthwise(x: Tensor, weight: Tensor) -> Tensor:
    return F.conv2d(x, weight[:, None], stride=2, padding=2, groups=len(weight)).relu_()


def squeeze_excite(x: Tensor, squeeze: Tensor, excite: Tensor) -> Tensor:
    gate = F.linear(F.silu(F.linear(x.mean((2, 3)), squeeze)), excite).sigmoid()
    return x * gate[:, :, None, None]


def overlapping_pool(x: Tensor) -> Tensor:
    return F.max_pool2d(x, 3, 2)


def pixel_shuffle(x: Tensor) -> Tensor:
    factor = x.shape[1]
    y = F.pixel_shuffle(x.flatten(0, 2), factor)
    return y.unflatten(2, (-1, factor)).unflatten(1, (-1, factor))


def channel_norm(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    centred = x - x.mean(1, keepdim=True)
    normal = centred * (centred.square().mean(1, keepdim=True) + 1e-6).rsqrt()
    return normal * scale[:, None, None] + shift[:, None, None]


def batch_norm(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return F.batch_norm(x, None, None, scale, shift, training=True)


logits = linear_float16 = linear_bfloat16 = matmul_transposed
causal_attention_float16 = causal_attention_bfloat16 = causal_attention
rms_norm_float16 = rms_norm_bfloat16 = rms_norm
softmax_float16 = softmax_bfloat16 = softmax
cross_entropy_float16 = cross_entropy_bfloat16 = cross_entropy
conv_float16 = conv_bfloat16 = conv
matmul_float16 = matmul_bfloat16 = matmul
attention_float16 = attention_bfloat16 = attention
