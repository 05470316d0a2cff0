"""`@tuneyard.autotune`, for a function that takes its configuration as keyword arguments."""

import functools
import inspect
import threading
import types
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Unpack

from tuneyard.errors import InputError
from tuneyard.functions import _recording
from tuneyard.functions._arrays import layout_of
from tuneyard.functions._forms import attributes_of, form_of, is_float, is_labelled
from tuneyard.functions._libraries import is_array
from tuneyard.functions._space import (
    Configuration,
    Ranges,
    Space,
    by_names,
    checked_constraints,
    checked_ranges,
    combinations,
    names_read,
)
from tuneyard.functions._tuning import Attempts, Choice, Winner, choose, stored_winners, tune
from tuneyard.functions._workload import (
    GPUS,
    Code,
    Signature,
    Tuning,
    Workload,
    check_tuning,
    precisions,
)

Key = Sequence[str] | Callable[..., Mapping[str, Any]] | None
Constraints = Sequence[Callable[..., bool]]


def autotune(
    space: Ranges | Sequence[Configuration],
    *,
    key: Key = None,
    constraints: Constraints = (),
    **tuning: Unpack[Tuning],
) -> Callable[[Callable[..., Any]], "TunedFunction"]:
    """`space` has each parameter's values, or lists configurations. The first are the default."""
    if callable(space):
        raise InputError('autotune needs a space, as in @tuneyard.autotune({"tile": [16, 32]})')
    return lambda function: TunedFunction(function, space, key, constraints, tuning)


