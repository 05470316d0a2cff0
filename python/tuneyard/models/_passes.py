"""From a graph of AOTAutograd's to a plan. It has no weights, but for its constants."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch.export import graph_signature as specs
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

from tuneyard.models._attention_seeds import is_fused_attention
from tuneyard.models._capture import Capture
from tuneyard.models._config import CompileConfig, OnCacheMiss
from tuneyard.models._eager import under
from tuneyard.models._graph import graph_of
from tuneyard.models._plan import Plan
from tuneyard.models._planning import make_plan
from tuneyard.models._trees import Call, Nesting
from tuneyard.models._weights import Weights


@dataclasses.dataclass
class _Program:
    """As much of an exported program as a graph is written from."""

    graph: torch.fx.Graph
    graph_signature: specs.ExportGraphSignature
    constants: dict[str, Any]
    state_dict: dict[str, Any] = dataclasses.field(default_factory=dict)
    range_constraints: dict[Any, Any] = dataclasses.field(default_factory=dict)


class Pass:
    """Calling it runs the graph eagerly. Its first results are new values for `written`. In a
    forward pass, `count` outputs follow, and then the residuals."""

    def __init__(
        self, name: str, module: GraphModule, written: Sequence[int] = (), count: int | None = None
    ) -> None:
        self._name, self._module, self._written, self._count = name, module, written, count

    def __call__(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        with under(()):
            results = self._module(*inputs)
        outputs = list(results[len(self._written) :])
        for i, value in zip(self._written, results, strict=False):
            inputs[i].copy_(value)
        return outputs

    def plan(
        self, examples: Sequence[torch.Tensor], config: CompileConfig, on_miss: OnCacheMiss
    ) -> Plan:
        graph, weights = graph_of(self._program(), self._name, examples)
        if self._count is None:
            graph["backward"] = True
        else:
            graph["residuals"] = len(graph["outputs"]) - self._count
        ids = {node["id"] for node in graph["nodes"]}
        config = CompileConfig._of(
            config,
            freeze_weights=False,
            overrides={key: x for key, x in (config.overrides or {}).items() if key in ids},
            # All that it reads would be sent there at each call, and random numbers would differ.
            allow_gpu=config.allow_gpu and not all(each.is_cpu for each in examples),
        )
        constants = [each.tensor for each in weights]
        held = Weights(weights, lambda: constants, torch.nn.Module(), is_frozen=False)
        nesting, _ = Nesting.split([examples[0]] * len(graph["outputs"]))
        captured = Capture(graph, weights, nesting, {"functional": self._module.graph}, False)
        call = Call(tuple(each.detach() for each in examples), {})
        return make_plan(self, call, captured, held, config, on_miss, exactly=self._in_float64)

    def _in_float64(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        with under(()):
            results = _Widening(self._module).run(*inputs)
        return [*results[len(self._written) :], *results[: len(self._written)]]

    def _program(self) -> _Program:
        graph = torch.fx.Graph()
        graph.output(graph.graph_copy(self._module.graph, {}))
        arguments = graph.find_nodes(op="placeholder")
        kinds = specs.InputKind
        inputs = [specs.InputSpec(kinds.USER_INPUT, _spec_of(x), None) for x in arguments]
        constants = {}
        for node in graph.find_nodes(op="get_attr"):
            name = str(node.target)
            constants[name] = getattr(self._module, name)
            with graph.inserting_after(graph.find_nodes(op="placeholder")[-1]):
                placeholder = graph.placeholder(node.name)
            placeholder.meta["val"] = constants[name]
            node.replace_all_uses_with(placeholder)
            graph.erase_node(node)
            inputs.append(specs.InputSpec(kinds.CONSTANT_TENSOR, _spec_of(placeholder), name))
        targets = [arguments[i].name for i in self._written]
        outputs = [
            specs.OutputSpec(specs.OutputKind.USER_INPUT_MUTATION, _spec_of(node), targets[i])
            if i < len(targets)
            else specs.OutputSpec(specs.OutputKind.USER_OUTPUT, _spec_of(node), None)
            for i, node in enumerate(pytree.tree_leaves(graph.output_node().args))
        ]
        return _Program(graph, specs.ExportGraphSignature(inputs, outputs), constants)


def _spec_of(node: Node) -> specs.TensorArgument:
    return specs.TensorArgument(node.name)


class _Widening(torch.fx.Interpreter):
    def fetch_args_kwargs_from_env(self, n: Node) -> Any:
        if is_fused_attention(n):  # It has no kernel for float64.
            return torch.fx.map_arg((n.args, n.kwargs), self._as_traced)

        def widened(given: object) -> object:
            if isinstance(given, torch.Tensor) and given.is_floating_point():
                return given.double()
            is_float = isinstance(given, torch.dtype) and given.is_floating_point
            return torch.float64 if is_float else given

        return pytree.tree_map(widened, super().fetch_args_kwargs_from_env(n))

    def _as_traced(self, node: Node) -> torch.Tensor:
        """With its strides too, since a mask's rows have been padded for the kernel."""
        like = node.meta["val"]
        narrow = torch.empty_strided(
            like.shape, like.stride(), dtype=like.dtype, device=like.device
        )
        once = tuple(slice(1 if stride == 0 else None) for stride in like.stride())
        narrow[once] = self.env[node][once]
        return narrow
