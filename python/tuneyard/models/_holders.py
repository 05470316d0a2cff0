"""Whether anything holds an argument of TorchDynamo's graph, besides the attribute that it is from
and the call itself."""

import functools
import re
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import torch


class Holders:
    """Of some arguments of one graph."""

    def __init__(self, positions: Sequence[int]) -> None:
        self._positions = positions
        self._most: list[int] | None = None

    def are_last(self, arguments: Sequence[Any]) -> list[bool]:
        """`arguments` is the tuple that the graph was called with. Nothing else of ours may hold
        one of them."""
        counts = _references(arguments, self._positions)
        if self._most is None:
            self._most = [_usual_references() + _temporaries(arguments[i]) for i in self._positions]
        return [count <= most for count, most in zip(counts, self._most, strict=True)]


def _references(arguments: Sequence[Any], positions: Sequence[int]) -> list[int]:
    return [sys.getrefcount(arguments[i]) for i in positions]


def _temporaries(argument: object) -> int:
    """The variables that TorchDynamo has added to the caller, and that hold it."""
    frame: FrameType | None = sys._getframe()
    while frame and "graph_out_0" not in frame.f_code.co_varnames:
        frame = frame.f_back
    variables = frame.f_locals.items() if frame else ()
    return sum(x is argument and bool(re.fullmatch(r"tmp_\d+", name)) for name, x in variables)


class _Owner:
    def __init__(self) -> None:
        self.held = torch.zeros(1)


@functools.cache
def _usual_references() -> int:
    """They depend on the releases of Python and PyTorch, so a small graph is run to count them."""
    counts = [0]

    class Counter:
        def __init__(self, graph: Callable[..., Any]) -> None:
            self._graph = graph

        def run(self, *arguments: Any) -> Any:
            counts.append(_references(arguments, [0])[0] - _temporaries(arguments[0]))
            return self._graph(*arguments)

    compiled = torch.compile(lambda owner: owner.held + 1, backend=lambda x, _: Counter(x).run)
    compiled(_Owner())
    return counts[-1]
