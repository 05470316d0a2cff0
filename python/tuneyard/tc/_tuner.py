import os
from collections.abc import Sequence
from typing import Self, Unpack

from tuneyard import _core
from tuneyard._progress import Progress
from tuneyard._settings import File, Settings, settings_of
from tuneyard.errors import InputError
from tuneyard.tc._arguments import Inputs, Options, options_of

# Tensor Comprehensions' own, for a config that gives only one of the two.
USUAL_GENERATIONS = 25
USUAL_POPULATION = 100
LARGEST_COUNT = 2**31 - 1


def _whole(name: str, value: int, least: int = 0, most: int = LARGEST_COUNT) -> int:
    if not hasattr(value, "__index__") or not least <= value <= most:
        raise InputError(f"{name} takes a whole number from {least} to {most}, not {value!r}")
    return int(value)


class TunerConfig:
    """How to search. Each setter returns the config itself."""

    def __init__(self) -> None:
        self._generations: int | None = None
        self._population: int | None = None
        self._search: dict[str, object] = {}
        self._settings: Settings = {}

    def generations(self, count: int) -> Self:
        """Times `pop_size`, the most trials, counting those of earlier searches."""
        self._generations = _whole("generations", count)
        return self

    def pop_size(self, count: int) -> Self:
        self._population = _whole("pop_size", count, least=1)
        return self

    def seconds(self, limit: float) -> Self:
        return self._set(seconds=limit)

    def level(self, level: int) -> Self:
        """The budget, from 0 to 5, if there is no other."""
        self._settings["level"] = _whole("level", level, most=5)
        return self

    def retune(self, on: bool = True) -> Self:
        """Spends the budget anew, even if there is a winner."""
        return self._set(retune=bool(on))

    def threads(self, count: int) -> Self:
        """The most compilers that a local worker runs at once."""
        return self._set(threads=_whole("threads", count, least=1))

    def devices(self, ordinals: str | Sequence[int]) -> Self:
        """The GPUs that a local worker may use, as in "0,1"."""
        words = ordinals.split(",") if isinstance(ordinals, str) else map(str, ordinals)
        numbers = [word.strip() for word in words]
        if not all(each.isdecimal() for each in numbers):
            raise InputError(f'devices takes numbers of GPUs, as in "0,1", not {ordinals!r}')
        return self._set(devices=[_whole("devices", int(each)) for each in numbers])

    def coordinator(self, address: str) -> Self:
        self._settings["coordinator"] = address
        return self

    def strategy(self, name: str) -> Self:
        return self._set(strategy=name)

    def target(self, selector: str) -> Self:
        """The hardware to tune for, as the command line's --device."""
        return self._set(target=selector)

    def seed(self, seed: int) -> Self:
        return self._set(seed=_whole("seed", seed, most=2**63 - 1))

    def logtostderr(self, on: bool) -> Self:
        _core.set_log_level("debug" if on else "warning")
        return self

    def stderrthreshold(self, severity: int) -> Self:
        """From 0 to 3: information, warnings, errors, and errors again."""
        levels = ("info", "warning", "error", "error")
        _core.set_log_level(levels[_whole("stderrthreshold", severity, most=3)])
        return self

    # Our strategies have no such knobs, so these four only check their values.

    def crossover_rate(self, percent: int) -> Self:
        _whole("crossover_rate", percent, most=100)
        return self

    def mutation_rate(self, percent: int) -> Self:
        _whole("mutation_rate", percent, most=100)
        return self

    def number_elites(self, count: int) -> Self:
        _whole("number_elites", count)
        return self

    def tuner_min_launch_total_threads(self, count: int) -> Self:
        _whole("tuner_min_launch_total_threads", count)
        return self

    def _set(self, **values: object) -> Self:
        self._search = self._search | values
        return self

    def _search_into(self, cache_file: str) -> _core.Search:
        trials = None
        if self._generations is not None or self._population is not None:
            generations = USUAL_GENERATIONS if self._generations is None else self._generations
            trials = generations * (self._population or USUAL_POPULATION)
        return _core.Search(trials=trials, cache_file=cache_file, **self._search)


class Tuner:
    """Searches for the fastest options of the defs in `tc`. Winners go to the coordinator's cache,
    and to `cache_file` if there is one."""

    def __init__(
        self, tc: str, cache_file: File | None = None, **settings: Unpack[Settings]
    ) -> None:
        self._source = tc
        self._cache_file = os.fspath(cache_file or "")
        self._settings = settings
        self.result: _core.Result | None = None
        """Of the latest search."""

    def tune(
        self,
        entry_point: str,
        inputs: Inputs,
        start: Options = "default",
        config: TunerConfig | None = None,
    ) -> _core.MappingOptions:
        """Returns the winner. Ctrl-C stores the best so far, and raises KeyboardInterrupt."""
        config = TunerConfig() if config is None else config
        if not isinstance(config, TunerConfig):
            raise InputError(f"the config must be a TunerConfig, not {type(config).__name__}")
        search = config._search_into(self._cache_file)
        settings = settings_of(self._settings | config._settings)
        with Progress() as show:
            result = _core.tune(
                self._source, entry_point, inputs, options_of(start), search, settings, show
            )
        self.result = result
        return options_of(result.options)


class MappingOptionsCache:
    """Reads the file that a Tuner adds its winners to."""

    def __init__(self, cache_file: File) -> None:
        self._cache_file = os.fspath(cache_file)

    def load(
        self, tc: str, entry_point: str, inputs: Inputs, n: int = 1
    ) -> list[_core.MappingOptions]:
        """Up to `n` winners for such inputs on their hardware class, the fastest first."""
        return _core.load_options(self._cache_file, tc, entry_point, inputs, n)
