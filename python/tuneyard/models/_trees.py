"""Nested arguments and results: flattening them, telling them apart, and saving their structure."""

import ast
import collections
import enum
import numbers
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
from torch.utils import _pytree as pytree

from tuneyard.errors import InputError
from tuneyard.models._caches import opened
from tuneyard.models._operators import Json, type_name

CONSTANTS = (type(None), numbers.Number, str, bytes, enum.Enum, torch.dtype, torch.device)


class Call(NamedTuple):
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]

    def flatten(self) -> tuple[str, Sequence[torch.Tensor]]:
        """A text for all but the tensors, which is empty if there is nothing else, and those."""
        for argument in self.args:
            if not isinstance(argument, torch.Tensor):
                break
        else:
            if not self.kwargs:
                return "", self.args
        tensors: list[torch.Tensor] = []
        words = [_outline(each, tensors) for each in self.args]
        words += [f"{key}={_outline(self.kwargs[key], tensors)}" for key in sorted(self.kwargs)]
        return ", ".join(words), tensors

    def with_tensors(self, tensors: Sequence[torch.Tensor]) -> "Call":
        remaining = iter(tensors)
        nested = (self.args, dict(sorted(self.kwargs.items())))
        args, kwargs = pytree.tree_map_only(torch.Tensor, lambda _: next(remaining), nested)
        return Call(args, {key: kwargs[key] for key in self.kwargs})


def _outline(argument: object, tensors: list[torch.Tensor]) -> str:
    if isinstance(argument, torch.Tensor):
        tensors.append(argument)
        return "<tensor>"
    if isinstance(argument, CONSTANTS):
        return repr(argument)
    children, tree = pytree.tree_flatten(argument, is_leaf=lambda each: each is not argument)
    if opened(argument) is not argument:
        raise InputError("an example cannot have a key-value cache; compile without, or use tt.jit")
    if tree.is_leaf():
        raise InputError(
            "arguments must be tensors, numbers, strings, None or containers of them, "
            f"not {type(argument).__name__}"
        )
    words = [_outline(child, tensors) for child in children]
    if tree.type is dict:
        pairs = zip(tree.context, words, strict=True)
        return "{" + ", ".join(f"{key!r}: {word}" for key, word in pairs) + "}"
    context = "" if isinstance(tree.context, type | None) else repr(tree.context)
    return f"{type(argument).__name__}{context}({', '.join(words)})"


def describe_call(outline: str, tensors: Sequence[str]) -> str:
    """As in "(float32(2,3), scale=2)"."""
    for tensor in tensors if outline else ():
        outline = outline.replace("<tensor>", tensor, 1)
    return f"({outline or ', '.join(tensors)})"


def describe_tensor(dtype: torch.dtype, shape: Sequence[int | str], device: torch.device) -> str:
    place = "" if device.type == "cpu" else f" on {device}"
    return f"{type_name(dtype)}({','.join(map(str, shape))}){place}"


class Fields(dict[str, Any]):
    """Stands for a saved result whose class this process has not imported."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


pytree.register_pytree_node(
    Fields,
    lambda fields: (list(fields.values()), list(fields)),
    lambda values, keys: Fields(zip(keys, values, strict=True)),
    serialized_type_name="tuneyard.Fields",
)


@dataclass
class Nesting:
    """What a model returns, apart from its tensors."""

    tree: pytree.TreeSpec
    constants: dict[int, object]
    """By their position among the leaves."""

    @classmethod
    def split(cls, result: object) -> tuple[Self, list[torch.Tensor]]:
        leaves, tree = pytree.tree_flatten(result)
        parts = list(map(opened, leaves))
        if any(a is not b for a, b in zip(leaves, parts, strict=True)):
            leaves, tree = pytree.tree_flatten(tree.unflatten(parts))
        constants = {i: each for i, each in enumerate(leaves) if not isinstance(each, torch.Tensor)}
        for each in constants.values():
            if isinstance(each, torch.SymInt | torch.SymFloat | torch.SymBool):
                raise InputError(
                    "the model returns a number that depends on the data or on a size that varies"
                )
            if not isinstance(each, CONSTANTS):
                raise InputError(
                    "results must be tensors, numbers, strings, None or containers of them, "
                    f"not {type(each).__name__}"
                )
        return cls(tree, constants), [each for each in leaves if isinstance(each, torch.Tensor)]

    def join(self, tensors: list[Any]) -> Any:
        for position, constant in self.constants.items():
            tensors.insert(position, constant)
        return tensors[0] if self.tree.is_leaf() else self.tree.unflatten(tensors)

    def to_json(self) -> Json:
        constants = [[at, _constant_to_text(each)] for at, each in self.constants.items()]
        return {"tree": _tree_to_json(self.tree), "constants": constants}

    @classmethod
    def from_json(cls, saved: Json) -> Self:
        constants = {at: _constant_from_text(text) for at, text in saved["constants"]}
        return cls(_tree_from_json(saved["tree"]), constants)


def _constant_to_text(constant: object) -> str:
    text = repr(constant)
    try:
        _constant_from_text(text)
    except (ValueError, SyntaxError):
        raise InputError(f"the model returns {text}, which an artifact cannot hold") from None
    return text


def _constant_from_text(text: str) -> object:
    if isinstance(dtype := vars(torch).get(text.removeprefix("torch.")), torch.dtype):
        return dtype
    if device := re.fullmatch(r"device\(type='(\w+)'(?:, index=(\d+))?\)", text):
        return torch.device(":".join(filter(None, device.groups())))
    return float(text) if text in ("inf", "-inf", "nan") else ast.literal_eval(text)


def _tree_to_json(tree: pytree.TreeSpec) -> Json | None:
    if tree.is_leaf():
        return None
    children = {"children": [_tree_to_json(child) for child in tree.children()]}
    if tree.type is collections.namedtuple:
        return children | {"name": tree.context.__name__, "fields": tree.context._fields}
    name = f"{tree.type.__module__}.{tree.type.__qualname__}"
    return children | {"type": name, "context": _constant_to_text(tree.context)}


def _tree_from_json(saved: Json | None) -> pytree.TreeSpec:
    """Classes are looked for among those that are registered; an artifact imports nothing."""
    if saved is None:
        return pytree.tree_structure(0)
    children = [_tree_from_json(child) for child in saved["children"]]
    if "fields" in saved:
        made = collections.namedtuple(saved["name"], saved["fields"])  # type: ignore[misc]
        return pytree.TreeSpec(collections.namedtuple, made, children)
    context = _constant_from_text(saved["context"])
    for kind in pytree.SUPPORTED_NODES:
        if f"{kind.__module__}.{kind.__qualname__}" == saved["type"]:
            return pytree.TreeSpec(kind, context, children)
    # A dataclass has the names of its fields, and then of those that are None.
    for keys in (context, *(context[:1] if isinstance(context, list) else ())):
        is_named = isinstance(keys, list) and all(isinstance(key, str) for key in keys)
        if is_named and isinstance(keys, list) and len(keys) == len(children):
            return pytree.TreeSpec(Fields, keys, children)
    raise InputError(f"the model returns a {saved['type']}; import that before loading it")
