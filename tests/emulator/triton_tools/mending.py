"""Makes Triton's interpreter compute what a GPU does, where it does not."""

import ctypes
import dataclasses
import functools

import numpy as np
import triton.language as tl
from triton.language.extra import libdevice
from triton.runtime import interpreter
from triton.runtime.interpreter import InterpreterBuilder, ReduceOps, TensorHandle

SEMANTIC = interpreter.interpreter_semantic
# Those of libdevice's functions that the language lacks, or has under another name.
IN_NUMPY = {"abs": np.abs, "rint": np.rint, "nearbyint": np.rint, "nextafter": np.nextafter}
IN_NUMPY |= {"div_rn": np.divide, "sqrt_rn": np.sqrt, "rcp_rn": np.reciprocal, "ldexp": np.ldexp}
IN_NUMPY |= {"isnan": np.isnan, "isinf": np.isinf, "signbit": np.signbit}
IN_NUMPY |= {"finitef": np.isfinite, "isfinited": np.isfinite}
IN_NUMPY |= {"fast_expf": np.exp, "fast_logf": np.log, "fast_dividef": np.divide}


def values_of(handle):
    """The interpreter keeps a bfloat16 as its bits."""
    if handle.dtype.scalar == tl.bfloat16 and handle.data.dtype == np.uint16:
        return (handle.data.astype(np.uint32) << 16).view(np.float32)
    return handle.data


def handle_of(values, kind):
    if kind != tl.bfloat16:
        return TensorHandle(values.astype(interpreter._get_np_dtype(kind), copy=False), kind)
    bits = values.astype(np.float32).view(np.uint32)
    nearest_even = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return TensorHandle(np.where(np.isnan(values), 0x7FFF, nearest_even).astype(np.uint16), kind)


def tensor_of(handle, shape):
    return tl.tensor(handle, tl.block_type(handle.dtype, list(shape)) if shape else handle.dtype)


def loop(*bounds, **_):
    """The counter of a compiled loop is a tensor."""
    ends = [SEMANTIC.to_tensor(each) for each in bounds]
    kind = tl.int64 if any(each.dtype.primitive_bitwidth > 32 for each in ends) else tl.int32
    for value in range(*(each.handle.data.item() for each in ends)):
        yield tensor_of(handle_of(np.array([value]), kind), ())


def mend_arithmetic():
    binary_op, plain_load = InterpreterBuilder.binary_op, SEMANTIC.load

    def cast(_, source, kind, rounding=None):
        return handle_of(values_of(source), kind.scalar)

    def binary(builder, left, right, operation):
        if not left.dtype.scalar.is_floating():
            result = binary_op(builder, left, right, operation)
            return TensorHandle(result.data, tl.int1) if result.data.dtype == bool else result
        result = operation(values_of(left), values_of(right))
        return handle_of(result, tl.int1 if result.dtype == bool else left.dtype.scalar)

    def unary(_, operand, operation):
        return handle_of(operation(values_of(operand)), operand.dtype.scalar)

    def dot(_, left, right, total, precision, most_imprecise):
        operands = [values_of(each).astype(total.data.dtype) for each in (left, right)]
        if left.dtype.scalar == tl.float32 and precision.name == "TF32":
            operands = [(each.view(np.uint32) & 0xFFFFE000).view(np.float32) for each in operands]
        return handle_of(np.matmul(*operands) + total.data, total.dtype.scalar)

    def load(pointers, mask, other, *rest, **named):
        # A GPU leaves these lanes undefined, and zero would hide their use. The builder cannot do
        # this, since it is also given None for a single zero, which the interpreter finds false.
        if mask is not None and other is None:
            is_float = pointers.dtype.scalar.element_ty.is_floating()
            other = SEMANTIC.to_tensor(np.nan if is_float else -1)
        return plain_load(pointers, mask, other, *rest, **named)

    InterpreterBuilder.cast_impl = InterpreterBuilder.create_fp_to_fp = cast
    InterpreterBuilder.binary_op, InterpreterBuilder.unary_op = binary, unary
    InterpreterBuilder.create_dot, SEMANTIC.load = dot, load
    InterpreterBuilder.get_bf16 = lambda _, value: handle_of(np.array([value]), tl.bfloat16)


