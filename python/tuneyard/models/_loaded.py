"""The plans and weights of an artifact, which has no model in Python behind it."""

from collections import UserDict
from collections.abc import Sequence
from typing import Any

import torch

from tuneyard import _core
from tuneyard.errors import Error
from tuneyard.models._eager import requires_grad
from tuneyard.models._graph import Weight
from tuneyard.models._operators import Json
from tuneyard.models._plan import WEIGHT, Plan
from tuneyard.models._trees import Call, Nesting
from tuneyard.models._weights import Weights


class _Buffers(UserDict[str, Any]):
    """Knows whether it has given a tensor out, to someone who might write to it."""

    has_lent = False

    def __getitem__(self, key: str) -> Any:
        self.has_lent = True
        return self.data[key]


class LoadedWeights(torch.nn.Module):
    """An artifact's weights, as buffers under their old paths."""

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise Error("a loaded model has only its plans, so it cannot be trained or traced")

    def hold(self, path: str, tensor: torch.Tensor) -> tuple[_Buffers, str]:
        """Gives the table and the key. Signatures share the weights of one path."""
        owner: Any = self
        *parents, key = path.split(".")
        for parent in parents:
            owner = owner._modules.setdefault(parent, torch.nn.Module())
        if key.startswith("lifted_tensor_"):
            owner._non_persistent_buffers_set.add(key)
        if not isinstance(owner._buffers, _Buffers):
            vars(owner)["_buffers"] = _Buffers()
        owner._buffers.data.setdefault(key, tensor)
        return owner._buffers, key


class LoadedPlan:
    def __init__(
        self, core: _core.Model, graph: Json, nesting: Nesting, holder: LoadedWeights
    ) -> None:
        names = [graph["values"][value]["name"] for value in graph["weights"]]
        own = core.weights()
        places = list(map(holder.hold, names, own))

        def find() -> list[torch.Tensor]:
            return [table.data[key] for table, key in places]

        if any(a.data_ptr() != b.data_ptr() for a, b in zip(own, find(), strict=True)):
            core.set_weights(find())
        weights = [Weight(name, tensor, [name]) for name, tensor in zip(names, find(), strict=True)]
        self.plan = Plan(core, Weights(weights, find, holder, graph.get("frozen", True)), nesting)
        # A graph that does not say is frozen without anyone having asked for that. Its weights are
        # compared with copies at each call, from when someone could have written to them.
        self._tables = [] if "frozen" in graph else [table for table, _ in places]
        self._copies: list[torch.Tensor] | None = None
        returns_weights = any(output.kind == WEIGHT for output in self.plan.outputs)
        for table in self._tables:
            table.has_lent |= returns_weights

    def __call__(self, call: Call, inputs: Sequence[torch.Tensor]) -> Any:
        plan = self.plan
        self.take_weights()
        if torch.is_grad_enabled() and any(map(requires_grad, [*inputs, *plan.weights.tensors])):
            raise Error(
                "a loaded model has only its plans, so it cannot be trained or give gradients; "
                "detach its inputs, or call it under torch.no_grad()"
            )
        return plan(inputs)

    def take_weights(self, even_if_unchanged: bool = False) -> None:
        self.plan.take_weights(even_if_unchanged)
        if any(table.has_lent for table in self._tables):
            held = self.plan.weights.held
            if self._copies is None or not all(map(torch.equal, held, self._copies)):
                self.plan.take_weights(even_if_unchanged=True)
                self._copies = [each.clone() for each in held]

    def fits(self, inputs: Sequence[torch.Tensor]) -> bool:
        return self.plan.fits(inputs)

    def report(self) -> Json:
        return self.plan.report()
