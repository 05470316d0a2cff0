"""One call of a function or a kernel, as the workload that kinds/python reads."""

import json
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tuneyard import _core
from tuneyard._settings import File, KeylessSettings, settings_of
from tuneyard.errors import InputError
from tuneyard.functions._arrays import Arrays, Layout
from tuneyard.functions._packing import Json, Packer, label, versions_of
from tuneyard.functions._space import Configuration, Space

FORMAT = 1
GPUS = ["cuda", "hip"]
LIST_TRIALS = 256
"""A list has no time limit, since its user expects all of it to be tried."""
TIMEOUT_SECONDS = 30


class Tuning(KeylessSettings, total=False):
    """How candidates are checked, and for how long they are searched."""

    secret_key: File | None
    """A compile call's `key`. To an autotuner, that word means something else."""
    reference: Callable[..., Any] | None
    trusted: Any
    rtol: float | None
    atol: float | None
    unchecked: Sequence[str]
    record: Sequence[str]
    timeout: float
    trials: int | None
    seconds: float | None


def check_tuning(tuning: Tuning, arguments: Collection[str] | None) -> None:
    """`arguments` has the names of the function's, if they are known."""
    given: Mapping[str, Any] = tuning
    if unknown := sorted(given.keys() - Tuning.__optional_keys__):
        choices = ", ".join(sorted(Tuning.__optional_keys__))
        raise TypeError(f"there is no setting '{unknown[0]}'; choose from {choices}")
    if given.get("reference") is not None and given.get("trusted") is not None:
        raise InputError("give a reference or a trusted configuration, not both")
    if not isinstance(given.get("trusted"), Mapping | None):
        raise InputError("'trusted' must be a configuration, as a dict")
    if not (given.get("reference") is None or callable(given["reference"])):
        raise InputError("'reference' must be a function")
    for name in ("rtol", "atol", "timeout", "trials", "seconds"):
        value, may_be_zero = given.get(name), name.endswith("tol")
        kinds = int if name == "trials" else int | float
        if value is not None and not (
            isinstance(value, kinds) and 0 <= value < 1e300 and (value or may_be_zero)
        ):
            bound = "from 0 up" if may_be_zero else "above 0"
            raise InputError(f"'{name}' must be a number {bound}, not {value!r}")
    for name in ("unchecked", "record"):
        if isinstance(names := given.get(name, ()), str) or not isinstance(names, Collection):
            raise InputError(f"'{name}' must be a list of names")
        for each in names:
            if arguments is not None and each not in arguments:
                raise InputError(f"'{name}' has '{each}', which is none of {', '.join(arguments)}")


def states_what_is_right(tuning: Tuning) -> bool:
    """If not, the configurations vote."""
    return tuning.get("reference") is not None or tuning.get("trusted") is not None


def plain_settings(tuning: Tuning) -> _core.Settings:
    given: Any = {k: v for k, v in tuning.items() if k in KeylessSettings.__optional_keys__}
    return settings_of(given | {"key": tuning.get("secret_key")})


class Code:
    """What is to be tuned, with all that decides whether a configuration is right."""

    def __init__(
        self, name: str, runner: str, roots: Json, tuning: Tuning, pinned: Collection[str] = ()
    ) -> None:
        """A kernel's speed depends only on the packages that are `pinned`, and workers need no
        others, since their code travels. With none, it depends on all that it uses."""
        self.name = name
        self.runner = runner
        self.tuning = tuning
        self.pinned = pinned
        trusted = tuning.get("trusted")
        checks = {
            "reference": tuning.get("reference"),
            "trusted": None if trusted is None else label(sorted(trusted.items())),
            "rtol": tuning.get("rtol"),
            "atol": tuning.get("atol"),
            "unchecked": tuple(sorted(tuning.get("unchecked", ()))),
        }
        packer = Packer(copies_libraries=bool(pinned))
        packed = {name: packer.pack(each) for name, each in (roots | checks).items()}
        self.text = f"{json.dumps(packer.document(packed), indent=1)}\n".encode()
        self.needs = dict.fromkeys(sorted(packer.packages), "") | versions_of(
            pinned or packer.packages
        )


