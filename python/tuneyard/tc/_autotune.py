import copy
from typing import Unpack

from tuneyard._settings import File, Settings
from tuneyard.errors import InputError
from tuneyard.tc._arguments import Input, Options
from tuneyard.tc._executor import Executor, compile
from tuneyard.tc.tclib import MappingOptions, MappingOptionsCache, Tuner, TunerConfig


def autotune(
    tc: str,
    entry_point: str,
    *inputs: Input,
    starting_options: Options | None = None,
    tuner_config: TunerConfig | None = None,
    cache_filename: File | None = None,
    load_from_cache: bool = False,
    store_to_cache: bool = False,
    **settings: Unpack[Settings],
) -> MappingOptions:
    """Returns the fastest options that a search finds.

    With `load_from_cache`, it starts from the winner in `cache_filename`, if that has one, and
    spends its budget anew to improve on it. With `store_to_cache`, it adds its own to that file.
    """
    if (load_from_cache or store_to_cache) != bool(cache_filename):
        raise InputError("cache_filename goes with load_from_cache or store_to_cache")
    start = "default" if starting_options is None else starting_options
    file = MappingOptionsCache(cache_filename or "")
    if load_from_cache and (loaded := file.load(tc, entry_point, inputs, 1)):
        start = loaded[0]
        tuner_config = copy.deepcopy(tuner_config or TunerConfig()).retune()
    tuner = Tuner(tc, cache_filename if store_to_cache else None, **settings)
    return tuner.tune(entry_point, inputs, start, tuner_config)


def autotune_and_compile(
    tc: str,
    entry_point: str,
    *inputs: Input,
    starting_options: Options | None = None,
    tuner_config: TunerConfig | None = None,
    cache_filename: File | None = None,
    load_from_cache: bool = False,
    store_to_cache: bool = False,
    **settings: Unpack[Settings],
) -> Executor:
    """As `autotune`, and compiles the winner."""
    best = autotune(
        tc,
        entry_point,
        *inputs,
        starting_options=starting_options,
        tuner_config=tuner_config,
        cache_filename=cache_filename,
        load_from_cache=load_from_cache,
        store_to_cache=store_to_cache,
        **settings,
    )
    return compile(tc, entry_point, best, *inputs, **settings)
