"""When a call cannot run a plan, since plans are for inference."""

import operator
import warnings
from collections.abc import Sequence

import torch

from tuneyard.models._module_graph import ModuleGraph
from tuneyard.models._owner import Model, owner_of

_is_training = operator.attrgetter("training")
_requires_grad = operator.attrgetter("requires_grad")


def is_traced() -> bool:
    """Whatever watches PyTorch's operators would miss those of a plan."""
    return (
        torch.compiler.is_dynamo_compiling()
        or torch._C._len_torch_dispatch_stack() > 0
        or torch._C._is_tracing()
        or torch._C._are_functorch_transforms_active()
    )


def _is_exported(module: torch.nn.Module) -> bool:
    """torch.export gives its modules an `eval` that raises."""
    return isinstance(module, torch.fx.GraphModule) and "eval" in vars(module)


class Gate:
    """Says which calls run eagerly, and warns of the first."""

    def __init__(self, model: Model, name: str) -> None:
        self._name = name
        self._has_warned = False
        self.watch(model)

    def watch(self, model: Model) -> None:
        named = dict(owner_of(model).named_modules())
        # No mode changes what a ModuleGraph itself does, or anything that has been exported.
        fixed = {part for each in named.values() if _is_exported(each) for part in each.modules()}
        fixed |= {each for each in named.values() if isinstance(each, ModuleGraph)}
        self._paths = {each: path for path, each in named.items() if each not in fixed}

    def why_eager(self, inputs: Sequence[torch.Tensor]) -> str:
        if any(map(_is_training, self._paths)):
            path = next((path for each, path in self._paths.items() if each.training), "")
            return f"{f'its module {path}' if path else 'it'} is in training mode; call eval()"
        if any(map(_requires_grad, inputs)) and torch.is_grad_enabled():
            return "an input requires a gradient"
        return ""

    def warn(self, reason: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"tuneyard runs {self._name} eagerly, since {reason}", stacklevel=2)
