"""Configurations of any Python values, as the options that a search and a cache deal in."""

import hashlib
import inspect
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self, TypeAlias

from tuneyard.errors import InputError
from tuneyard.functions._packing import Json, label

Configuration: TypeAlias = Mapping[str, Any]
Ranges: TypeAlias = Mapping[str, Iterable[Any]]
Option: TypeAlias = bool | int | str

MOST_LISTED = 50_000
MOST_VALUES = 4096
"""Of one parameter."""
_ABSENT = "absent"


class Space:
    """Every combination of its parameters' values, unless it lists its `configurations`."""

    def __init__(self, ranges: Mapping[str, Sequence[Any]], optional: Iterable[str] = ()) -> None:
        """The first values are the default. A configuration may leave out the `optional` ones."""
        self.configurations: Sequence[Configuration] | None = None
        self.default: Configuration = {name: values[0] for name, values in ranges.items()}
        self._options: dict[str, list[Option]] = {}
        self._places: dict[str, dict[str, int]] = {}
        self.values: dict[str, dict[int, Any]] = {}
        for name, values in ranges.items():
            by_label = {label(each): each for each in values}
            kinds = {type(each) for each in values}
            is_plain = kinds in ({bool}, {int}, {str}) and name not in optional
            if kinds == {int} and max(map(abs, values)) >= 2**53:
                is_plain = False
            labels = list(by_label) + [_ABSENT] * (name in optional)
            if is_plain and kinds != {str}:
                labels.sort(key=by_label.__getitem__)
            self._options[name] = [by_label[each] if is_plain else each for each in labels]
            self._places[name] = {each: place for place, each in enumerate(labels)}
            self.values[name] = {
                i: by_label[each] for i, each in enumerate(labels) if each in by_label
            }

    @classmethod
    def listing(cls, configurations: Sequence[Configuration]) -> Self:
        """The first is the default, and of those that are equal only the first is kept."""
        if len(configurations) > MOST_LISTED:
            raise InputError(f"a list may have {MOST_LISTED:,} configurations at most")
        names = dict.fromkeys(name for each in configurations for name in each)
        ranges = {name: [each[name] for each in configurations if name in each] for name in names}
        space = cls(ranges, [name for name in names if len(ranges[name]) < len(configurations)])
        firsts: dict[tuple[int, ...], Configuration] = {}
        for each in configurations:
            firsts.setdefault(space.point_of(each), each)
        space.configurations = list(firsts.values())
        space.default = configurations[0]
        return space

    def point_of(self, configuration: Configuration) -> tuple[int, ...]:
        return tuple(
            places[label(configuration[name]) if name in configuration else _ABSENT]
            for name, places in self._places.items()
        )

    def options_of(self, configuration: Configuration) -> dict[str, Option]:
        places = zip(self._options.items(), self.point_of(configuration), strict=True)
        return {name: options[place] for (name, options), place in places}

    def configuration_of(self, options: Mapping[str, Option]) -> dict[str, Any]:
        """An option of another edition of the space stays as it is."""
        configuration = {}
        for name, option in options.items():
            known = self._options.get(name, [])
            place = (
                known.index(option)
                if option in known
                else self._places.get(name, {}).get(label(option))
            )
            if place is None:
                configuration[name] = option
            elif place in self.values[name]:
                configuration[name] = self.values[name][place]
        return configuration

    def find(self, partial: Configuration) -> Configuration | None:
        """The first that has those values."""
        if self.configurations is None:
            is_within = all(label(v) in self._places.get(k, ()) for k, v in partial.items())
            return {**self.default, **partial} if is_within else None
        wanted = {name: label(value) for name, value in partial.items()}
        return next(
            (
                c
                for c in self.configurations
                if all(k in c and label(c[k]) == v for k, v in wanted.items())
            ),
            None,
        )

    def describe(self) -> Json:
        described: Json = {"parameters": self._options, "default": self.point_of(self.default)}
        if self.configurations is not None:
            described["configurations"] = list(map(self.point_of, self.configurations))
        return described

    def edition(self) -> str:
        return hashlib.sha256(repr(self.describe()).encode()).hexdigest()


def checked_ranges(ranges: Ranges) -> dict[str, list[Any]]:
    checked = {}
    for name, values in ranges.items():
        if not isinstance(name, str) or isinstance(values, str) or not isinstance(values, Iterable):
            raise InputError(
                f"the parameter {name!r} needs a name, and a list or a range of values"
            )
        checked[name] = [
            each.item() if type(each).__module__ == "numpy" and hasattr(each, "item") else each
            for each in itertools.islice(values, MOST_VALUES + 1)
        ]
        if not 0 < len(checked[name]) <= MOST_VALUES:
            raise InputError(f"the parameter '{name}' must have from 1 to {MOST_VALUES} values")
    if not checked:
        raise InputError("there is no parameter to tune")
    return checked


def combinations(ranges: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    if (count := math.prod(map(len, ranges.values()))) > MOST_LISTED:
        raise InputError(
            f"these ranges make {count:,} configurations, but {MOST_LISTED:,} is the most"
        )
    return [dict(zip(ranges, each, strict=True)) for each in itertools.product(*ranges.values())]


def checked_constraints(constraints: Any) -> list[Callable[..., bool]]:
    if not isinstance(constraints, Sequence) or not all(map(callable, constraints)):
        raise InputError("'constraints' must be a list of functions")
    return list(constraints)


def names_read(functions: Iterable[Callable[..., Any]], known: Iterable[str]) -> list[str]:
    """Of those that are `known`, as `by_names` calls them."""
    parameters = [p for each in functions for p in inspect.signature(each).parameters.values()]
    return [n for n in known if any(p.name == n or p.kind == p.VAR_KEYWORD for p in parameters)]


def by_names(
    function: Callable[..., Any], known: Iterable[str]
) -> Callable[[Mapping[str, Any]], Any]:
    """Calls it with those of some values that its parameters name."""
    parameters = inspect.signature(function).parameters.values()
    if any(each.kind == each.VAR_KEYWORD for each in parameters):
        return lambda values: function(**values)
    known = list(known)
    for each in parameters:
        if each.name not in known and each.default is each.empty:
            raise InputError(
                f"{function.__name__} takes '{each.name}', which is none of {', '.join(known)}"
            )
    return lambda values: function(
        **{p.name: values[p.name] for p in parameters if p.name in values}
    )
