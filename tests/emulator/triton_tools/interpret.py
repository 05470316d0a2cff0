"""Runs launches in Triton's interpreter for core/triton_interpreter.cc, which has the protocol.

usage: interpret.py EMULATOR_LIBRARY
"""

import functools
import os
import runpy
import socket
import struct
import sys
import tempfile
import traceback

os.environ["TRITON_INTERPRET"] = "1"

import numpy as np
import triton.language as tl
from mending import loop, mend_interpreter
from triton.runtime import interpreter

BUILDER = interpreter.interpreter_builder
TYPES_OF_MAPS = {"fp16": 6, "fp32": 7, "fp64": 8, "bf16": 9}


class IllegalAddressError(Exception):
    pass


class Memory:
    """Copies of the device's allocations, at addresses of this process."""

    def __init__(self, addresses, contents):
        self.copies = {}
        for address, data in zip(addresses, contents, strict=True):
            padded = np.empty(len(data) + 512, np.uint8)
            start = 256 - padded.ctypes.data % 256
            self.copies[address] = padded[start : start + len(data)]
            self.copies[address][:] = np.frombuffer(data, np.uint8)
        self.spans = [(each.ctypes.data, each.size) for each in self.copies.values()]

    def pointer(self, address, element):
        found = 0
        for start, copy in self.copies.items():
            if 0 <= address - start < copy.size:
                found = copy.ctypes.data + address - start
        kind = tl.str_to_ty("*" + element, None)
        return tl.tensor(interpreter.TensorHandle(np.array([found], np.uint64), kind), kind)

    def check(self, pointers, mask):
        used = pointers.data if mask is None else pointers.data[np.asarray(mask.data, bool)]
        if used.size == 0:
            return
        low, size = int(used.min()), max(pointers.get_element_ty().primitive_bitwidth // 8, 1)
        high = int(used.max()) + size
        if not any(start <= low and high <= start + length for start, length in self.spans):
            raise IllegalAddressError("a load or a store outside the allocations of its arguments")


def check_accesses(memory_now):
    def guard(name, pointer_at, mask_at):
        original = getattr(BUILDER, name)

        def checked(*arguments, **named):
            memory_now().check(arguments[pointer_at], arguments[mask_at] if mask_at else None)
            return original(*arguments, **named)

        setattr(BUILDER, name, checked)

    guard("create_masked_load", 0, 1)
    guard("create_masked_store", 0, 2)
    guard("create_atomic_rmw", 1, 3)
    guard("create_atomic_cas", 0, None)


def descriptor(stated, values, memory):
    """From the tensor map that the launcher encoded, which is all that a GPU goes by."""
    address, element, rank, *fields = struct.unpack("<QBB6x5Q4Q5I5I", next(values))
    base = memory.pointer(address, stated["type"])
    size = base.dtype.element_ty.primitive_bitwidth // 8
    shape, box = fields[:rank][::-1], fields[9 : 9 + rank][::-1]
    strides = [each // size for each in fields[5 : 4 + rank][::-1]] + [1]
    passed = [int.from_bytes(next(values), "little") for _ in range(2 * rank)]
    assert passed == shape + strides, f"a tensor map of {shape} {strides} comes with {passed}"
    assert element == TYPES_OF_MAPS.get(stated["type"], element), "a tensor map of another type"
    assert not np.any(np.mod(stated["block"], box)), f"a tensor map has boxes of {box}"
    semantic = interpreter.interpreter_semantic
    return semantic.make_tensor_descriptor(
        base,
        [semantic.to_tensor(each) for each in shape],
        [semantic.scalar_constant(each, tl.int64) for each in strides[:-1]] + [tl.constexpr(1)],
        [tl.constexpr(each) for each in stated["block"]],
    )


def arguments_of(launch, values, memory):
    arguments = [memory.pointer(int.from_bytes(next(values), "little"), "i32")]
    for stated in launch["arguments"]:
        if "shape" in stated:
            arguments.append(descriptor(stated, values, memory))
            continue
        address = int.from_bytes(next(values), "little")
        if stated.get("by_value"):
            arguments.append(interpreter.interpreter_semantic.scalar_constant(address, tl.int64))
            continue
        assert address % 16 == 0, "a pointer is not aligned to 16 bytes, as Triton was told it is"
        arguments.append(memory.pointer(address, stated["type"]))
    assert list(values) == [bytes(8)] * 2, "the hidden arguments are not two null pointers"
    return arguments


class Server:
    def __init__(self, folder):
        self.folder, self.modules, self.memory = folder, {}, None
        # Timing repeats a launch on the same bytes.
        self.run = functools.lru_cache(8)(self.run)
        check_accesses(lambda: self.memory)

    def launches_of(self, source):
        if source not in self.modules:
            # Triton reads a function's text from its file.
            with open(f"{self.folder}/kernel{len(self.modules)}.py", "wb") as file:
                file.write(source)
            self.modules[source] = runpy.run_path(file.name, {"range": loop})["LAUNCHES"]
        return self.modules[source]

    def run(self, source, words, values, *contents):
        name, blocks, *addresses = words.decode().split()
        launch = next(e for e in self.launches_of(source) if e["kernel"].fn.__name__ == name)
        self.memory = Memory(map(int, addresses), contents)
        arguments = arguments_of(launch, map(bytes.fromhex, values.decode().split()), self.memory)
        BUILDER.set_grid_dim(int(blocks), 1, 1)
        for block in np.random.default_rng(0).permutation(int(blocks)):
            BUILDER.set_grid_idx(block, 0, 0)
            launch["kernel"](*arguments)
        return [each.tobytes() for each in self.memory.copies.values()]

    def answer(self, request):
        try:
            return [b"", *self.run(*request)]
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f"  {each.line}" for each in frames if each.filename.startswith(self.folder)]
            return ["\n".join([f"{type(error).__name__}: {error}", *lines]).encode()]


def main():
    mend_interpreter(sys.argv[1])
    channel = socket.socket(fileno=3).makefile("rwb")

    def receive():
        length = channel.read(4)
        return channel.read(struct.unpack("I", length)[0]) if length else sys.exit()

    def send(frames):
        channel.writelines(struct.pack("I", len(frame)) + frame for frame in frames)
        channel.flush()

    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder)
        send([b""])
        while True:
            request = [receive() for _ in range(3)]
            request += [receive() for _ in request[1].split()[2:]]
            send(server.answer(request))


if __name__ == "__main__":
    main()
