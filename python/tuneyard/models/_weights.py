"""Keeping a plan's folded and packed weights in step with the module's."""

import operator
import weakref
from collections.abc import Sequence
from typing import Any

import torch

from tuneyard import _core
from tuneyard.errors import InputError
from tuneyard.models._capture import CAPTURING
from tuneyard.models._graph import Weight
from tuneyard.models._owner import Model, owner_of
from tuneyard.models._structure import Structure
from tuneyard.models._trees import describe_tensor

Place = tuple[dict[str, Any], str]
"""One of a module's dictionaries, and a key."""

_version_of = operator.attrgetter("_version")

_loads: weakref.WeakKeyDictionary[torch.nn.Module, int] = weakref.WeakKeyDictionary()
"""How often each has loaded a state. PyTorch counts no writes to tensors of inference mode."""


class Outdated(InputError):
    """The module has changed in a way that needs another graph."""


class Weights:
    """What the weights were when the plan last took them."""

    held: list[torch.Tensor]
    """Aliases, which keep the memory alive when a parameter's `.data` is replaced."""

    def __init__(
        self, model: Model, weights: Sequence[Weight], structure: Structure | None = None
    ) -> None:
        owner = owner_of(model)
        self._names = [weight.name for weight in weights]
        self._forms = [_form(weight.tensor) for weight in weights]
        self._places = [_places_of(owner, weight.paths) for weight in weights]
        self._structure = structure or Structure(owner)
        self._uncounted = [each for each in owner.modules() if _has_inference_tensors(each)]
        for module in self._uncounted:
            if _count_load not in module._load_state_dict_post_hooks.values():
                module.register_load_state_dict_post_hook(_count_load)
        places = [place for places in self._places for place in places]
        self._tables = [table for table, _ in places]
        self._keys = [key for _, key in places]
        self.tensors = [weight.tensor for weight in weights]
        self._take(self.in_module())
        self.note_seen()

    def is_in_module(self, index: int) -> bool:
        return bool(self._places[index])

    def have_changed(self) -> bool:
        try:
            found = map(operator.getitem, self._tables, self._keys)
            is_in_place = all(map(operator.is_, found, self._in_places))
        except KeyError:
            return True
        return not is_in_place or bool(self._structure.change()) or self._state() != self._seen

    def hand_to(self, plan: _core.Model, even_if_unchanged: bool = False) -> None:
        # The fakes that a capture on another thread puts into the module are gone after it.
        with CAPTURING:
            if not even_if_unchanged and not self.have_changed():
                return
            # Until the plan has them, other threads must come here too.
            self._seen = None
            still_in_use = self.held
            self._take(self.in_module())
            state = self._state()
            try:
                plan.set_weights(self.held)
            except BaseException:
                self.held = still_in_use
                raise
            self._seen = state

    def put_back(self) -> None:
        """After a forward that has assigned to a buffer."""
        for table, key, tensor in zip(self._tables, self._keys, self._in_places, strict=True):
            table[key] = tensor

    def note_seen(self) -> None:
        self._seen = self._state()

    def _state(self) -> tuple[list[int | None], int] | None:
        counts = [*map(_version_of, self._counted), *map(_loads.get, self._uncounted)]
        return counts, _core.fingerprint(self.tensors)

    def _take(self, tensors: list[torch.Tensor]) -> None:
        self.tensors = tensors
        self.held = [tensor.detach().resolve_conj().resolve_neg() for tensor in tensors]
        self._counted = [tensor for tensor in tensors if not tensor.is_inference()]
        self._in_places = list(map(operator.getitem, self._tables, self._keys))

    def in_module(self) -> list[torch.Tensor]:
        if change := self._structure.change():
            raise Outdated(f"{change}; compile it again")
        current = []
        for i, name in enumerate(self._names):
            first, *rest = [table.get(key) for table, key in self._places[i]] or [self.tensors[i]]
            if _form(first) != self._forms[i]:
                raise Outdated(
                    f"the weight {name} was {self._forms[i]}, but is now {_form(first)}; "
                    "compile the model again"
                )
            assert first is not None
            if not all(isinstance(each, torch.Tensor) and first.is_set_to(each) for each in rest):
                raise Outdated(f"the weight {name} is no longer tied; compile the model again")
            current.append(first)
        return current


def _has_inference_tensors(module: torch.nn.Module) -> bool:
    own = [*module._parameters.values(), *module._buffers.values()]
    return any(each is not None and each.is_inference() for each in own)


def _count_load(module: torch.nn.Module, _keys: object) -> None:
    _loads[module] = _loads.get(module, 0) + 1


def _form(tensor: object) -> str:
    if not isinstance(tensor, torch.Tensor):
        return "no tensor"
    return describe_tensor(tensor.dtype, tensor.shape, tensor.device)


def _places_of(root: torch.nn.Module, paths: Sequence[str]) -> list[Place]:
    places: list[Place] = []
    for path in paths:
        *parents, key = path.split(".")
        owner: object = root
        for parent in parents:
            owner = getattr(owner, parent, None)
        if isinstance(owner, torch.nn.Module):
            tables = (owner._parameters, owner._buffers, vars(owner))
            places += [(each, key) for each in tables if isinstance(each.get(key), torch.Tensor)]
    return places
