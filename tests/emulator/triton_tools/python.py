#!/usr/bin/env python3
"""A Python to name in TUNEYARD_PYTHON, so that an emulated GPU can run what Triton compiles.

It puts the printed module after each kernel's image, where core/triton_image.cc finds it. If
TUNEYARD_EMULATED_TRITON is "quick", a line of text stands for the image, and nothing is compiled.
"""

import os
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

# By Triton's name: the GPU's number for the type, and its bytes.
ELEMENTS = {"u8": (0, 1), "i8": (0, 1), "u16": (1, 2), "i16": (1, 2), "u32": (2, 4), "i32": (3, 4)}
ELEMENTS |= {"u64": (4, 8), "i64": (5, 8), "fp16": (6, 2), "fp32": (7, 4), "fp64": (9, 8)}
ELEMENTS |= {"bf16": (10, 2)}


def pretend_to_compile(source, target, options):
    sizes, maps = [], []
    for stated in source.signature.values():
        if not stated.startswith("tensordesc<"):
            sizes.append(8)
            continue
        element, block = stated.removeprefix("tensordesc<").removesuffix("]>").split("[")
        box = [min(int(each), 256) for each in block.split(",")]
        number, size = ELEMENTS[element]
        sizes += [128] + [4] * len(box) + [8] * len(box)
        maps.append({"elem_type": number, "elem_size": size, "swizzle": 0, "block_size": box})
    warps = options["num_warps"]
    words = ["uncompiled", target.backend, source.name, warps * target.warp_size, *sizes, 8, 8]
    return SimpleNamespace(
        metadata=SimpleNamespace(name=source.name, shared=0, num_warps=warps, tensordesc_meta=maps),
        kernel=" ".join(map(str, words)).encode(),
        asm={"ptx": "", "amdgcn": ""},
    )


def main():
    if not sys.argv[1].endswith("/compile.py"):
        os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
    import triton

    is_quick = os.environ.get("TUNEYARD_EMULATED_TRITON") == "quick"
    compile_kernel = pretend_to_compile if is_quick else triton.compile
    trailer = b"\nemulated source\n" + Path(sys.argv[-2]).read_bytes()

    def compile_with_source(*arguments):
        kernel = compile_kernel(*arguments)
        kernel.kernel += trailer
        return kernel

    triton.compile = compile_with_source
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
