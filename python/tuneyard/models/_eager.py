"""PyTorch's modes, and the calls that they keep from running a plan."""

import contextlib
import operator
import warnings
from collections.abc import Iterator

import torch
from torch.autograd import forward_ad
from torch.overrides import TorchFunctionMode

from tuneyard.models._owner import Model, owner_of

Autocast = tuple[tuple[str, torch.dtype], ...]
"""The kinds of device on which it is on, with their types."""

AUTOCAST_DEVICES = ("cpu", "cuda")

is_training = operator.attrgetter("training")
requires_grad = operator.attrgetter("requires_grad")


class NeedsEager(Exception):
    """Says why a plan would not do what this call does. Nothing has run yet."""


class Watching(TorchFunctionMode):
    """A mode of ours that has to see every operator, even those of a compiled submodule."""


def is_traced() -> bool:
    """Whatever watches PyTorch's operators would miss those of a plan."""
    return (
        torch.compiler.is_dynamo_compiling()
        or torch._C._len_torch_dispatch_stack() > 0
        or torch._C._is_tracing()
        or torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or (torch._C._len_torch_function_stack() > 0 and _is_watched())
    )


def _is_watched() -> bool:
    modes = torch.overrides._get_current_function_mode_stack()
    return any(isinstance(mode, Watching) for mode in modes)


def autocast_now() -> Autocast:
    if not torch._C._is_any_autocast_enabled():
        return ()
    kinds = filter(torch.is_autocast_enabled, AUTOCAST_DEVICES)
    return tuple((kind, torch.get_autocast_dtype(kind)) for kind in kinds)


@contextlib.contextmanager
def under(autocast: Autocast) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if autocast != (now := autocast_now()):
            types = dict(autocast)
            for kind in {*types, *dict(now)}:
                stack.enter_context(torch.autocast(kind, types.get(kind), enabled=kind in types))
        yield


def has_parameters_to_train(module: torch.nn.Module) -> bool:
    """Of its own. The mode of any other module, such as a helper that `eval()` does not reach,
    matters only if its forward reads it."""
    return any(each is not None and each.requires_grad for each in module._parameters.values())


def _is_exported(module: torch.nn.Module) -> bool:
    """torch.export gives its modules an `eval` that raises."""
    return isinstance(module, torch.fx.GraphModule) and "eval" in vars(module)


def in_training_mode(path: str) -> NeedsEager:
    return NeedsEager(f"{f'its module {path}' if path else 'it'} is in training mode; call eval()")


class Gate:
    """Tells whether a model is being trained, and warns of the first call that runs eagerly."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._has_warned = False
        self._paths: dict[torch.nn.Module, str] = {}

    def watch(self, model: Model) -> None:
        named = dict(owner_of(model).named_modules())
        fixed = {part for each in named.values() if _is_exported(each) for part in each.modules()}
        self._paths = {
            each: path for path, each in named.items() if each._parameters and each not in fixed
        }

    def trained_path(self) -> str | None:
        """Of a module that this call would train."""
        if torch.is_grad_enabled() and any(map(is_training, self._paths)):
            for module, path in self._paths.items():
                if module.training and has_parameters_to_train(module):
                    return path
        return None

    def refuse_training(self) -> None:
        if (path := self.trained_path()) is not None:
            raise in_training_mode(path)

    def warn(self, reason: object) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"tuneyard runs {self._name} eagerly, since {reason}", stacklevel=2)
