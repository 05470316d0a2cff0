"""Defs that are compiled as they meet new inputs."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias, Unpack

from tuneyard._settings import File, Settings
from tuneyard.errors import CacheMiss
from tuneyard.tc._arguments import Input, Options, Outputs, Results
from tuneyard.tc._autotune import autotune
from tuneyard.tc.tclib import (
    CompilationCache,
    MappingOptions,
    MappingOptionsCache,
    TunerConfig,
    parse_defs,
)

Factory: TypeAlias = Callable[..., Options | None]
"""Gives the options for `(tc, entry_point, *inputs)`."""


class TC:
    """Has a method for each def, which is called as an Executor is."""

    def __init__(
        self,
        tc: str,
        mapping_options_factory: Factory | Options = "best",
        **settings: Unpack[Settings],
    ) -> None:
        # A def may have any name, so what a call needs is kept out of the attributes' way.
        self.__parts = tc, mapping_options_factory, CompilationCache(tc, **settings), settings
        self.tc, self.mapping_options_factory, self.compilation_cache, _ = self.__parts
        for name in parse_defs(tc):
            vars(self)[name] = functools.partial(self, name)

    def __call__(
        self, entry_point: str, *inputs: Input, outputs: Outputs = None, unchecked: bool = False
    ) -> Results:
        source, factory, cache, _ = self.__parts
        executor = cache._executors.find(entry_point, inputs, False)
        if executor is None:
            options = factory(source, entry_point, *inputs) if callable(factory) else factory
            if options is None:
                raise CacheMiss(f"the factory has no options for {entry_point} on these inputs")
            executor = cache._add(entry_point, inputs, options)
        return (executor.unchecked_run if unchecked else executor.run)(inputs, outputs)

    def __getattr__(self, name: str) -> Callable[..., Results]:
        raise AttributeError(f"there is no def called '{name}'")

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy compiles for itself."""
        source, factory, _, settings = self.__parts
        return functools.partial(TC, **settings), (source, factory)


def define(
    tc: str, mapping_options_factory: Factory | Options = "best", **settings: Unpack[Settings]
) -> TC:
    """An object with a method for each def. In place of a factory, it takes options for all."""
    return TC(tc, mapping_options_factory, **settings)


def _naive(tc: str, entry_point: str, *inputs: Input) -> MappingOptions:
    return MappingOptions("naive")


def _loaded(file: File, tc: str, entry_point: str, *inputs: Input) -> MappingOptions | None:
    return next(iter(MappingOptionsCache(file).load(tc, entry_point, inputs, 1)), None)


def make_naive_options_factory() -> Factory:
    return _naive


def make_load_from_cache_options_factory(cache_filename: File) -> Factory:
    """Gives the file's fastest winner, or None."""
    return functools.partial(_loaded, cache_filename)


def make_autotuned_options_factory(
    starting_options: Options | None = None,
    tuner_config: TunerConfig | None = None,
    cache_filename: File | None = None,
    load_from_cache: bool = False,
    store_to_cache: bool = False,
    **settings: Unpack[Settings],
) -> Factory:
    """Calls `autotune` with these."""
    return functools.partial(
        autotune,
        starting_options=starting_options,
        tuner_config=tuner_config,
        cache_filename=cache_filename,
        load_from_cache=load_from_cache,
        store_to_cache=store_to_cache,
        **settings,
    )
