import dataclasses
import enum
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from tuneyard import _core
from tuneyard._settings import File, Settings, settings_of
from tuneyard.errors import InputError

OnCacheMiss = Literal["default", "tune", "background", "nearest", "error", "hot"]
NOT_FOR_THE_PLANNER = ("optimization_level", "coordinator", "cache", "on_cache_miss")
HIGHEST_LEVEL = 5


class Objective(enum.StrEnum):
    LATENCY = "latency"
    THROUGHPUT = "throughput"
    MEMORY = "memory"
    BALANCED = "balanced"
    WEIGHTED = "weighted"


@dataclasses.dataclass(kw_only=True, slots=True)
class CompileConfig:
    """How to plan a model. docs/models.md has each field. The library checks them when it
    compiles, and None leaves the choice to it."""

    objective: Objective | str = Objective.LATENCY
    objective_weights: Mapping[str, float] | None = None
    target_inflight_requests: int | None = None
    allow_cpu: bool = True
    allow_gpu: bool = True
    allow_mixed_vendor: bool = True
    freeze_weights: bool = False
    validate_numerics: bool = True
    atol: float | None = None
    rtol: float | None = None
    vram_budget_bytes: int | None = None
    ram_budget_bytes: int | None = None
    optimization_level: int = 3
    time_budget: float | None = None
    executors: Sequence[str] | None = None
    policy: str = "tuned"
    overrides: Mapping[str, Mapping[str, Any]] | None = None
    coordinator: str | None = None
    cache: File | None = None
    target: str | None = None
    on_cache_miss: OnCacheMiss | None = None

    @classmethod
    def _of(cls, given: Self | Mapping[str, Any] | None, **changes: Any) -> Self:
        """A copy, which later changes to `given` do not reach."""
        if given is not None and not isinstance(given, cls | Mapping):
            raise InputError(f"the config must be a CompileConfig, not {type(given).__name__}")
        names = [field.name for field in dataclasses.fields(cls)]
        if not isinstance(given, Mapping):
            given = {name: getattr(given, name) for name in names if given is not None}
        if unknown := sorted({*given, *changes} - {*names}):
            raise InputError(f"there is no option '{unknown[0]}'; choose from {', '.join(names)}")
        return cls(**{**given, **changes})

    def _check(self) -> None:
        """What can be refused before the model is captured."""
        self._to_json()
        self._settings("default")

    def _to_json(self) -> str:
        names = [field.name for field in dataclasses.fields(self)]
        fields = {name: getattr(self, name) for name in names if name not in NOT_FOR_THE_PLANNER}
        try:
            return json.dumps(fields, default=_plain, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"the config has a value that it cannot have: {error}") from None

    def _settings(self, usually_on_miss: OnCacheMiss) -> _core.Settings:
        level = self.optimization_level
        if type(level) is not int or not 0 <= level <= HIGHEST_LEVEL:
            raise InputError(f"optimization_level is from 0 to {HIGHEST_LEVEL}, not {level!r}")
        is_set_outside = bool(os.environ.get("TUNEYARD_ON_CACHE_MISS"))
        # Kernels do not have "hot".
        on_miss: Any = self.on_cache_miss or (None if is_set_outside else usually_on_miss)
        settings: Settings = {
            "cache": self.cache,
            "coordinator": self.coordinator,
            "on_cache_miss": on_miss,
            "level": level,
        }
        return settings_of(settings)


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, _core.MappingOptions):
        raise TypeError("give mapping options as a dict of names and values")
    raise TypeError(repr(value))
