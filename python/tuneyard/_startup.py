"""Does what TUNEYARD_AUTOTUNE asks. Each of our modules that it names installs itself when it is
imported, and tuneyard.pth sees to it that this happens as soon as its library has been."""

import importlib
import importlib.abc
import importlib.util
import os
import re
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

_MODULES = {"triton": "triton", "helion": "helion", "inductor": "torch._inductor.compile_fx"}


def wanted_libraries() -> list[str]:
    return re.findall(r"[^\s,;]+", os.environ.get("TUNEYARD_AUTOTUNE", "").lower())


def watch_imports() -> None:
    libraries = wanted_libraries()
    for each in set(libraries) - _MODULES.keys():
        print(
            f"TUNEYARD_AUTOTUNE has '{each}', which is none of {', '.join(_MODULES)}",
            file=sys.stderr,
        )
    sys.meta_path.insert(0, _Finder({_MODULES[k]: k for k in libraries if k in _MODULES}))


class _Finder(importlib.abc.MetaPathFinder):
    def __init__(self, libraries: dict[str, str]) -> None:
        self._libraries = libraries

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        library = self._libraries.pop(name, None)
        if library is None:
            return None
        try:
            spec = importlib.util.find_spec(name)
        finally:
            # A program may look for a library before it imports it.
            self._libraries[name] = library
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_install(module: ModuleType) -> None:
            execute(module)
            importlib.import_module(f"tuneyard.{library}")

        spec.loader.exec_module = execute_and_install  # type: ignore[method-assign]
        return spec
