"""Runs a kernel on a stand-in for PyTorch's GPU tensors, which cannot use an emulated driver.
Prints the stream that it offered, the sizes that were allocated, and the result."""

import ctypes as c
import json
import math
import sys

import tuneyard.tc as tc

IS_CUDA = sys.argv[1] == "cuda"
driver = c.CDLL("libcuda.so.1" if IS_CUDA else "libamdhip64.so")
stream = c.c_void_p()
allocated = []


def call(cuda_name, hip_name, *arguments):
    assert getattr(driver, cuda_name if IS_CUDA else hip_name)(*arguments) == 0


class View(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("kind", c.c_int),
        ("device", c.c_int),
        ("rank", c.c_int),
        ("type", c.c_uint32),
        ("shape", c.c_void_p),
        ("strides", c.c_void_p),
        ("offset", c.c_uint64),
    ]


@c.CFUNCTYPE(c.c_int, c.py_object, c.POINTER(View))
def view(tensor, result):
    float32 = 2 | 32 << 8 | 1 << 16
    result[0] = View(
        tensor.data, 2 if IS_CUDA else 10, 1, len(tensor.shape), float32, c.addressof(tensor.shape)
    )
    return 0


@c.CFUNCTYPE(c.c_int, c.c_int, c.c_int, c.POINTER(c.c_void_p))
def current_stream(kind, device, result):
    result[0] = stream if device == 1 else None
    return 0


table = (c.c_void_p * 7)(
    1, *[None] * 4, c.cast(view, c.c_void_p), c.cast(current_stream, c.c_void_p)
)
NAME = b"dlpack_exchange_api"
c.pythonapi.PyCapsule_New.restype = c.py_object


class Tensor:
    __dlpack_c_exchange_api__ = c.pythonapi.PyCapsule_New(table, NAME, None)

    def __init__(self, shape, element_bytes=4):
        self.shape = (c.c_int64 * len(shape))(*shape)
        self.data = c.c_void_p()
        call(
            "cuMemAlloc_v2",
            "hipMalloc",
            c.byref(self.data),
            c.c_size_t(element_bytes * math.prod(shape)),
        )

    def new_empty(self, shape, dtype):
        allocated.append(str(dtype))
        return Tensor(shape, dtype.itemsize)


if IS_CUDA:
    context = c.c_void_p()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(c.byref(context), 1) == 0
call("cuCtxSetCurrent", "hipSetDevice", context if IS_CUDA else 1)
call("cuStreamCreate", "hipStreamCreateWithFlags", c.byref(stream), 0)
x = Tensor((3,))
values = (c.c_float * 3)(1, 2, 3)
call("cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync", x.data, values, c.c_size_t(12), stream)
y = tc.define("def f(float s, float(N) X) -> (Y) { Y(i) = s * X(i) }").f(1.5, x)
call("cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync", values, y.data, c.c_size_t(12), stream)
print(json.dumps([stream.value, allocated, list(values)]))
