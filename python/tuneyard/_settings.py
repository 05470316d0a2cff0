"""The settings that every call takes."""

import os
from typing import Literal, TypeAlias, TypedDict

from tuneyard import _core

File: TypeAlias = str | os.PathLike[str]


class KeylessSettings(TypedDict, total=False):
    """What is left out comes from the environment, as on the command line."""

    cache: File | None
    coordinator: str | None
    coordinator_key: File | None
    insecure: bool
    redis: str | None
    lookup_seconds: float
    on_cache_miss: Literal["default", "tune", "background", "nearest", "error"] | None
    level: int


class Settings(KeylessSettings, total=False):
    key: File | None


def settings_of(given: Settings) -> _core.Settings:
    if unknown := sorted(given.keys() - Settings.__optional_keys__):
        choices = ", ".join(Settings.__annotations__)
        raise TypeError(f"there is no setting '{unknown[0]}'; choose from {choices}")
    plain = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in given.items()}
    return _core.Settings(**{name: value for name, value in plain.items() if value is not None})
