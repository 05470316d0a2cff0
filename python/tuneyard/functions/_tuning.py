"""Finds a workload's winner, and on a miss does as `on_cache_miss` says."""

import ast
import functools
import json
import os
import re
import warnings
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from tuneyard import _core
from tuneyard._progress import Progress
from tuneyard.errors import CacheMiss, Error, InputError, TuningWarning
from tuneyard.functions import _recording
from tuneyard.functions._packing import Json
from tuneyard.functions._space import Space
from tuneyard.functions._workload import Workload, plain_settings, states_what_is_right

POLICIES = ("tune", "nearest", "background", "default", "error")
_CHANGES_NOTHING = "this call changes nothing"
_FAULTS = {"wrong_result": "is wrong", "timeout": "hangs or is far too slow"}


@dataclass(frozen=True)
class Fault:
    configuration: dict[str, Any]
    failure: str
    """"wrong_result", "crash", "device_error" or "timeout"."""
    detail: str

    def __str__(self) -> str:
        values = ", ".join(f"{name}={value!r}" for name, value in self.configuration.items())
        return f"{values} {_FAULTS.get(self.failure, 'crashes')}: {self.detail}"


@dataclass(frozen=True)
class Winner:
    configuration: dict[str, Any]
    origin: str
    """"cached" or "tuned"; or, unchecked for this call, "nearest" or "default"."""
    seconds: float = 0
    hardware: str = ""
    model: str = ""
    """The device's own name."""
    sizes: dict[str, Any] = field(default_factory=dict)
    """The whole numbers and shapes of its key."""
    types: str = ""
    versions: str = ""
    trials: int = 0
    """That this process has waited for."""
    faults: tuple[Fault, ...] = ()


class Choice:
    """What to run for one key. With a `search` under way, `poll` replaces it when that ends."""

    def __init__(
        self,
        winner: Winner,
        space: Space,
        search: _core.BackgroundSearch | None = None,
        is_lasting: bool = True,
    ) -> None:
        self.winner = winner
        self.is_lasting = is_lasting
        """If not, this call could not be tuned, and a later one with its key should ask again."""
        self.search = search
        self._space = space if search is not None else None

    def poll(self) -> bool:
        search, space = self.search, self._space
        if search is None or space is None or (text := search.winner()) is None:
            return False
        self.winner = _winner_from(json.loads(text), space, "tuned")
        self.search = self._space = None
        return True


class Attempts:
    """Spaces out the searches for keys whose calls keep changing nothing."""

    FREE = 8

    def __init__(self) -> None:
        self._counts: Counter[Hashable] = Counter()

    def is_due(self, key: Hashable) -> bool:
        count = self._counts[key] + 1
        return count <= self.FREE or count.bit_count() == 1

    def note(self, key: Hashable, name: str) -> None:
        self._counts[key] += 1
        if self._counts[key] == self.FREE:
            warnings.warn(
                f"{name} has changed nothing in {self.FREE} calls, so it is not tuned yet. Most "
                "of its calls now run a configuration that has not been checked.",
                TuningWarning,
                stacklevel=2,
            )


def choose(workload: Workload, may_read_arrays: bool = True) -> Choice:
    policy = _policy_of(workload)
    settings = plain_settings(workload.code.tuning)
    files = functools.cache(workload.files)
    if may_read_arrays:
        _recording.save(workload, files)
    found = json.loads(_core.look_up_launch(workload.launch(), settings))
    space = workload.space
    if found["winner"]:
        return Choice(_winner_from(found["winner"], space, "cached"), space)
    if policy == "error":
        title = f"{workload.code.name} {workload.signature.describe()['shapes']}".strip()
        raise CacheMiss(f"{title} has no winner on {found['hardware']}: {found['miss']}")
    may_search = may_read_arrays and workload.code.tuning.get("level") != 0
    is_lasting = may_read_arrays
    if policy == "tune" and may_search:
        try:
            return Choice(tune(workload, files())[0], space)
        except Error as error:
            if _CHANGES_NOTHING not in str(error):
                raise
            is_lasting = False
    guess = found["nearest" if policy == "nearest" else "nearby"]
    usual = space.find(workload.code.tuning.get("trusted") or {}) or space.default
    winner = _winner_from(guess, space, "nearest") if guess else Winner(dict(usual), "default")
    if policy in ("nearest", "background") and may_search:
        return Choice(winner, space, _core.BackgroundSearch(workload.launch(files()), settings))
    return Choice(winner, space, is_lasting=is_lasting)


def tune(
    workload: Workload, files: dict[str, bytes], target: str = "", retune: bool = False
) -> list[Winner]:
    """One for each hardware class."""
    settings = plain_settings(workload.code.tuning)
    with Progress() as progress:

        def show(line: str, is_news: bool) -> None:
            progress(f"{workload.code.name}: {line}", is_news)

        answers = json.loads(
            _core.tune_launch(workload.launch(files), target, retune, settings, show)
        )
    winners = []
    for answer in answers:
        winner = _winner_from(answer, workload.space, "tuned" if answer["trials"] else "cached")
        _warn_of_faults(workload, winner)
        if answer["error"]:
            raise Error(f"{workload.code.name} on {winner.hardware}: {answer['error']}")
        winners.append(winner)
    return winners


def stored_winners(workload: Workload) -> list[Winner]:
    """Of its code, at every size and on all hardware."""
    entries = json.loads(
        _core.list_winners(workload.launch(), plain_settings(workload.code.tuning))
    )
    return [_winner_from(each, workload.space, "cached") for each in entries]


def warn_of_own_tuner(name: str, library: str, error: Error) -> None:
    warnings.warn(
        f"{name} is left to {library}'s own autotuner: {error}", TuningWarning, stacklevel=2
    )


def _policy_of(workload: Workload) -> str:
    stated = workload.code.tuning.get("on_cache_miss") or os.environ.get("TUNEYARD_ON_CACHE_MISS")
    if stated and stated not in POLICIES:
        raise InputError(f"on_cache_miss is '{stated}', but must be one of {', '.join(POLICIES)}")
    return stated or "tune"


def _winner_from(entry: Json, space: Space, origin: str) -> Winner:
    sizes = re.findall(r"(\S+)=(-?\d+|\([\d,]*\))(?!\S)", entry["sizes"])
    faults = (
        Fault(space.configuration_of(f["options"]), f["failure"], f["detail"])
        for f in entry.get("faults", ())
    )
    return Winner(
        space.configuration_of(entry["options"]),
        origin,
        entry["seconds"],
        entry["hardware"],
        entry["model"],
        {name: ast.literal_eval(text) for name, text in sizes},
        entry["types"],
        entry["versions"],
        entry.get("trials", 0),
        tuple(faults),
    )


def _warn_of_faults(workload: Workload, winner: Winner) -> None:
    if not winner.faults:
        return
    tuning = workload.code.tuning
    rule = "what most configurations give"
    if states_what_is_right(tuning):
        rule = "the reference" if tuning.get("trusted") is None else "the trusted configuration"
    lines = "".join(f"\n  {each}" for each in winner.faults)
    if any(each.failure == "wrong_result" for each in winner.faults):
        lines += "\nIf an argument may differ between configurations, name it in 'unchecked'."
    warnings.warn(
        f"{workload.code.name} has configurations that cannot win on {winner.hardware}, when held "
        f"to {rule}:{lines}",
        TuningWarning,
        stacklevel=2,
    )
