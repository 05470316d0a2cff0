"""A Triton kernel, with the hooks of its autotuner. On a CPU it is interpreted."""

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import triton

from tuneyard_host.inner_types import inner_types
from tuneyard_host.subject import Base
from tuneyard_host.triton_launch import Launches, configure_triton, import_binary
from tuneyard_host.workload import Json, Workload


def prepare_triton(workload: Workload, is_on_gpu: bool) -> None:
    configure_triton(workload)
    if is_on_gpu:
        # This builds Triton's own module, which should not count against a candidate's time limit.
        triton.runtime.driver.active.get_current_target()
    device = "cuda" if is_on_gpu else "cpu"
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device=device))


class Subject(Base):
    def __init__(self, workload: Workload, code: dict[str, Any], call: dict[str, Any]) -> None:
        super().__init__(workload, code, call)
        prepare_triton(workload, self.is_on_gpu)
        product = r"\bdot(_scaled)?\(" if self.is_on_gpu else None
        self.inner_types = inner_types(workload, self.arguments.values(), product)
        self._launches = Launches(workload, call)
        self._launch = self._launches.of(workload.default_options())
        self._imported: set[str] = set()
        self._awaits_post_hook = False
        if code["do_bench"] is not None and self.is_on_gpu:
            self.benchmark = self._benchmark

    def load(self, options: Json, files: dict[str, str]) -> None:
        self._launch = self._launches.of(options)
        if not self.is_on_gpu:
            return
        if files["binary"] not in self._imported:
            import_binary(json.loads(Path(files["binary"]).read_bytes()))
            self._imported.add(files["binary"])
        kernel = self._run(warmup=True)
        # This loads it, and so refuses one that needs more than the device has.
        kernel[(1, 1, 1)]

    def before(self) -> None:
        arguments = self._launch.arguments
        if self.code["pre_hook"] is not None:
            self.code["pre_hook"](arguments)
            return
        for name in self.code["reset_to_zero"]:
            if arguments[name] is not None:
                arguments[name].zero_()

    def call(self) -> None:
        self._awaits_post_hook = self.code["post_hook"] is not None
        self._run(warmup=False)

    def after(self) -> None:
        if self._awaits_post_hook:
            self._awaits_post_hook = False
            self.code["post_hook"](self._launch.arguments, exception=None)

    def _run(self, warmup: bool) -> Any:
        launch = self._launch
        if launch.hook is not None:
            self.code["hooks"][launch.hook](launch.arguments)
        return self.code["kernel"].run(grid=launch.grid, warmup=warmup, **launch.arguments)

    def reference(self) -> None:
        parameters = inspect.signature(self.code["reference"]).parameters
        takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
        self.code["reference"](
            **{k: v for k, v in self.arguments.items() if takes_all or k in parameters}
        )

    def _benchmark(self, call: Callable[[], object]) -> list[float]:
        times = self.code["do_bench"](call, quantiles=(0.5, 0.2, 0.8))
        return [
            1e-3 * float(each) for each in (times if isinstance(times, list | tuple) else [times])
        ]
