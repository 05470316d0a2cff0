"""Answers the worker's requests, which arrive as frames of JSON. See worker/sandbox_channel.h."""

import importlib
import json
import os
import resource
import struct
import traceback
from collections.abc import Callable
from typing import Any

from tuneyard_host.workload import Failure, Json, Workload

CHANNEL = 3
LENGTH = struct.Struct("=I")


def serve(role: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    scratch = os.environ["TMPDIR"]
    for library in ("TRITON", "NUMBA", "TORCHINDUCTOR", "HELION"):
        os.environ[f"{library}_CACHE_DIR"] = os.path.join(scratch, library.lower())
    answer = _Sandbox().answer if role == "sandbox" else _Compiler().answer
    with open(CHANNEL, "rb") as requests, open(CHANNEL, "wb", closefd=False) as replies:
        while header := requests.read(LENGTH.size):
            request = json.loads(requests.read(*LENGTH.unpack(header)))
            body = json.dumps(_reply_to(request, answer)).encode()
            replies.write(LENGTH.pack(len(body)) + body)
            replies.flush()
    # A library's threads or exit handlers could keep it.
    os._exit(0)


def _reply_to(request: Json, answer: Callable[[Json], Json | None]) -> Json:
    try:
        return answer(request) or {}
    except Failure as failure:
        return {"failure": failure.kind, "detail": _tidy(str(failure))}
    except Exception as error:
        return {"failure": _kind_of(error, request.get("step", "load")), "detail": _describe(error)}


def _kind_of(error: Exception, step: str) -> str:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return "out_of_memory"
    if any(words in str(error) for words in ("CUDA error", "HIP error", "[CUDA]", "[HIP]")):
        return "device_error"
    return {"prepare": "bad_workload", "load": "compile_error"}.get(step, "crash")


def _describe(error: BaseException) -> str:
    """Triton's compiler gives the place, and its cause the reason."""
    text = "".join(traceback.format_exception_only(error)).strip()
    while error.__cause__ is not None:
        error = error.__cause__
    if str(error) not in text and repr(error) not in text:
        text = f"{error!r}, at {text}"
    places = [f" (in {each.name})" for each in traceback.extract_tb(error.__traceback__)]
    return _tidy(text + "".join(places[-1:]))


def _tidy(text: str) -> str:
    return text[:2000].encode(errors="replace").decode()


class _Sandbox:
    def __init__(self) -> None:
        self._runner: Any = None

    def answer(self, request: Json) -> Json | None:
        if request["step"] not in ("prepare", "release"):
            return self._take_step(request)
        if self._runner is not None:
            self._runner.close()
        self._runner = None
        if request["step"] == "release":
            return None
        # Where there is no GPU, Triton can only interpret.
        os.environ["TRITON_INTERPRET"] = str(int(request["backend"] == "cpu"))
        workload = Workload(request["files"])
        workload.check_needs()
        runner = importlib.import_module("tuneyard_host.runner")
        self._runner = runner.Runner(workload, request)
        return None

    def _take_step(self, request: Json) -> Json | None:
        try:
            reply: Json | None = getattr(self._runner, request["step"])(request)
        except Exception as error:
            if _kind_of(error, "run") == "crash" and not self._runner.is_intact():
                os.abort()
            raise
        return reply


class _Compiler:
    """It serves one workload."""

    def __init__(self) -> None:
        self._compiler: Any = None

    def answer(self, request: Json) -> Json:
        if self._compiler is None:
            os.environ["TRITON_INTERPRET"] = "0"
            workload = Workload(request["files"])
            workload.check_needs(only="triton")
            module = importlib.import_module("tuneyard_host.triton_compiler")
            self._compiler = module.Compiler(workload)
        binary: Json = self._compiler.compile(request["options"])
        return binary
