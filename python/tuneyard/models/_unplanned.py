"""What `compile` returns for a model that can only run eagerly."""

from typing import Any, NoReturn

from tuneyard._settings import File
from tuneyard.errors import Error
from tuneyard.models._capture import name_of
from tuneyard.models._config import CompileConfig
from tuneyard.models._eager import Gate
from tuneyard.models._module import CompiledModel, Proxy, Variant
from tuneyard.models._owner import Model


class UnplannedModel(CompiledModel):
    def __init__(self, original: Model, config: CompileConfig, reason: str) -> None:
        self._reason = reason
        Proxy.__init__(self, original, config)
        Gate(name_of(original)).warn(reason)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._original(*args, **kwargs)

    def save(self, folder: File) -> None:
        self._latest_plan()

    def _latest_plan(self) -> NoReturn:
        raise Error(f"{name_of(self._original)} has no plan, since {self._reason}")

    def _all_variants(self) -> list[Variant]:
        return []