class TunedFunction:
    """Calls the function with the fastest right configuration for its arguments."""

    def __init__(
        self,
        function: Callable[..., Any],
        space: Ranges | Sequence[Configuration],
        key: Key,
        constraints: Constraints,
        tuning: Tuning,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.winner: Winner | None = None
        """That the last call ran."""
        self._name = getattr(function, "__name__", type(function).__name__)
        constraints = checked_constraints(constraints)
        self._space = _space_from(space, lists=bool(constraints))
        self._parameters = inspect.signature(getattr(function, "py_func", function))
        known = self._parameters.parameters
        takes_any = any(each.kind == each.VAR_KEYWORD for each in known.values())
        if missing := [name for name in self._space.values if name not in known and not takes_any]:
            raise InputError(f"{self._name} has no parameter called '{missing[0]}'")
        names = [name for name in known if name not in self._space.values]
        check_tuning(tuning, None if takes_any else names)
        if isinstance(key, str) or (
            isinstance(key, Sequence) and not takes_any and set(key) - set(names)
        ):
            raise InputError(f"'key' must be a function, or a list of some of {', '.join(names)}")
        self._key = by_names(key, names) if callable(key) else key
        self._constraints = [by_names(each, [*names, *self._space.values]) for each in constraints]
        self._constrained = names_read(constraints, names)
        self._attempts = Attempts()
        self._tuning = tuning
        self._choices: dict[Hashable, Choice] = {}
        self._lock = threading.RLock()

    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str:
        return str(vars(self)["__qualname__"])

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._key is None:
            variant: Hashable = (_recording.epoch, *map(form_of, args), form_of(kwargs))
        else:
            variant = (_recording.epoch, *self._keyed_variant(args, kwargs))
        if self._constrained:
            named = self._bind(args, kwargs)
            read = (named.get(name, kwargs) for name in self._constrained)
            variant = (variant, *(each if is_float(each) else form_of(each) for each in read))
        if (choice := self._choices.get(variant)) is None:
            with self._lock:
                if (choice := self._choices.get(variant)) is None:
                    choice = self._choose(variant, args, kwargs)
        if choice.search is not None:
            choice.poll()
        winner = self.winner = choice.winner
        return self.function(*args, **kwargs, **winner.configuration)

    def _choose(self, variant: Hashable, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Choice:
        choice = choose(self._workload(args, kwargs), self._attempts.is_due(variant))
        if choice.is_lasting:
            self._choices[variant] = choice
        else:
            self._attempts.note(variant, self._name)
        return choice

    def tune(
        self, *args: Any, target: str = "", retune: bool = False, **kwargs: Any
    ) -> list[Winner]:
        """Tunes for such arguments without calling it. Any array may be a `tuneyard.Array`.
        `target` is as --device, and gives a winner for each class that it matches."""
        workload = self._workload(args, kwargs)
        if target:
            workload.device = "cpu"
        files = workload.files()
        _recording.save(workload, lambda: files)
        winners = tune(workload, files, target, retune)
        self._choices = {}
        return winners

    def winners(self) -> list[Winner]:
        """Those that the cache has, at every size and on all hardware."""
        return stored_winners(Workload(self._code, self._space))

    @functools.cached_property
    def _code(self) -> Code:
        return Code(self._name, "function", {"function": self.function}, self._tuning)

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """By name, with the defaults, and without the configuration."""
        if given := sorted(kwargs.keys() & self._space.values.keys()):
            raise InputError(f"'{given[0]}' is tuned, so a call of {self._name} cannot give it")
        bound = self._parameters.bind(*args, **kwargs, **self._space.default)
        bound.apply_defaults()
        named = dict(bound.arguments)
        for name, each in self._parameters.parameters.items():
            if each.kind == each.VAR_KEYWORD:
                named |= sorted(named.pop(name).items())
        return {name: value for name, value in named.items() if name not in self._space.values}

    def _keyed_variant(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Hashable]:
        devices = [each.device for each in (*args, *kwargs.values()) if hasattr(each, "data_ptr")]
        return [repr(self._signature(self._bind(args, kwargs))), *devices]

    def _signature(self, named: dict[str, Any]) -> Signature:
        signature = Signature()
        for name, value in named.items():
            is_key = self._key is None or (not callable(self._key) and name in self._key)
            for path, leaf in attributes_of(name, value):
                if is_array(leaf):
                    signature.add_array(path, layout_of(leaf), is_key)
                elif is_key and (self._key is not None or not is_float(leaf)):
                    signature.add_value(path, leaf if is_labelled(leaf) else type(leaf).__name__)
        if callable(self._key):
            if not isinstance(stated := self._key(named), Mapping):
                raise InputError('a key function must give a dict, such as {"M": len(x)}')
            for name, value in stated.items():
                signature.add_value(name, value)
        return signature

    def _workload(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Workload:
        named = self._bind(args, kwargs)
        layouts = [
            layout_of(leaf)
            for each in named.items()
            for _, leaf in attributes_of(*each)
            if is_array(leaf)
        ]
        device = max(
            (each.device for each in layouts), key=lambda name: name != "cpu", default="cpu"
        )
        signature = self._signature(named)
        if device != "cpu":
            signature.scalars |= precisions()
        space = self._space
        if self._constraints:
            legal = [
                c
                for c in space.configurations or ()
                if all(holds({**named, **c}) for holds in self._constraints)
            ]
            if not legal:
                raise InputError(
                    f"no configuration of {self._name} meets the constraints for these arguments"
                )
            space = Space.listing(legal)
            signature.add_constraints(space)
        names = list(self._parameters.parameters)
        return Workload(
            self._code,
            space,
            signature,
            device,
            ["cpu"] if device == "cpu" else GPUS,
            self._space.edition(),
            {each.library for each in layouts},
            kwargs,
            [(self._name_at(names, place), each) for place, each in enumerate(args)],
        )

    def _name_at(self, names: list[str], place: int) -> str:
        for name in names[: place + 1]:
            if self._parameters.parameters[name].kind == inspect.Parameter.VAR_POSITIONAL:
                return name
        return names[place]


def _space_from(stated: Ranges | Sequence[Configuration], lists: bool) -> Space:
    if isinstance(stated, Mapping):
        ranges = checked_ranges(stated)
        return Space.listing(combinations(ranges)) if lists else Space(ranges)
    listed = list(stated)
    if not any(listed) or not all(isinstance(each, Mapping) for each in listed):
        raise InputError("a space is a dict of each parameter's values, or a list of dicts")
    return Space.listing(listed)