@dataclass
class Signature:
    """The part of the key that a call's arguments give, by their names."""

    sizes: dict[str, Any] = field(default_factory=dict)
    """Whole numbers and shapes. A winner for nearby ones is a good guess."""
    types: dict[str, str] = field(default_factory=dict)
    strides: dict[str, str] = field(default_factory=dict)
    scalars: dict[str, str] = field(default_factory=dict)

    def add_value(self, name: str, value: Any) -> None:
        if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0:
            value = value.item()
        if type(value) is int:
            self.sizes[name] = value
        else:
            self.scalars[name] = label(value)

    def add_array(self, name: str, layout: Layout, by_shape: bool = True) -> None:
        self.types[name] = ("torch." if layout.library == "torch" else "") + layout.type
        if by_shape:
            self.sizes[name] = layout.shape
        elif 0 in layout.shape:
            # It cannot show that a configuration is right for other shapes.
            self.scalars[name] = "empty"
        if not layout.is_dense:
            steps = tuple(each // layout.item_bytes for each in layout.strides)
            self.strides[name] = label(steps).replace(" ", "") if by_shape else "strided"

    def add_constraints(self, legal: Space) -> None:
        """A winner serves only the calls for which the same configurations are legal."""
        self.scalars["legal"] = legal.edition()[:12]

    def describe(self) -> Json:
        sizes = {name: label(each).replace(" ", "") for name, each in self.sizes.items()}
        parts = {
            "shapes": sizes,
            "types": self.types,
            "strides": self.strides,
            "scalars": self.scalars,
        }
        return {
            part: " ".join(f"{k}={v}" for k, v in fields.items()) for part, fields in parts.items()
        }


@dataclass
class Workload:
    code: Code
    space: Space
    signature: Signature = field(default_factory=Signature)
    device: str = "cpu"
    backends: list[str] = field(default_factory=list)
    """All of them, if it is empty."""
    edition: str = ""
    """Of the space before any pruning, if there is any."""
    libraries: Collection[str] = ()
    """Of its arrays."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    positional: Sequence[tuple[str, Any]] = ()
    more_roots: Callable[[], Json] = dict
    environment: dict[str, str] = field(default_factory=dict)

    def trials(self) -> int | None:
        tuning = self.code.tuning
        if self.space.configurations is None or "level" in tuning or tuning.get("seconds"):
            return tuning.get("trials")
        return tuning.get("trials") or LIST_TRIALS

    def description(self) -> str:
        code, tuning = self.code, self.code.tuning
        own = dict.fromkeys(self.libraries, "") if code.pinned else versions_of(self.libraries)
        described = {
            "format": FORMAT,
            "name": code.name,
            "runner": code.runner,
            "signature": self.signature.describe(),
            "backends": self.backends,
            "needs": dict(sorted(({"numpy": ""} | own | code.needs).items())),
            "reference": tuning.get("reference") is not None,
            "trusted": self._trusted(),
            "timeout": tuning.get("timeout") or TIMEOUT_SECONDS,
            "trials": self.trials(),
            "seconds": tuning.get("seconds"),
            "edition": self.edition or self.space.edition(),
            **self.space.describe(),
        }
        lines = (
            f'"{k}": {json.dumps(v, separators=(",", ":"))}'
            for k, v in described.items()
            if v is not None
        )
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def _trusted(self) -> Json | None:
        stated: Configuration | None = self.code.tuning.get("trusted")
        if stated is None:
            return None
        if (found := self.space.find(stated)) is None:
            raise InputError(
                f"the trusted configuration {dict(stated)} is not among those for this call"
            )
        return self.space.options_of(found)

    def files(self) -> dict[str, bytes]:
        """It reads the arrays."""
        tuning = self.code.tuning
        arrays = Arrays(tuning.get("record", ()), tuning.get("unchecked", ()))
        packer = Packer(bool(self.code.pinned), arrays.add)

        def pack(name: str, value: Any) -> Any:
            arrays.name = name
            try:
                return packer.pack(value)
            except InputError as error:
                raise InputError(f"'{name}': {error}") from None

        roots = {
            "positional": [pack(*each) for each in self.positional],
            "names": [name for name, _ in self.positional],
            "arguments": {"dict": [[k, pack(k, v)] for k, v in self.arguments.items()]},
            **{
                k: pack(k, v)
                for k, v in ({"values": self.space.values} | self.more_roots()).items()
            },
        }
        members, values = arrays.describe()
        call = packer.document(roots) | members
        call |= {"environment": self.environment, "matmul_precision": "highest"} | precisions()
        return {
            "code.json": self.code.text,
            "call.json": json.dumps(call).encode(),
            "values.zlib": values,
        }

    def launch(self, files: dict[str, bytes] | None = None) -> _core.Launch:
        """With no `files`, it serves only for lookups."""
        contents = files or {"code.json": self.code.text}
        return _core.Launch(self.description(), contents, self.device, sys.executable)


def leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list | tuple | dict):
        for place, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(f"{name}[{place}]", each)
    else:
        yield name, value


def precisions() -> dict[str, str]:
    """Whether PyTorch may multiply float32 with fewer digits, where that is not its default."""
    if (torch := sys.modules.get("torch")) is None:
        return {}
    stated = {}
    if torch.backends.cuda.matmul.fp32_precision == "tf32":
        stated["matmul_precision"] = "high"
    if torch.backends.cudnn.conv.fp32_precision != "tf32":
        stated["convolution_precision"] = "highest"
    return stated