def reduce_in_pairs(reduction, operands):
    """Calls the combining function on whole halves, and not once for each element."""
    axis, kinds = reduction.axis, [each.dtype for each in operands]
    parts = [e.handle.data.ravel() if axis is None else e.handle.data for e in operands]
    parts = [np.moveaxis(each, axis or 0, 0) for each in parts]
    while len(parts[0]) > 1:
        halves = [
            tensor_of(TensorHandle(part[first::2], kind), part[first::2].shape)
            for first in (0, 1)
            for part, kind in zip(parts, kinds, strict=True)
        ]
        combined = reduction.combine_fn(*halves)
        parts = [e.handle.data for e in (combined if len(parts) > 1 else [combined])]
    shape = parts[0].shape[1:]
    if reduction.keep_dims:
        shape = np.sum(operands[0].handle.data, axis, keepdims=True).shape
    return [
        tensor_of(TensorHandle(part.reshape(shape or 1), kind), shape)
        for part, kind in zip(parts, kinds, strict=True)
    ]


def mend_reductions():
    add = ReduceOps.sum
    ReduceOps.generic_reduce = reduce_in_pairs
    ReduceOps.sum = lambda self, x: (
        reduce_in_pairs(self, [x]) if x.dtype.is_bf16() else add(self, x)
    )


def call_libdevice(library, name, *operands):
    operands = [SEMANTIC.to_tensor(each) for each in operands]
    kind = operands[0].dtype
    assert name == "abs" or kind in (tl.float32, tl.float64), f"libdevice has no {name} of {kind}"
    values = np.broadcast_arrays(*(each.handle.data for each in operands))
    if name in IN_NUMPY:
        result = IN_NUMPY[name](*values)
    else:
        rows, result = np.zeros((*values[0].shape, 4)), np.empty(values[0].shape)
        rows[..., : len(values)] = np.stack(values, -1)
        is_known = library.emulated_function_of_rows(
            name.encode(), ctypes.c_int64(result.size), rows.ctypes, result.ctypes
        )
        assert is_known, f"the emulator has no libdevice.{name}"
    shape = result.shape if any(each.type.is_block() for each in operands) else ()
    return tensor_of(handle_of(result, tl.int1 if result.dtype == bool else kind), shape)


def mend_libdevice(path):
    library = ctypes.CDLL(path)
    library.emulated_function_of_rows.restype = ctypes.c_bool
    for name, member in list(vars(libdevice).items()):
        if callable(member) and not name.startswith("_"):
            setattr(libdevice, name, functools.partial(call_libdevice, library, name))


def flushed_power_of_two(power):
    result = np.exp2(power)
    return np.where(result < np.finfo(np.float32).tiny, 0, result)


ASSEMBLY = {
    "ex2.approx.ftz.f32 $0, $1;": flushed_power_of_two,
    "cvt.rn.bf16x2.f32 $0, $2, $1;": lambda values: values,
    "shl.b32 $0, $2, 16; and.b32 $1, $2, 0xffff0000;": lambda values: values.view(np.int32),
}


def run_assembly(text, constraints, args, kind, is_pure, pack):
    assert text in ASSEMBLY, f"the emulator has no {text}"
    (operand,) = args
    values = values_of(operand.handle)
    assert values.size % pack == 0, "Triton takes only whole packs"
    shape = operand.type.shape if operand.type.is_block() else ()
    return tensor_of(handle_of(ASSEMBLY[text](values), kind), shape)


def mend_interpreter(emulator_library):
    np.seterr(all="ignore")
    builder = interpreter.interpreter_builder
    builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)
    mend_arithmetic()
    mend_reductions()
    mend_libdevice(emulator_library)
    # Patching the language takes milliseconds, so it is done once and not at each call.
    interpreter._patch_lang(eval("lambda: None", {"tl": tl, "core": tl.core}))
    interpreter.InterpretedFunction.__call__ = lambda self, *a, **k: self.rewrite()(*a, **k)
    tl.range, tl.inline_asm_elementwise = loop, run_assembly
