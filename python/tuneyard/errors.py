class Error(RuntimeError):
    """A call has failed. The message says why."""


class InputError(Error, ValueError):
    """A source, a tensor or a setting is wrong."""


class CacheMiss(Error):
    """There is no winner, and `on_cache_miss` is "error"."""


class NumericsError(Error):
    """A compiled model differs from eager on the example inputs."""


class AssertionFailure(Error, AssertionError):
    """An assertion that a compiled model makes about a tensor does not hold."""


class TuningWarning(UserWarning):
    """Some configurations are wrong, or a kernel has been left to its library's own tuner."""
