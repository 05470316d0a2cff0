"""Quantised weights. torchao's are tensor subclasses that wrap plain tensors, which become a plan's
weights. PyTorch's legacy quantised modules hide theirs, so they run eagerly."""

import dataclasses
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from tuneyard import _core

AFFINE = ("dequantize_affine", "quantize_affine", "choose_qparams_affine")
"""torchao's own operators, which are made of PyTorch's."""


def is_wrapper(tensor: object) -> bool:
    return isinstance(tensor, torch.Tensor) and bool(is_traceable_wrapper_subclass(tensor))


def parts_of(tensor: Any, path: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    """The plain tensors within a wrapper, with paths such as `weight.qdata`."""
    for name in tensor.__tensor_flatten__()[0] if is_wrapper(tensor) else ():
        part = getattr(tensor, name)
        if is_wrapper(part):
            yield from parts_of(part, f"{path}.{name}")
        elif isinstance(part, torch.Tensor):
            yield f"{path}.{name}", part


def finding_parts(find: Callable[[], Sequence[Any]]) -> Callable[[], Sequence[Any]]:
    """Gives `find`'s tensors, and then the parts of its wrappers that it lacks."""
    found = find()
    known = set(map(id, found))
    places = []
    for i, tensor in enumerate(found):
        for path, part in parts_of(tensor):
            if id(part) not in known:
                known.add(id(part))
                places.append((i, operator.attrgetter(path[1:])))
    if not places:
        return find

    def find_more() -> Sequence[Any]:
        now = find()
        return [*now, *[part_of(now[i]) for i, part_of in places]]

    return find_more


class WrapperAttributes:
    """Of the wrappers among some tensors: their parts and their settings."""

    def __init__(self, tensors: Sequence[torch.Tensor]) -> None:
        self._containers: list[Any] = []
        self._add_within(tensors)
        self._snapshot = _core.Snapshot(self._containers)
        self._seen = self._members()

    def have_changed(self) -> bool:
        if self._snapshot.holds():
            return False
        now = self._members()
        return len(now) != len(self._seen) or not all(map(operator.is_, now, self._seen))

    def _members(self) -> list[object]:
        return [*itertools.chain.from_iterable(map(_values_in, self._containers))]

    def _add_within(self, values: Iterable[Any]) -> None:
        for value in values:
            if isinstance(value, list | tuple):
                self._containers.append(value)
            elif is_wrapper(value) or (
                dataclasses.is_dataclass(value) and hasattr(value, "__dict__")
            ):
                self._containers.append(vars(value))
            else:
                continue
            self._add_within(_values_in(self._containers[-1]))


def _values_in(container: Iterable[object]) -> Iterable[object]:
    return container.values() if isinstance(container, dict) else container


def paths_of_parts(program: ExportedProgram) -> dict[str, str]:
    """By the name that PyTorch gives each as it unwraps the parameters of `program`."""
    paths = {}
    for path, tensor in program.state_dict.items():
        module, dot, name = path.rpartition(".")
        for number, (own, _) in enumerate(parts_of(tensor, path)):
            paths[f"{module}{dot}parametrizations.{name}.original{number}"] = own
    return paths


def affine_operators() -> list[Any]:
    """A graph has their decompositions, so that it can be fused, and run without torchao."""
    found = [getattr(torch.ops.torchao, name, None) for name in AFFINE]
    return [each.default for each in found if each is not None]


def why_legacy(owner: torch.nn.Module) -> str:
    """Empty unless `owner` has one of the quantised modules of `torch.ao`."""
    for path, module in owner.named_modules():
        package = type(module).__module__
        is_quantised = package.startswith("torch.ao.nn.") and ".quantized." in package
        has_packed = any(isinstance(x, torch.ScriptObject) for x in vars(module).values())
        if is_quantised and (has_packed or type(module).__name__ == "Quantize"):
            return (
                f"its module {path.removesuffix('._packed_params') or type(module).__name__} is "
                "quantised with torch.ao.quantization, which hides its weights; quantise the "
                "float model with torchao instead, as in quantize_(model, Int8WeightOnlyConfig())"
            )
    return ""
