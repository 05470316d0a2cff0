import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

import torch

from tuneyard.models._eager import autocast_now
from tuneyard.models._reports import Reporter

T = TypeVar("T", bound=Reporter)

MOST_VARIANTS = 16


def key_of(tensors: Sequence[torch.Tensor]) -> Hashable:
    """Strides count, since they decide whether eager's `reshape` and `contiguous` are views."""
    forms = [(each.dtype, each.shape, each.stride(), each.device) for each in tensors]
    return *forms, autocast_now(), torch.get_default_dtype()


class Variants(Generic[T]):
    """Keeps those that have been used last, and those whose memory a CUDA graph reads. Safe from
    several threads."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, T] = OrderedDict()
        self._keeping = threading.Lock()
        self._making = threading.RLock()
        self.made = 0

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """Calls of the variants that there are do not wait while another is made."""
        if (found := self._find(key)) is not None:
            return found
        with self._making:
            if (found := self._find(key)) is not None:
                return found
            made = make()
            with self._keeping:
                self.made += 1
                self._kept[key] = made
                for old_key, old in list(self._kept.items())[:-MOST_VARIANTS]:
                    if not old.report()["captured"]:
                        del self._kept[old_key]
            return made

    def all(self) -> list[T]:
        """The latest is last."""
        with self._keeping:
            return list(self._kept.values())

    def drop(self, key: Hashable) -> None:
        with self._keeping:
            self._kept.pop(key, None)

    def _find(self, key: Hashable) -> T | None:
        with self._keeping:
            if key in self._kept:
                self._kept.move_to_end(key)
            return self._kept.get(key)
