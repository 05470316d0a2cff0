"""Keeping the weights that a plan has in step with the model's."""

import operator
import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch

from tuneyard import _core
from tuneyard.errors import InputError
from tuneyard.models._capture import CAPTURING
from tuneyard.models._graph import Weight
from tuneyard.models._quantised import finding_parts, is_wrapper
from tuneyard.models._trees import describe_tensor

Finder = Callable[[], Sequence[Any]]
"""Gives what stands now in each place where the model had a tensor."""

_version_of = operator.attrgetter("_version")

_loads: weakref.WeakKeyDictionary[torch.nn.Module, int] = weakref.WeakKeyDictionary()
"""How often each has loaded a state. PyTorch counts no writes to tensors of inference mode."""


class Outdated(InputError):
    """The model has changed in a way that needs another capture."""


class Weights:
    """What the weights were when the plan last took them. A plan reads them at each call, so only
    their addresses matter. If they are frozen it has copies, and PyTorch's count of writes matters
    too."""

    found: Sequence[torch.Tensor]
    """All that `find` gave, of which some may be no weights."""
    tensors: list[torch.Tensor]
    held: list[torch.Tensor]
    """Aliases, which keep the memory alive when a parameter's `.data` is replaced."""

    def __init__(
        self, weights: Sequence[Weight], find: Finder, owner: torch.nn.Module, is_frozen: bool
    ) -> None:
        self._names = [weight.name for weight in weights]
        self._forms = [_form(weight.tensor) for weight in weights]
        self._find = find = finding_parts(find)
        self._is_frozen = is_frozen
        is_uncounted = is_frozen and any(weight.tensor.is_inference() for weight in weights)
        self._uncounted = list(owner.modules()) if is_uncounted else []
        for module in self._uncounted:
            if _count_load not in module._load_state_dict_post_hooks.values():
                module.register_load_state_dict_post_hook(_count_load)
        found = find()
        places = defaultdict(list)
        for place, tensor in enumerate(found):
            places[window_of(tensor)].append(place)
        matches = [places[window_of(weight.tensor)] for weight in weights]
        self._places = {i: match[0] for i, match in enumerate(matches) if len(match) == 1}
        # Of the rest, the graph may have built in a size, or that two of them are one.
        followed = set(self._places.values())
        self._fixed = {i: (x, window_of(x)) for i, x in enumerate(found) if i not in followed}
        self.tensors = [weight.tensor for weight in weights]
        self._take(found)
        self.note_seen()

    def have_changed(self) -> bool:
        try:
            is_in_place = all(map(operator.is_, self._find(), self.found))
        except (LookupError, AttributeError, TypeError):
            return True
        return not is_in_place or self.have_changed_within()

    def have_changed_within(self) -> bool:
        """If `find` is known to give the same tensors."""
        return self._are_copies or self._state() != self._seen

    def hand_to(self, plan: _core.Model, even_if_unchanged: bool = False) -> None:
        """Raises Outdated."""
        # The fakes that a capture on another thread puts into the module are gone after it.
        with CAPTURING:
            if not even_if_unchanged and not self.have_changed():
                return
            # Until the plan has them, other threads must come here too.
            self._seen = None
            still_in_use = self.held
            try:
                found = self._find()
            except (LookupError, AttributeError, TypeError) as error:
                raise Outdated(f"a tensor is gone ({error})") from None
            self._take(found)
            state = self._state()
            try:
                plan.set_weights(self.held)
            except BaseException:
                self.held = still_in_use
                raise
            self._seen = state

    def note_seen(self) -> None:
        self._seen = self._state()

    def _state(self) -> Hashable:
        addresses = _core.fingerprint(self._strided)
        if not self._is_frozen:
            return addresses
        loads = tuple(map(_loads.get, self._uncounted)) if self._uncounted else ()
        return addresses, loads, *map(_version_of, self._counted)

    def _take(self, found: Sequence[Any]) -> None:
        tensors = list(self.tensors)
        for i, place in self._places.items():
            tensors[i] = found[place]
            if (form := _form(tensors[i])) != self._forms[i]:
                raise Outdated(
                    f"the weight {self._names[i]} was {self._forms[i]}, but is now {form}"
                )
        for place, (tensor, window) in self._fixed.items():
            if found[place] is not tensor or window_of(tensor) != window:
                raise Outdated("a tensor that is tied to another, or is no weight, has changed")
        self.found, self.tensors = found, tensors
        self.held = [tensor.detach().resolve_conj().resolve_neg() for tensor in tensors]
        self._are_copies = not self._is_frozen and any(x.is_conj() or x.is_neg() for x in tensors)
        self._strided = tuple(filter(is_strided, found))
        self._counted = [tensor for tensor in tensors if not tensor.is_inference()]


def window_of(tensor: torch.Tensor) -> Hashable:
    """It is the same for a tensor and for the detached one that torch.export may have made."""
    if not is_strided(tensor) or tensor.numel() == 0:
        return id(tensor), tensor.dtype, tensor.shape
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride(), tensor.device


def is_strided(tensor: torch.Tensor) -> bool:
    is_special = tensor.is_nested or tensor.is_quantized or tensor.is_meta or is_wrapper(tensor)
    return tensor.layout == torch.strided and not is_special


def _count_load(module: torch.nn.Module, _keys: object) -> None:
    _loads[module] = _loads.get(module, 0) + 1


def _form(tensor: object) -> str:
    if not isinstance(tensor, torch.Tensor):
        return "no tensor"
    form = describe_tensor(tensor.dtype, tensor.shape, tensor.device)
    return f"{form} as {type(tensor).__name__}" if is_wrapper(tensor) else form
