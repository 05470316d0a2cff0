"""Calls that go by way of `torch.compile`: those in training mode, and those that pass a key-value
cache. A model changes such an object, which TorchDynamo can follow and torch.export cannot."""

import contextlib
import copy
import functools
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.fx.experimental import _config as shapes_config

from tuneyard.models._backend import Frame
from tuneyard.models._config import CompileConfig
from tuneyard.models._owner import Model
from tuneyard.models._plan import Plan

MOST_GRAPHS = 64
"""Each kind of cache, of mask and of batch takes one, for a prompt and again for a token."""


@contextlib.contextmanager
def _dynamo_settings() -> Iterator[None]:
    """A first prompt that is as long as a head is wide must not be taken to be so always."""
    with (
        torch._dynamo.config.patch(
            specialize_float=True, recompile_limit=MOST_GRAPHS, skip_nnmodule_hook_guards=False
        ),
        shapes_config.patch(use_duck_shape=False),  # type: ignore[attr-defined]
    ):
        yield


def _needed(guards: Sequence[Any]) -> list[bool]:
    """Those on the insides of a quantised weight run Python for each, and take a fifth of a token's
    time. The back end watches such a weight itself."""

    def is_inside_weight(guard: Any) -> bool:
        is_inside = (
            guard.guard_type == "TENSOR_SUBCLASS_METADATA_MATCH"
            or "__tensor_flatten__" in guard.name
        )
        return is_inside and "._parameters[" in guard.name

    return [not is_inside_weight(each) for each in guards]


class ByDynamo:
    def __init__(self, model: Model, config: CompileConfig, is_dynamic: bool = True) -> None:
        """Unless it `is_dynamic`, sizes are constants until they have differed."""
        self._model, self._config, self._is_dynamic = model, config, is_dynamic
        self._frames: weakref.WeakSet[Frame] = weakref.WeakSet()

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if isinstance(self._model, torch.nn.Module):
            return self._with_compiled_forward()(*args, **kwargs)
        return self._compiled(*args, **kwargs)

    def generate(self, *args: Any, **kwargs: Any) -> Any:
        twin = self._with_compiled_forward()
        # Else transformers hands it to Inductor, for a static cache on a GPU.
        vars(twin)["get_compiled_call"] = lambda *_: twin.__call__
        try:
            return twin.generate(*args, **kwargs)
        finally:
            # It would keep its cache until the next collection of cycles.
            del vars(twin)["get_compiled_call"]

    def training_plans(self) -> list[Plan]:
        return [plan for frame in list(self._frames) for plan in frame.trainings.plans()]

    def refresh_weights(self) -> None:
        for frame in list(self._frames):
            frame.refresh_weights()

    @functools.cached_property
    def _compiled(self) -> Callable[..., Any]:
        # It imports TorchDynamo, which running an artifact has no need of.
        from tuneyard.models._shortcuts import Compiled

        model = self._model
        forward = model.forward if isinstance(model, torch.nn.Module) else model
        # TorchDynamo keeps its back end for good, so that must not hold the model.
        config, frames = self._config, self._frames

        def compiler(graph: torch.fx.GraphModule, examples: Sequence[Any]) -> Callable[..., Any]:
            frames.add(frame := Frame(graph, examples, config))
            return frame.run

        compiled = Compiled(forward, compiler, _needed, _dynamo_settings, self._is_dynamic)
        # `generate` reads its signature.
        return functools.update_wrapper(compiled, forward, updated=())

    def _with_compiled_forward(self) -> Any:
        """It shares all else with the model, hooks too."""
        twin = copy.copy(self._model)
        vars(twin)["forward"] = self._compiled
        return twin
