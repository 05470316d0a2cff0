"""A Helion kernel. A configuration has a value for each slot of Helion's flat form."""

from typing import Any

import helion

from tuneyard_host.inner_types import inner_types
from tuneyard_host.subject import Base
from tuneyard_host.triton_subject import prepare_triton
from tuneyard_host.workload import Json, Workload


class Subject(Base):
    def __init__(self, workload: Workload, code: dict[str, Any], call: dict[str, Any]) -> None:
        super().__init__(workload, code, call)
        prepare_triton(workload, self.is_on_gpu)
        product = r"dot|mm\b|matmul| @ " if self.is_on_gpu else None
        self.inner_types = inner_types(workload, self.arguments.values(), product)
        self._positional = tuple(self.arguments.values())
        self._slots = call["slots"]
        self._bound = helion.kernel(code["function"], **code["settings"]).bind(self._positional)
        self._generation = self._bound.config_spec.create_config_generation(
            overrides=code["overrides"] or None
        )
        self._compiled: dict[tuple[int, ...], Any] = {}
        self._function: Any = None

    def load(self, options: Json, files: dict[str, str]) -> None:
        point = tuple(self.workload.point_of(options))
        if point not in self._compiled:
            function = self._bound.compile_config(self._config(options), allow_print=False)
            function(*self._positional)
            self._compiled[point] = function
        self._function = self._compiled[point]

    def _config(self, options: Json) -> Any:
        """As python/tuneyard/helion.py makes it. Other hardware may lack some of the slots."""
        flat = self._generation.default_flat()
        for name, value in self.workload.configuration(options, self.values).items():
            key, number, item = self._slots[name]
            for place in self._generation._key_to_flat_indices.get(key, [()])[0][
                number : number + 1
            ]:
                if item is None:
                    flat[place] = value
                else:
                    flat[place] = [*flat[place][:item], value, *flat[place][item + 1 :]]
        return self._generation.unflatten(flat)

    def call(self) -> Any:
        return self._function(*self._positional)

    def reference(self) -> Any:
        return self.code["reference"](*self._positional)
