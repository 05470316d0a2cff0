from typing import Unpack

from tuneyard import _core
from tuneyard._settings import Settings, settings_of
from tuneyard.tc import tclib
from tuneyard.tc._arguments import Input, Options, Outputs, Results, options_of


class Executor:
    """A def, compiled for some inputs. Safe from several threads, and on a CPU after a fork."""

    def __init__(self, executor: _core.TcExecutor) -> None:
        self.executor = executor

    def __call__(self, *inputs: Input, outputs: Outputs = None, unchecked: bool = False) -> Results:
        if unchecked:
            return self.executor.unchecked_run(inputs, outputs)
        return self.executor.run(inputs, outputs)

    def __repr__(self) -> str:
        return f"<Executor on {self.hardware}, with {self.origin} options>"

    @property
    def options(self) -> _core.MappingOptions:
        """Exactly those that it runs for the inputs that it was compiled with."""
        return self.executor.options

    @property
    def ranges(self) -> dict[int, _core.MappingOptions]:
        """For a def with bounds: the options from each product of those sizes on."""
        return self.executor.ranges

    @property
    def origin(self) -> str:
        """Of the options: given, cached, stale, unconfirmed, tuned, adapted or default."""
        return self.executor.origin

    @property
    def tier(self) -> str:
        """That had the winner: memory, local, redis, coordinator or none."""
        return self.executor.tier

    @property
    def trials(self) -> int:
        """That the compile call has measured."""
        return self.executor.trials

    @property
    def seconds(self) -> float:
        """The winner's measured time, or 0."""
        return self.executor.seconds

    @property
    def hardware(self) -> str:
        """Its hardware class."""
        return self.executor.hardware

    @property
    def code(self) -> str:
        """The generated source."""
        return self.executor.code


def compile(
    tc: str,
    entry_point: str,
    mapping_options: Options,
    *inputs: Input,
    **settings: Unpack[Settings],
) -> Executor:
    """Compiles a def for the types, shapes, strides and device of `inputs`. The options "best" ask
    the caches, and on a miss do as `on_cache_miss` says."""
    return Executor(tclib.compile(tc, entry_point, inputs, mapping_options, **settings))


def emit(
    tc: str,
    entry_point: str,
    mapping_options: Options,
    *inputs: Input,
    target: str = "",
    **settings: Unpack[Settings],
) -> str:
    """The generated source, for the inputs' device or a `target` such as "sm_90" or "gfx90a"."""
    options = options_of(mapping_options)
    return _core.emit(tc, entry_point, inputs, options, target, settings_of(settings))


def query(tc: str, entry_point: str, *inputs: Input, **settings: Unpack[Settings]) -> _core.Result:
    """The cached winner, or why there is none. It never measures."""
    return _core.query(tc, entry_point, inputs, settings_of(settings))
