"""Calls that pass a key-value cache. A model changes such an object, which TorchDynamo can follow
and torch.export cannot, so they go by way of `torch.compile`."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import torch

from tuneyard.models._backend import backend
from tuneyard.models._config import CompileConfig
from tuneyard.models._owner import Model

DYNAMO_CONFIG = {"specialize_float": True, "recompile_limit": 64}
"""Each kind of cache, of mask and of batch takes a graph, for a prompt and again for a token."""


class Decoder:
    def __init__(self, model: Model, config: CompileConfig) -> None:
        self._model, self._config = model, config

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        with torch._dynamo.config.patch(DYNAMO_CONFIG):
            if isinstance(self._model, torch.nn.Module):
                return self._with_compiled_forward()(*args, **kwargs)
            return self._compiled(*args, **kwargs)

    def generate(self, *args: Any, **kwargs: Any) -> Any:
        twin = self._with_compiled_forward()
        # Else transformers hands it to Inductor, for a static cache on a GPU.
        vars(twin)["get_compiled_call"] = lambda *_: twin.__call__
        try:
            with torch._dynamo.config.patch(DYNAMO_CONFIG):
                return twin.generate(*args, **kwargs)
        finally:
            # It would keep its cache until the next collection of cycles.
            del vars(twin)["get_compiled_call"]

    @functools.cached_property
    def _compiled(self) -> Callable[..., Any]:
        model = self._model
        forward = model.forward if isinstance(model, torch.nn.Module) else model
        compiler = functools.partial(backend, options=self._config)
        return torch.compile(forward, backend=compiler, dynamic=True)

    def _with_compiled_forward(self) -> Any:
        """It shares all else with the model, hooks too."""
        twin = copy.copy(self._model)
        vars(twin)["forward"] = self._compiled
        return twin
