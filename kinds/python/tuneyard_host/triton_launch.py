"""What compiling and running a Triton kernel have in common."""

import base64
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import triton
from triton._C.libtriton import get_cache_invalidating_env_vars
from triton.runtime.cache import FileCacheManager, get_cache_manager

from tuneyard_host.workload import Json, Workload


class _Cache(FileCacheManager):  # type: ignore[misc]
    """Triton's own moves its files between folders, which Landlock refuses."""

    def put(self, data: Any, filename: str, binary: bool = True) -> str:
        handle, draft = tempfile.mkstemp(dir=self.cache_dir)
        with open(handle, "wb") as file:
            file.write(data if isinstance(data, bytes) else str(data).encode())
        path = os.path.join(self.cache_dir, filename)
        os.replace(draft, path)
        return path


def configure_triton(workload: Workload) -> None:
    """Only the workload's own variables may change the code, since only those are in its key."""
    names = {*get_cache_invalidating_env_vars(), "TRITON_F32_DEFAULT", "TRITON_DEFAULT_FP_FUSION"}
    for name in names - {"TRITON_INTERPRET"}:
        os.environ.pop(name, None)
    os.environ.update(workload.call["environment"])
    # Its own differs between the wheels of one release, and so between a helper and a GPU's box.
    triton.runtime.cache.triton_key = lambda: triton.__version__
    triton.knobs.cache.manager_class = _Cache
    triton.knobs.compilation.store_binary_only = True


def export_binary(kernel: Any) -> Json:
    files = {
        name: base64.b64encode(Path(path).read_bytes()).decode()
        for name, path in kernel.metadata_group.items()
        if name.endswith((".json", ".cubin", ".hsaco"))
    }
    return {"hash": kernel.hash, "files": files}


def import_binary(binary: Json) -> None:
    """Triton then finds it in its cache, if it would have compiled the same."""
    if not binary:
        return
    cache = get_cache_manager(binary["hash"])
    group = {
        name: cache.put(base64.b64decode(text), name) for name, text in binary["files"].items()
    }
    cache.put_group(next(name for name in group if name.endswith(".json")), group)


@dataclass
class Launch:
    grid: tuple[int, ...]
    arguments: dict[str, Any]
    """With the configuration's, and those of heuristics."""
    chosen: dict[str, Any]
    """Only those."""
    hook: int | None
    """Its place among the configurations' `pre_hook`s."""


class Launches:
    """The client has worked out each configuration's grid and heuristics."""

    def __init__(self, workload: Workload, call: dict[str, Any]) -> None:
        self._workload = workload
        self._call = call
        points = map(tuple, workload.description["configurations"])
        self._numbers = dict(zip(points, call["launch_numbers"], strict=True))

    def of(self, options: Json) -> Launch:
        number = self._numbers[tuple(self._workload.point_of(options))]
        grid, derived, hook = self._call["launches"][number]
        configuration = self._workload.configuration(options, self._call["values"])
        chosen = configuration | derived
        return Launch(grid, self._call["arguments"] | chosen, chosen, hook)
