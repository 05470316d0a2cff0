import threading
import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

import torch

from tuneyard.errors import NumericsError
from tuneyard.models._eager import autocast_now
from tuneyard.models._reports import Reporter
from tuneyard.models._varying import Unranged, Varying


class Fitting(Reporter, Protocol):
    def fits(self, inputs: Sequence[torch.Tensor]) -> bool: ...


T = TypeVar("T", bound=Fitting)
MOST_VARIANTS = 16


def key_of(tensors: Sequence[torch.Tensor]) -> Hashable:
    """Strides count, since they decide whether eager's `reshape` and `contiguous` are views."""
    forms = [(each.dtype, each.shape, each.stride(), each.device) for each in tensors]
    return *forms, autocast_now(), torch.get_default_dtype()


class _Range(NamedTuple):
    """The key of a variant for many shapes."""

    family: Hashable
    number: int


class Variants(Generic[T]):
    """Keeps those that have been used last, and those whose memory a CUDA graph reads. Safe from
    several threads."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, T] = OrderedDict()
        self._keeping = threading.Lock()
        self._making = threading.RLock()
        self._unranged: set[Hashable] = set()
        self._has_fixed = False
        self.made = 0

    def get(
        self,
        family: Hashable,
        inputs: Sequence[torch.Tensor],
        make: Callable[[Varying | None], T],
        varying: Callable[[], Varying | None] = lambda: None,
    ) -> T:
        """`family` is all that tells calls apart but their tensors. A new variant serves the sizes
        that `varying` gives, if the model allows. Calls of the variants that there are do not wait
        while another is made."""
        family = family, key_of(())
        if (found := self._find(family, inputs)) is not None:
            return found
        with self._making:
            if (found := self._find(family, inputs)) is not None:
                return found
            if (wanted := varying()) and (made := self._make_ranged(family, inputs, make, wanted)):
                return self._keep(_Range(family, self.made), made)
            return self._keep((family, key_of(inputs)), make(None))

    def all(self) -> list[T]:
        """The latest is last."""
        with self._keeping:
            return list(self._kept.values())

    def drop(self, variant: T) -> None:
        with self._keeping:
            for key in [key for key, each in self._kept.items() if each is variant]:
                del self._kept[key]

    def _find(self, family: Hashable, inputs: Sequence[torch.Tensor]) -> T | None:
        key = (family, key_of(inputs)) if self._has_fixed else None
        with self._keeping:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
            ranged = [
                x for x in self._kept.items() if type(x[0]) is _Range and x[0].family == family
            ]
        for its_key, variant in reversed(ranged):
            if variant.fits(inputs):
                with self._keeping:
                    if its_key in self._kept:
                        self._kept.move_to_end(its_key)
                return variant
        return None

    def _make_ranged(
        self,
        family: Hashable,
        inputs: Sequence[torch.Tensor],
        make: Callable[[Varying | None], T],
        wanted: Varying,
    ) -> T | None:
        # Each such attempt takes a capture, so one that fails is not repeated.
        layouts = family, *(each.is_contiguous() for each in inputs)
        if layouts in self._unranged or not (possible := wanted.at(inputs)):
            return None
        try:
            if (made := make(possible)).fits(inputs):
                return made
            reason = "a model writes in place or looks at strides, and an input has gaps"
        except (Unranged, NumericsError) as error:
            reason = str(error)
        self._unranged.add(layouts)
        warnings.warn(f"tuneyard compiles for each shape, since {reason}", stacklevel=2)
        return None

    def _keep(self, key: Hashable, made: T) -> T:
        with self._keeping:
            self.made += 1
            self._has_fixed |= type(key) is not _Range
            self._kept[key] = made
            for old_key, old in list(self._kept.items())[:-MOST_VARIANTS]:
                if not old.report()["captured"]:
                    del self._kept[old_key]
        return made
