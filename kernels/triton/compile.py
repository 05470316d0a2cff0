"""Compiles a module that Tuneyard printed, for a GPU that need not be here.

usage: compile.py ARCHITECTURE WARP SHARED_BYTES binary|asm SOURCE PRODUCT

binary.h describes the binary. The last line of the output says how much the kernels spill.
"""

import contextlib
import importlib
import io
import os
import re
import runpy
import struct
import sys
from pathlib import Path
from typing import Any

MAGIC = b"TYTRITN1"
# Dozens of variables change Triton's code, and not all of their names start with TRITON.
KEPT_VARIABLES = ("PATH", "LD_LIBRARY_PATH", "TMPDIR", "LC_ALL")
# Triton numbers these element types as the GPU does, and cuTensorMapEncodeTiled in another order.
DRIVER_TYPES = {8: 10, 9: 8, 10: 9}
ALIGNED = ["tt.divisibility", 16]
WITHIN_2_GIB = ["tt.pointer_range", 32]
PAIRED_INTEGERS = re.compile(r"\b(add|sub|min|max)(\.[su]16)x2\s+([^,;]+), ([^,;]+), ([^,;]+);")
HALF_BY_HALF = (
    r"{ .reg .b32 a, b; .reg .b16 a0, a1, b0, b1; mov.b32 a, \4; mov.b32 b, \5; "
    r"mov.b32 {a0, a1}, a; mov.b32 {b0, b1}, b; \1\2 a0, a0, b0; \1\2 a1, a1, b1; "
    r"mov.b32 \3, {a0, a1}; }"
)

Entry = dict[str, Any]


def import_triton(folder: Path) -> Any:
    kept = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}
    os.environ.clear()
    os.environ.update(kept, TRITON_HOME=str(folder), TRITON_CACHE_DIR=str(folder / "cache"))
    os.environ.update(TRITON_DISABLE_LINE_INFO="1", TRITON_DUMP_PTXAS_LOG="1")
    triton = importlib.import_module("triton")
    # It would hash hundreds of megabytes of its own files, to key a cache that is used once.
    vars(importlib.import_module("triton.runtime.cache"))["triton_key"] = str
    return triton


def unpair_integers(triton: Any) -> None:
    """LLVM pairs 16-bit integers up, and narrows small indices to those. The ptxas of CUDA 12 then
    loses a constant operand, which gives wrong addresses."""
    backend = triton.backends.backends["nvidia"].compiler
    make_ptx = backend.make_ptx
    backend.make_ptx = lambda *given: PAIRED_INTEGERS.sub(HALF_BY_HALF, make_ptx(*given))


def source_of(triton: Any, launch: Entry, is_nvidia: bool) -> Any:
    types, attributes = ["*i32"], {}
    for number, argument in enumerate(launch["arguments"], 1):
        if "shape" in argument:
            types.append(f"tensordesc<{argument['type']}{list(argument['block'])}>")
            continue
        if argument.get("by_value"):
            types.append(argument["type"])
            continue
        types.append("*" + argument["type"])
        is_small = not is_nvidia and argument.get("bytes", 2**31) < 2**31
        attributes[(number,)] = [ALIGNED, WITHIN_2_GIB] if is_small else [ALIGNED]
    signature = dict(zip(launch["kernel"].arg_names, types, strict=True))
    return triton.compiler.ASTSource(launch["kernel"], signature, attrs=attributes)


def check_launchable(metadata: Any, launch: Entry, most_shared: int) -> None:
    if metadata.shared > most_shared:
        sys.exit(f"it needs {metadata.shared} bytes of shared memory, of {most_shared}")
    for kind in ("global", "profile"):
        if getattr(metadata, f"{kind}_scratch_size", 0):
            sys.exit(f"it needs Triton's {kind} scratch memory, which Tuneyard does not give")
    maps = getattr(metadata, "tensordesc_meta", None) or []
    if len(maps) != sum("shape" in each for each in launch["arguments"]):
        sys.exit("it has tensor descriptors, which need an NVIDIA GPU of sm_90 or later")


def numbers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}q", *values)


def sized(data: bytes) -> bytes:
    return numbers(len(data)) + data


def packed(kernel: Any, launch: Entry, warp: int) -> bytes:
    metadata = kernel.metadata
    maps = iter(getattr(metadata, "tensordesc_meta", None) or [])
    data = sized(metadata.name.encode()) + sized(kernel.kernel)
    data += numbers(*launch.get("grid", [launch["blocks"]]))
    data += numbers(metadata.num_warps * warp, metadata.shared)
    data += numbers(len(launch["arguments"]))
    for argument in launch["arguments"]:
        data += numbers(argument["place"], len(argument.get("shape", ())))
        if "shape" in argument:
            chosen = next(maps)
            element_type = DRIVER_TYPES.get(chosen["elem_type"], chosen["elem_type"])
            data += numbers(element_type, chosen["elem_size"], chosen["swizzle"])
            axes = zip(argument["shape"], argument["strides"], chosen["block_size"], strict=True)
            data += b"".join(numbers(*axis) for axis in axes)
    return data


def spilled_bytes(ptxas_log: str, assembly: str) -> int:
    stores = [int(each) for each in re.findall(r"(\d+) bytes spill stores", ptxas_log)]
    registers = [int(each) for each in re.findall(r"\.vgpr_spill_count:\s*(\d+)", assembly)]
    return max([0, *stores, *(4 * each for each in registers)])


def main(architecture: str, warp: str, shared: str, output: str, source: str, product: str) -> None:
    triton = import_triton(Path(source).parent)
    is_nvidia = architecture.startswith("sm_")
    target = triton.backends.compiler.GPUTarget(
        *(("cuda", int(architecture[3:])) if is_nvidia else ("hip", architecture)), int(warp)
    )
    if is_nvidia:
        unpair_integers(triton)
    ieee = {"enable_fp_fusion": False}
    ieee["enable_reflect_ftz" if is_nvidia else "allow_flush_denorm"] = False
    module = runpy.run_path(source, run_name="kernel")
    binary = MAGIC + numbers(module["SCRATCH_BYTES"], len(module["LAUNCHES"]))
    assembly, log = "", io.StringIO()
    for launch in module["LAUNCHES"]:
        options = ieee | {name: launch[name] for name in ("num_warps", "num_stages")}
        with contextlib.redirect_stdout(log):
            kernel = triton.compile(source_of(triton, launch, is_nvidia), target, options)
        check_launchable(kernel.metadata, launch, int(shared))
        binary += packed(kernel, launch, int(warp))
        assembly += kernel.asm["ptx" if is_nvidia else "amdgcn"]
    Path(product).write_bytes(binary if output == "binary" else assembly.encode())
    print(f"\nspilled bytes: {spilled_bytes(log.getvalue(), assembly)}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        # A traceback would fill the message, and the cause comes last.
        causes: list[BaseException] = [error]
        while causes[0].__cause__:
            causes.insert(0, causes[0].__cause__)
        sys.exit("\n".join(f"{type(each).__name__}: {each}" for each in causes))
