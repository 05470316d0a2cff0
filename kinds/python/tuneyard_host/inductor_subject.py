"""One operator, compiled by Inductor with one of its choices, and held to what eager gives."""

from typing import Any

import torch
from torch._inductor import config, select_algorithm
from torch._inductor.compile_fx import compile_fx_inner
from torch._inductor.virtualized import V
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.fx.passes.fake_tensor_prop import FakeTensorProp
from torch.utils._pytree import tree_map_only

from tuneyard_host.subject import Base
from tuneyard_host.workload import Failure, Json, Workload

# No process may be started but the compiler, and nothing that is kept would be used again.
ON_A_WORKER = {
    "compile_threads": 1,
    "fx_graph_cache": False,
    "cpp_cache_precompile_headers": False,
    "cpp.vec_isa_ok": True,
    "use_post_grad_passes": False,
}


class Subject(Base):
    def __init__(self, workload: Workload, code: dict[str, Any], call: dict[str, Any]) -> None:
        super().__init__(workload, code, call)
        if self.is_on_gpu:
            from tuneyard_host.triton_subject import prepare_triton

            prepare_triton(workload, is_on_gpu=True)
        self._operator = code["operator"]
        self._args, self._kwargs = self._packed_for_mkldnn(list(call["positional"])), self.arguments
        self._constants = {id(self._args[place]) for place in code["constants"]}
        self._inputs: list[torch.Tensor] = []
        self._compiled: dict[str, Any] = {}
        self._function: Any = None

    def _packed_for_mkldnn(self, args: list[Any]) -> list[Any]:
        """Packed weights are opaque, so they travel as dense ones."""
        rows = args[0].numel() // args[0].shape[-1]
        for place in self.code["packed"]:
            if str(self._operator).startswith("mkl."):
                args[place] = torch.ops.mkl._mkl_reorder_linear_weight(args[place + 1], rows)
            else:
                args[place] = torch.ops.mkldnn._reorder_linear_weight(args[place], rows)
        return args

    def _graph(self) -> torch.fx.GraphModule:
        root, graph = torch.nn.Module(), torch.fx.Graph()
        self._inputs = []

        def node_for(tensor: torch.Tensor) -> torch.fx.Node:
            if id(tensor) in self._constants:
                name = f"constant_{len(graph.nodes)}"
                setattr(root, name, tensor)
                return graph.get_attr(name)
            self._inputs.append(tensor)
            with graph.inserting_before(
                next((n for n in graph.nodes if n.op != "placeholder"), graph._root)
            ):
                return graph.placeholder(f"input_{len(self._inputs)}")

        args, kwargs = tree_map_only(torch.Tensor, node_for, (tuple(self._args), self._kwargs))
        graph.output((graph.call_function(self._operator, args, kwargs),))
        return torch.fx.GraphModule(root, graph)

    def load(self, options: Json, files: dict[str, str]) -> None:
        label = options["choice"]
        if label not in self._compiled:
            self._compiled[label] = self._compile(label)
        self._function = self._compiled[label]

    def _compile(self, label: str) -> Any:
        offered: list[str] = []

        def choose(choices: list[Any]) -> list[Any]:
            labels = self.code["label_choices"](choices)
            offered.extend(labels)
            return [choices[labels.index(label) if label in labels else 0]]

        graph = self._graph()
        mode = FakeTensorMode(allow_non_fake_inputs=True, shape_env=ShapeEnv())
        fakes = [mode.from_tensor(each, static_shapes=True) for each in self._inputs]
        FakeTensorProp(graph, mode).propagate_dont_convert_inputs(*fakes)
        known = config.get_config_copy()
        settings = {k: v for k, v in (self.code["config"] | ON_A_WORKER).items() if k in known}
        select_algorithm.add_preprocessing_fn(choose)
        try:
            with (
                config.patch(settings),
                V.set_fake_mode(mode),
                torch.no_grad(),
                torch._guards.tracing(torch._guards.TracingContext(mode)),
            ):
                function = compile_fx_inner(graph, fakes, is_inference=True)
        finally:
            select_algorithm.clear_preprocessing_fns()
        if label not in offered:
            raise Failure("compile_error", "Inductor does not offer that choice on this worker")
        function(list(self._inputs))
        return function

    def call(self) -> Any:
        return self._function(list(self._inputs))

    def reference(self) -> Any:
        return self._operator(*self._args, **self._kwargs)
