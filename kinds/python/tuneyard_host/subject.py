"""What is being tuned. Each runner that a description may name has a module with a `Subject`."""

from collections.abc import Callable
from typing import Any

from tuneyard_host.workload import Json, Workload


class Base:
    is_kernel = True
    """Then a GPU has all its tensors, and flushes its cache before each call, as Triton does."""

    def __init__(self, workload: Workload, code: dict[str, Any], call: dict[str, Any]) -> None:
        """`code` and `call` are the roots of those files, and `call` also has the `arrays`."""
        self.workload = workload
        self.code = code
        self.arguments: dict[str, Any] = call["arguments"]
        self.values = call["values"]
        self.is_on_gpu = workload.worker["hardware"]["backend"] != "cpu"
        self.inner_types: set[str] = set()
        """Of the floats that it rounds to, beside those of its arguments."""
        self.benchmark: Callable[[Callable[[], object]], list[float]] | None = None
        """The user's own way to time a call, in seconds."""

    def load(self, options: Json, files: dict[str, str]) -> None:
        """Makes it the candidate, and compiles it."""
        raise NotImplementedError

    def before(self) -> None:
        """Comes ahead of each call, once the arrays have been restored, and is not timed."""

    def call(self) -> Any:
        raise NotImplementedError

    def outcome(self, returned: Any) -> Any:
        """What to check of the last call, beside its arrays."""
        return returned

    def after(self) -> None:
        """Follows a call once its outputs have been checked, before the arrays are restored."""

    def reference(self) -> Any:
        """If the description says that there is one."""
        raise NotImplementedError
