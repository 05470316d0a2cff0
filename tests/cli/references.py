"""The suite's kernels in NumPy, which computes them in float64."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def contract(subscripts):
    return lambda *arrays: np.einsum(subscripts, *arrays, optimize=True)


def grouped_conv(x, weights, bias):
    windows = sliding_window_view(x, weights.shape[-2:], axis=(-2, -1))
    images = [contract("gchwrs,gfcrs->gfhw")(image, weights) for image in windows]
    return np.stack(images) + bias[..., None, None]


def padded_conv_relu(x, weights):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    return np.maximum(grouped_conv(padded[:, None], weights[None], np.zeros(1))[:, 0], 0)


def mlp3(x, *layers):
    for weights, bias in zip(layers[::2], layers[1::2], strict=True):
        x = np.maximum(x @ weights.T + bias, 0)
    return x


def feed_forward(x, up, up_bias, down, down_bias):
    z = x @ up.T + up_bias
    return z / 2 * (1 + np.vectorize(math.erf)(z / math.sqrt(2))) @ down.T + down_bias


def group_norm(x, scale, shift):
    centred = x - x.mean((2, 3, 4), keepdims=True)
    spread = np.sqrt(x.var((2, 3, 4), keepdims=True) + 1e-5)
    return centred / spread * scale[..., None, None] + shift[..., None, None]


def add_rms_norm(x, residual, scale):
    total = x + residual
    return total / np.sqrt((total**2).mean(1, keepdims=True) + 1e-6) * scale


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


REFERENCES = {
    "matmul": np.matmul,
    "matmul_transposed": lambda a, b: a @ b.T,
    "batch_matmul": np.matmul,
    "tensordot": contract("npqhw,nqrhw->nprhw"),
    "grouped_conv": grouped_conv,
    "padded_conv_relu": padded_conv_relu,
    "max_pool": lambda x: sliding_window_view(x, (2, 2), (2, 3))[:, :, ::2, ::2].max((4, 5)),
    "embedding_bag": lambda table, ids: table[ids].sum(1),
    "mlp3": mlp3,
    "feed_forward": feed_forward,
    "kronecker": contract("mijk,ai,bj,ck->mabc"),
    "moments": lambda x: (x.mean(1), x.var(1)),
    "group_norm": group_norm,
    "add_rms_norm": add_rms_norm,
    "softmax": softmax,
    "attention": lambda q, k, v: softmax(q @ k.mT / math.sqrt(q.shape[-1])) @ v,
}


def make_inputs(workload, tensors):
    """`tensors` are as `check --json` lists them."""
    random = np.random.default_rng(0)
    inputs = {}
    for tensor in tensors:
        low, high = map(int, workload.get("values", {}).get(tensor["name"], "-1:1").split(":"))
        inputs[tensor["name"]] = random.uniform(low, high, tensor["shape"]).astype(tensor["type"])
    return inputs


def assert_right(workload, inputs, outputs):
    wide = [array.astype("f8") if array.dtype == "f4" else array for array in inputs.values()]
    expected = REFERENCES[workload["entry"]](*wide)
    for output, array in zip(
        outputs, expected if isinstance(expected, tuple) else [expected], strict=True
    ):
        np.testing.assert_allclose(output, array, rtol=0, atol=1e-5 * np.abs(array).max())
