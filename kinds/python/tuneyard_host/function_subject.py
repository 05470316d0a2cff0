"""A function of the user's own, which takes its configuration as keyword arguments."""

from typing import Any

from tuneyard_host.subject import Base
from tuneyard_host.workload import Json, Workload


class Subject(Base):
    is_kernel = False

    def __init__(self, workload: Workload, code: dict[str, Any], call: dict[str, Any]) -> None:
        super().__init__(workload, code, call)
        self._positional = call["positional"]
        self._keywords: dict[str, Any] = {}
        self._warm: set[tuple[int, ...]] = set()

    def load(self, options: Json, files: dict[str, str]) -> None:
        self._keywords = self.arguments | self.workload.configuration(options, self.values)
        # It may compile on its first call, which a trial's cutoff would take for a hang.
        if (point := tuple(self.workload.point_of(options))) not in self._warm:
            self.call()
            self._warm.add(point)

    def call(self) -> Any:
        return self.code["function"](*self._positional, **self._keywords)

    def reference(self) -> Any:
        return self.code["reference"](*self._positional, **self.arguments)
