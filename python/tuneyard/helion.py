"""Helion's autotuning, through the team's cache and fleet. docs/triton.md describes it."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Unpack

import helion.autotuner
import torch
import triton
from helion.autotuner.base_search import BaseAutotuner
from helion.autotuner.config_fragment import ListOf
from helion.autotuner.local_cache import LocalAutotuneCache

from tuneyard._startup import wanted_libraries
from tuneyard.errors import CacheMiss, Error, InputError
from tuneyard.functions._arrays import device_name, layout_of
from tuneyard.functions._libraries import Kernel
from tuneyard.functions._space import Space
from tuneyard.functions._triton_workload import compiler_environment
from tuneyard.functions._tuning import Winner, choose, tune, warn_of_own_tuner
from tuneyard.functions._workload import (
    GPUS,
    Code,
    Signature,
    Tuning,
    Workload,
    check_tuning,
    leaves,
)

__all__ = ["Autotuner", "autotuner", "install"]

# Those that change the code which Helion generates.
_SETTINGS = (
    "allow_warp_specialize",
    "backend",
    "dot_precision",
    "fast_math",
    "index_dtype",
    "persistent_reserved_sms",
    "static_shapes",
    "triton_do_not_specialize",
)
_Slot = tuple[str, int, int | None]
"""A key of a `helion.Config`, a place among its fragments, and an item if that is a list."""


def autotuner(**tuning: Unpack[Tuning]) -> Callable[..., "Autotuner"]:
    """For `helion.kernel(autotuner_fn=...)`."""
    check_tuning(tuning, None)
    return lambda bound, args, **_: Autotuner(bound, args, tuning)


def install(**tuning: Unpack[Tuning]) -> None:
    """Kernels defined from now on go through Tuneyard, unless they name a cache or a tuner."""
    check_tuning(tuning, None)

    def cache(search: Any, **kwargs: Any) -> Autotuner:
        return Autotuner(
            search.kernel, search.args, tuning, lambda: LocalAutotuneCache(search, **kwargs)
        )

    cache._supports_fresh_bindings = False  # type: ignore[attr-defined]
    helion.autotuner.cache_classes["Tuneyard"] = cache
    # Children inherit both, and so know the name too.
    os.environ["HELION_AUTOTUNE_CACHE"] = "Tuneyard"
    os.environ["TUNEYARD_AUTOTUNE"] = ",".join(dict.fromkeys([*wanted_libraries(), "helion"]))


class Autotuner(BaseAutotuner):  # type: ignore[misc]
    def __init__(
        self, bound: Any, args: Sequence[Any], tuning: Tuning, own: Callable[[], Any] | None = None
    ) -> None:
        """`own` makes Helion's autotuner, for a kernel that the fleet cannot take."""
        self.winner: Winner | None = None
        self._bound = bound
        self._args = args
        self._tuning = tuning
        self._own = own

    def autotune(self, *, skip_cache: bool = False) -> Any:
        overrides = self._bound.settings.autotune_config_overrides
        generation = self._bound.config_spec.create_config_generation(overrides=overrides or None)
        slots = {
            ".".join(str(part) for part in slot if part is not None): (slot, place, values)
            for slot, place, values in _slots(generation)
        }
        try:
            workload = self._workload(slots)
            if skip_cache:
                self.winner = tune(workload, workload.files(), retune=True)[0]
            else:
                self.winner = choose(workload).winner
        except Error as error:
            if self._own is None or isinstance(error, CacheMiss):
                raise
            warn_of_own_tuner(self._bound.kernel.name, "Helion", error)
            return self._own().autotune(skip_cache=skip_cache)
        flat = generation.default_flat()
        for name, value in self.winner.configuration.items():
            (_, _, item), place, _ = slots[name]
            flat[place] = (
                value if item is None else [*flat[place][:item], value, *flat[place][item + 1 :]]
            )
        return generation.unflatten(flat)

    def _workload(self, slots: dict[str, tuple[_Slot, int, list[Any]]]) -> Workload:
        kernel, settings = self._bound.kernel, self._bound.settings
        if settings.backend != "triton" or not isinstance(self._args, list | tuple):
            raise InputError("Tuneyard takes kernels of Helion's Triton back end, at one shape")
        for name in (
            "autotune_config_filter",
            "autotune_baseline_accuracy_check_fn",
            "autotune_benchmark_fn",
        ):
            if getattr(settings, name, None) is not None:
                raise InputError(f"it has an {name}, which Tuneyard would not call")
        space = Space({name: values for name, (_, _, values) in slots.items()})
        stated: Any = {
            "reference": settings.autotune_baseline_fn,
            "rtol": settings.autotune_baseline_rtol,
            "atol": settings.autotune_baseline_atol,
            "seconds": settings.autotune_budget_seconds,
        }
        tuning: Tuning = {k: v for k, v in stated.items() if v is not None} | self._tuning  # type: ignore[assignment]
        # Most of so large a space fails, and Helion holds the rest to its default too.
        if tuning.get("reference") is None:
            tuning["trusted"] = {}
        roots = {
            "function": Kernel(kernel.fn),
            "settings": {
                name: getattr(settings, name) for name in _SETTINGS if hasattr(settings, name)
            },
            "overrides": dict(sorted(settings.autotune_config_overrides.items())),
        }
        arguments = dict(zip(kernel.signature.parameters, self._args, strict=True))
        is_interpreted = triton.knobs.runtime.interpret
        return Workload(
            Code(kernel.name, "helion", roots, tuning, ["helion", "triton"]),
            space,
            _signature(arguments),
            "cpu" if is_interpreted else device_name(self._bound.env.device),
            [] if is_interpreted else GPUS,
            libraries=["torch"],
            arguments=arguments,
            more_roots=lambda: {"slots": {name: slot for name, (slot, _, _) in slots.items()}},
            environment=compiler_environment(),
        )


def _slots(generation: Any) -> Iterator[tuple[_Slot, int, list[Any]]]:
    """Each that has a choice, with its place in the flat form and its values, the default first."""
    default = generation.default_flat()
    for key, (places, _) in generation._key_to_flat_indices.items():
        for number, place in enumerate(places):
            fragment = generation.flat_spec[place]
            items = (
                enumerate(default[place])
                if isinstance(fragment, ListOf)
                else [(None, default[place])]
            )
            inner = fragment.inner if isinstance(fragment, ListOf) else fragment
            for item, usual in items:
                others = inner.search_values(256) or inner.pattern_neighbors(usual)
                if place not in generation.overridden_flat_indices and any(
                    each != usual for each in others
                ):
                    yield (key, number, item), place, [usual, *others]


def _signature(arguments: dict[str, Any]) -> Signature:
    signature = Signature(scalars=compiler_environment())
    for name, value in arguments.items():
        for path, leaf in leaves(name, value):
            if isinstance(leaf, torch.Tensor):
                signature.add_array(path, layout_of(leaf))
            elif not isinstance(leaf, float):
                signature.add_value(path, leaf)
    return signature


if "helion" in wanted_libraries():
    install()
