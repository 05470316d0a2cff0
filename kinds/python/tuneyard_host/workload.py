"""A workload's files, and whether this Python can run it."""

import importlib
import importlib.metadata
import importlib.util
import json
from pathlib import Path
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]


class Failure(Exception):
    """`kind` is as in tunable/trial.cc."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


class Workload:
    def __init__(self, files: dict[str, str]) -> None:
        self.description, self.worker, self.code, self.call = (
            json.loads(Path(files[name]).read_bytes())
            for name in ("description", "worker", "code.json", "call.json")
        )
        self.values = Path(files["values.zlib"])

    def check_needs(self, only: str = "") -> None:
        """With `only`, the others need be there only if the code imports them."""
        needs = {k: v for k, v in self.worker["needs"].items() if k == only or not only}
        importlib.invalidate_caches()
        if missing := [name for name in needs if importlib.util.find_spec(name) is None]:
            raise Failure("unfit", f"lacks {', '.join(f'{k} {needs[k]}'.strip() for k in missing)}")
        others = [
            f"{name} {found} instead of {wanted}"
            for name, wanted in needs.items()
            if wanted and not f"{(found := _version_of(name))}.".startswith(f"{wanted}.")
        ]
        if others:
            raise Failure("unfit", f"has {', '.join(others)}")

    def default_options(self) -> Json:
        places = zip(
            self.description["parameters"].items(), self.description["default"], strict=True
        )
        return {name: values[place] for (name, values), place in places}

    def point_of(self, options: Json) -> list[int]:
        parameters = self.description["parameters"]
        return [values.index(options[name]) for name, values in parameters.items()]

    def configuration(self, options: Json, values: dict[str, dict[int, Any]]) -> dict[str, Any]:
        """`values` has what each parameter's positions stand for. A missing one leaves it out."""
        places = zip(self.description["parameters"], self.point_of(options), strict=True)
        return {name: values[name][place] for name, place in places if place in values[name]}


def _version_of(name: str) -> str:
    try:
        module = importlib.import_module(name)
        return str(getattr(module, "__version__", None) or importlib.metadata.version(name))
    except ImportError as error:
        raise Failure("unfit", f"cannot import {name}: {error}") from None
