"""Code on its way to a worker, and as a cache key."""

import collections
import dataclasses
import enum
import functools
import importlib
import json
import math
import os
import threading
import xml.dom.minidom

import numba
import numpy as np
import pytest
import torch
from tuneyard_host.unpacking import unpack

import tuneyard
from tuneyard.functions._packing import Packer

TABLE = np.arange(5.0)
Pair = collections.namedtuple("Pair", "first second")
LOCK = threading.Lock()
WEIGHT = torch.ones(3)
LOOP = []
LOOP.append(LOOP)


class Mode(enum.Enum):
    FAST = 2


@dataclasses.dataclass(frozen=True)
class Scale:
    factor: float = 1.0

    def of(self, x):
        return Scale(x * self.factor)


def is_even(n):
    return n == 0 or is_odd(n - 1)


def is_odd(n):
    return n != 0 and is_even(n - 1)


@functools.cache
def fibonacci(n, start=(0, 1)):
    return start[n] if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@numba.njit(fastmath=True)
def looked_up(n):
    return TABLE[n]


@torch.no_grad()
def without_gradients(n):
    return torch.is_grad_enabled(), torch.ones(n, dtype=torch.bfloat16).tolist()


def counter():
    count = 10

    def step(n):
        nonlocal count
        count += n
        return count

    return step


def packed(value):
    packer = Packer(copies_libraries=False)
    return json.dumps(packer.document({"value": packer.pack(value)})), packer.packages


HALF, THIRD = (lambda n: n / 2), (lambda n: (lambda: n / 3)())
SCALE, VALUES = (
    Scale(3),
    ({"b", "a"}, frozenset([1]), b"x", 1j, math.inf, range(3), slice(2), Pair(1, [2])),
)


@pytest.mark.parametrize(
    "function",
    [
        is_even,
        fibonacci,
        looked_up,
        without_gradients,
        counter(),
        HALF,
        THIRD,
        functools.partial(math.pow, 2),
        lambda n: SCALE.of(n).factor + Mode.FAST.value,
        lambda n: VALUES,
        lambda n: xml.dom.minidom.parseString("<a/>").toxml(),
    ],
)
def test_a_function_arrives_with_all_that_it_uses(function):
    assert unpack(json.loads(packed(function)[0]))["value"](4) == function(4)


def test_the_key_has_what_is_called_but_no_comment_or_line_number(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def key(number, helper, main="def f(x): return helper.g(x)"):
        (tmp_path / f"helper{number}.py").write_text(helper)
        (tmp_path / f"main{number}.py").write_text(f"import helper{number} as helper\n{main}\n")
        importlib.invalidate_caches()
        text, packages = packed(importlib.import_module(f"main{number}").f)
        assert not packages
        assert os.fspath(tmp_path) not in text
        return text

    first = key(0, "N = 1\ndef g(x): return x + N")
    assert first == key(1, "\n\nN = 1\nM = 5\ndef g(x: int):\n  'Adds.'\n  return (x+N)  # Fast.")
    assert first != key(2, "N = 2\ndef g(x): return x + N")
    assert first != key(3, "N = 1\ndef g(x): return x - N")


def test_installed_packages_are_needed_and_do_not_travel():
    assert packed(looked_up)[1] == {"numba", "numpy"}


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda: LOCK, "uses 'LOCK': a lock cannot be sent"),
        (lambda: WEIGHT, "uses 'WEIGHT': a tensor can reach a worker only as an argument"),
        (lambda: LOOP, "contains itself"),
        (eval("lambda: 1"), "the source of <lambda> cannot be found"),
    ],
)
def test_what_cannot_travel_is_named(function, words):
    with pytest.raises(tuneyard.InputError, match=words):
        packed(function)
