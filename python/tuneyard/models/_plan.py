"""Running the plan of one signature on PyTorch's tensors."""

import json
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import torch

from tuneyard import _core
from tuneyard.errors import Error
from tuneyard.models._capture import Uncapturable
from tuneyard.models._checks import as_in_eager
from tuneyard.models._layout import Window, restride
from tuneyard.models._operators import Json
from tuneyard.models._quantised import WrapperAttributes
from tuneyard.models._strides import pins_of
from tuneyard.models._trees import Nesting
from tuneyard.models._variants import key_of
from tuneyard.models._weights import Weights

BASES = ("input", "weight", "result")
INPUT, WEIGHT, RESULT = range(len(BASES))


class Output(NamedTuple):
    kind: int
    """In BASES."""
    at: int
    """Among those of its kind."""
    window: Window
    base: Window
    """As the graph has it, which a caller's tensor need not."""

    def taken_from(self, tensor: torch.Tensor, is_differentiable: bool) -> torch.Tensor:
        window, base = self.window, self.base
        if tensor.requires_grad and not is_differentiable:
            tensor = tensor.detach()
        if window is base:
            return tensor
        if tensor.stride() != base.strides:
            if moved := restride(window, base, tensor.stride()):
                window = moved
            else:
                # Eager would have copied too.
                tensor = tensor.new_empty_strided(base.shape, base.strides).copy_(tensor)
        offset = tensor.storage_offset() + window.offset
        return tensor.as_strided(window.shape, window.strides, offset)


class Plan:
    def __init__(self, core: _core.Model, weights: Weights, nesting: Nesting) -> None:
        self.core = core
        self.graph: Json = json.loads(core.graph())
        self.weights = weights
        self.nesting = nesting
        self.programs: dict[str, torch.fx.Graph] = {}
        self.minds_strides = False
        """Strides decide what is a view in eager, and so where a write in place shows."""
        self.circumstances: Hashable = None
        """Those of the examples."""
        self.wrappers = WrapperAttributes(())
        """Of its quantised weights, where no guards watch those."""
        self.own_runs = 0
        """Those of the comparison with eager, which are not the caller's."""
        values, written = self.graph["values"], {write["to"] for write in self.graph["writes"]}
        inputs, weight_values = self.graph["inputs"], self.graph["weights"]
        self.written_inputs = [i for i, value in enumerate(inputs) if value in written]
        self.written_weights = [i for i, value in enumerate(weight_values) if value in written]
        self.varies = "sizes" in self.graph
        self.outputs = self._outputs_from(core.outputs(None))
        """At the typical sizes."""
        self._has_varying_views = any(
            values[each]["kind"] == "view"
            and (_varies(values[each]) or _varies(values[values[each]["base"]]))
            for each in self.graph["outputs"]
        )
        self.is_random = any(node.get("random") for node in self.graph["nodes"])
        self._has_complex_inputs = any("complex" in values[each]["type"] for each in inputs)
        self._pins = pins_of(self.graph)

    def __call__(self, inputs: Sequence[torch.Tensor]) -> Any:
        """With the weights that it has last taken, and unseen by autograd."""
        return self.nesting.join(self.outputs_of(inputs, self.execute(inputs)))

    def circumstances_of(self, inputs: Sequence[torch.Tensor]) -> Hashable:
        """What, beyond a call's signature, could have given another graph."""
        return key_of(inputs if self.minds_strides and not self.varies else ())

    def plain(self, inputs: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
        """As the core takes them. DLPack cannot say that a tensor is conjugated."""
        return [each.resolve_conj() for each in inputs] if self._has_complex_inputs else inputs

    def complaint_about(self, inputs: Sequence[torch.Tensor]) -> str:
        """Why it is not for these, if it is not."""
        return self.core.complaint_about(self.plain(inputs), self.minds_strides and self.varies)

    def fits(self, inputs: Sequence[torch.Tensor]) -> bool:
        return not self.complaint_about(inputs)

    def outputs_for(self, inputs: Sequence[torch.Tensor]) -> list[Output]:
        if not self.varies:
            return self.outputs
        return self._outputs_from(self.core.outputs(self.plain(inputs)))

    def take_weights(self, even_if_unchanged: bool = False) -> None:
        """Raises Outdated."""
        if even_if_unchanged or self.weights.have_changed():
            self.weights.hand_to(self.core, even_if_unchanged)

    def execute(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Gives the results, and has PyTorch count the writes."""
        weights = self.weights
        results = self.run(inputs)
        if self.written_inputs:
            torch.autograd.graph.increment_version([inputs[i] for i in self.written_inputs])
        if self.written_weights:
            torch.autograd.graph.increment_version([weights.held[i] for i in self.written_weights])
            weights.note_seen()
        return results

    def run(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        # The aliases keep the memory alive, should another thread hand over new weights.
        _aliases = self.weights.held
        plain = self.plain(inputs)
        for pin in self._pins:
            if complaint := pin.complaint_about(inputs):
                raise Uncapturable(f"{self.graph['name']} {complaint}")
        try:
            results = self.core.run(plain)
        except Error as error:
            raise as_in_eager(error) from None
        if self._has_complex_inputs:
            for i in self.written_inputs:
                inputs[i].copy_(plain[i])
        return results

    def outputs_of(
        self, inputs: Sequence[torch.Tensor], results: Sequence[torch.Tensor]
    ) -> list[torch.Tensor]:
        bases = (inputs, self.weights.tensors, results)
        outputs = self.outputs_for(inputs) if self._has_varying_views else self.outputs
        return [x.taken_from(bases[x.kind][x.at], x.window is x.base) for x in outputs]

    def report(self) -> Json:
        report: Json = json.loads(self.core.report())
        report["runs"] -= self.own_runs
        for step in report["steps"] if report["runs"] == 0 else ():
            step.pop("observed_start", None)
            step.pop("observed_end", None)
        return report

    def _outputs_from(self, described: Sequence[Any]) -> list[Output]:
        outputs = []
        for kind, index, shape, strides, offset, base_shape, base_strides in described:
            whole = Window(tuple(base_shape), tuple(base_strides))
            window = Window(tuple(shape), tuple(strides), offset)
            outputs.append(
                Output(BASES.index(kind), index, whole if window == whole else window, whole)
            )
        return outputs


def _varies(value: Json) -> bool:
    numbers = [*value["shape"], *value["strides"], value.get("offset", 0)]
    return any(isinstance(each, str) for each in numbers)
