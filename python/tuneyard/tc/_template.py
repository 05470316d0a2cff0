import os
from collections.abc import Mapping
from typing import Unpack

import torch

from tuneyard import _core
from tuneyard._progress import Progress
from tuneyard._settings import File, Settings, settings_of
from tuneyard.functions._arrays import device_name


def compile_template(
    file: File,
    *,
    sizes: Mapping[str, int] | None = None,
    scalars: Mapping[str, float] | None = None,
    device: torch.device | str = "cpu",
    **settings: Unpack[Settings],
) -> _core.TemplateExecutor:
    """A template's winner, as a function of the template's arguments. A miss tunes, unless
    `on_cache_miss` says otherwise."""
    stated = {k: str(int(v) if isinstance(v, bool) else v) for k, v in (scalars or {}).items()}
    place = device_name(torch.device(device))
    with Progress() as show:
        return _core.compile_template(
            os.fspath(file), dict(sizes or {}), stated, place, settings_of(settings), show
        )
