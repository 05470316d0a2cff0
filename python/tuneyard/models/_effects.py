"""What a model's Python changes while a tape answers its calls of PyTorch."""

import collections
import functools
from collections.abc import Callable, Collection

import torch
from torch.utils import _pytree as pytree

from tuneyard.models._owner import Model
from tuneyard.models._state import Place, State


class Effects:
    """They are held back until it is sure that the plan will run, and the model will not. Only the
    objects that a dry run has changed are watched, since a model may reach very many."""

    def __init__(self, owners: Collection[object] = (), places: Collection[Place] = ()) -> None:
        self._owners, self._places = owners, places
        self._waiting: list[Callable[[], object]] = []

    def are_known(self) -> bool:
        return bool(self._places)

    def hold_back(self, run: Callable[[], bool]) -> bool:
        """A run that fails leaves nothing. Otherwise other threads' changes stay as they are."""
        state, succeeds = State.of_only(self._owners), False
        try:
            succeeds = run()
        finally:
            changes = [x for x in state.differences() if not succeeds or x.place in self._places]
            for change in changes:
                change.put(change.old)
            self._waiting = [functools.partial(change.put, change.new) for change in changes]
        return succeeds

    def apply(self) -> None:
        waiting, self._waiting = self._waiting, []
        for effect in waiting:
            effect()


def remove_from_sequences(model: Model, tensors: Collection[torch.Tensor]) -> None:
    """What it has stored under a name or a key, its next call replaces."""
    unwanted = set(map(id, tensors))
    for each in State.of(model).objects.values():
        if isinstance(each, list | collections.deque):
            while each and not unwanted.isdisjoint(map(id, pytree.tree_leaves(each[-1]))):
                each.pop()
