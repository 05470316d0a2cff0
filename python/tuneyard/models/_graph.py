"""From a functional exported program to the graph's JSON, which ir/graph/graph.h describes."""

import contextlib
import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from torch.utils import _pytree as pytree

from tuneyard.errors import InputError
from tuneyard.models import _operators
from tuneyard.models._checks import is_check
from tuneyard.models._layout import Window, dense_strides, restride
from tuneyard.models._operators import Json, Program
from tuneyard.models._shared_heads import read_shared_heads_in_place
from tuneyard.models._statistics import with_eagers_types
from tuneyard.models._strides import READS_STORAGE
from tuneyard.models._symbols import Symbols, example_of, gives_size, is_size, plain
from tuneyard.models._varying import Unranged, Varying

FORMAT = 1
FORMAT_WITH_SIZES = 2
NO_VALUE = -1
aten = torch.ops.aten


@dataclass
class Weight:
    name: str
    tensor: torch.Tensor
    paths: list[str]
    """Where the module has it. Tied weights have several, and a constant may have none."""


@dataclass(eq=False)
class _Root:
    """It gets a number when it is first read, so what nothing reads stays out of the graph."""

    kind: str
    name: str
    layout: torch.Tensor
    device: torch.device
    example: torch.Tensor | None = None
    paths: list[str] = field(default_factory=list)
    number: int = NO_VALUE
    in_eager: Window | None = None
    """Where eager has its elements. None if eager has no such tensor."""


@dataclass
class _Tensor:
    root: _Root
    layout: torch.Tensor
    """On the meta device. Views are taken of this, since a root may be denser than eager's."""


def graph_of(
    program: Program,
    name: str,
    examples: Sequence[torch.Tensor],
    prefix: str = "",
    renamed: Mapping[str, str] | None = None,
    varying: Varying | None = None,
) -> tuple[Json, list[Weight]]:
    """`examples` give integer inputs their ranges. `prefix` is cut from the paths of modules."""
    writer = _Writer(program, prefix, Symbols(program, varying))
    writer.add_placeholders(examples, renamed or {})
    for node in _live_operators(program.graph):
        writer.add(node)
    graph = writer.finish()
    read_shared_heads_in_place(graph)
    version = FORMAT_WITH_SIZES if "sizes" in graph else FORMAT
    return {"format": version, "name": name} | graph, writer.weights()


def _live_operators(graph: torch.fx.Graph) -> list[Node]:
    """Checks stay, and so do random operators, since they advance the generator."""
    live: set[Node] = set()
    for node in reversed(graph.nodes):
        is_operator = isinstance(node.target, torch._ops.OpOverload)
        has_effect = is_operator and (_operators.is_random(node) or is_check(node))
        if node in live or node.op == "output" or has_effect:
            live.update([node, *node.all_input_nodes])
    return [node for node in graph.nodes if node in live and node.op == "call_function"]


def _short_name(node: Node) -> str:
    return str(getattr(node.target, "__name__", "")).partition(".")[0]


def _window(layout: torch.Tensor) -> Window:
    """Its numbers that vary are expressions."""
    shape = tuple(map(plain, layout.shape))
    offset = 0 if 0 in shape else plain(layout.storage_offset())
    return Window(shape, tuple(map(plain, layout.stride())), offset)


def _dense_layout(like: torch.Tensor, symbols: Symbols) -> torch.Tensor:
    if like.layout != torch.strided or like.is_nested or like.is_quantized:
        raise InputError("the model has a sparse, nested or quantized tensor, which a graph cannot")
    strides = _dense_strides_of(like) if symbols else dense_strides(like.shape, like.stride())
    with symbols.fake_mode or contextlib.nullcontext():
        return torch.empty_strided(like.shape, strides, dtype=like.dtype, device="meta")


def _dense_strides_of(like: torch.Tensor) -> list[Any]:
    """In the order that its axes have for the example."""
    shape = list(map(example_of, like.shape))
    examples = dense_strides(shape, list(map(example_of, like.stride())))
    strides: list[Any] = list(like.stride())
    step: Any = 1
    for axis in sorted(range(like.ndim), key=lambda each: (examples[each], -each)):
        if plain(like.shape[axis]) != 1:
            strides[axis] = step
            step = step * (like.shape[axis] if shape[axis] else 1)
    return strides


def _tensor_inputs(node: Node) -> list[Node]:
    return [each for each in node.all_input_nodes if not gives_size(each)]


def _is_plain_view(node: Node) -> bool:
    """Some operators alias although their schemas do not say so, so the memory is looked at."""
    parents = _tensor_inputs(node)
    source = parents[0].meta["val"] if len(parents) == 1 else None
    if not isinstance(source, torch.Tensor) or node.meta.get("val") is None:
        return False
    is_declared = getattr(node.target, "is_view", False)
    return all(
        isinstance(result, torch.Tensor)
        and (is_declared or result.untyped_storage() is source.untyped_storage())
        and (result.dtype, result.is_conj(), result.is_neg())
        == (source.dtype, source.is_conj(), source.is_neg())
        for result in pytree.tree_leaves(node.meta["val"])
    )


def _refuse_what_is_not_static(node: Node, where: str) -> None:
    results = pytree.tree_leaves(node.meta.get("val"))
    if isinstance(node.target, torch._ops.HigherOrderOperator):
        raise InputError(f"{where} is a higher-order operator, which a graph cannot have")

    def is_known(number: object) -> bool:
        return type(number) is int or is_size(number)

    has_tensors = any(isinstance(each, torch.Tensor) for each in results)
    is_static = isinstance(node.target, torch._ops.OpOverload) and all(
        each is None
        or (is_known(each) and has_tensors)  # Such as the lengths that attention gives.
        or (isinstance(each, torch.Tensor) and all(map(is_known, each.shape)))
        for each in results
    )
    if not is_static:
        raise InputError(
            f"{where} gives a shape or a number that depends on the data, which a graph cannot have"
        )


class _Writer:
    def __init__(self, program: Program, prefix: str, symbols: Symbols) -> None:
        self._symbols = symbols
        self._program = program
        self._prefix = prefix
        self._known: dict[Node, Any] = {}
        self._targets: dict[str, _Root] = {}
        self._values: list[Json] = []
        self._roots: list[_Root] = []
        self._views: dict[tuple[int, Window], int] = {}
        self._nodes: list[tuple[Json, list[_Tensor | None]]] = []
        self._ids: Counter[str] = Counter()

    def add_placeholders(
        self, examples: Sequence[torch.Tensor], renamed: Mapping[str, str]
    ) -> None:
        state = self._program.constants | self._program.state_dict
        tied: dict[object, _Root] = {}
        remaining = iter(examples)
        placeholders = self._program.graph.find_nodes(op="placeholder")
        for node, spec in zip(placeholders, self._program.graph_signature.input_specs, strict=True):
            like = node.meta.get("val")
            if not isinstance(like, torch.Tensor):
                self._known[node] = like
                continue
            if spec.kind == InputKind.USER_INPUT:
                name = f"input{len(self._roots)}"
                layout = _dense_layout(like, self._symbols)
                root = _Root("input", name, layout, like.device, next(remaining, None))
                self._number_of_root(root)
            else:
                assert spec.target is not None
                tensor = state[spec.target]
                assert isinstance(tensor, torch.Tensor)
                path = renamed.get(spec.target, spec.target).removeprefix(self._prefix)
                root = _Root(
                    "weight", path, _dense_layout(tensor, self._symbols), tensor.device, tensor
                )
                memory = tensor.data_ptr() or id(tensor)
                root = tied.setdefault((memory, tensor.dtype, _window(tensor)), root)
                root.paths.append(path)
                self._targets[spec.target] = root
            root.in_eager = _window(like)
            self._targets.setdefault(node.name, root)
            self._known[node] = _Tensor(root, root.layout)

    def add(self, node: Node) -> None:
        if gives_size(node):
            self._known[node] = node.meta["val"]
            return
        if node.target is aten._assert_scalar.default and _tensor_inputs(node) == []:
            return  # It is among the conditions of the sizes.
        if node.target is operator.getitem:
            self._known[node] = self._known[node.all_input_nodes[0]][node.args[1]]
            return
        short_name = _short_name(node)
        if self._symbols and short_name in READS_STORAGE:
            raise Unranged(f"it looks into a tensor's storage, with {short_name}")
        path = _operators.module_path(node, self._prefix)
        label = f"{path}/{short_name}" if path else short_name
        _refuse_what_is_not_static(node, label)
        if _is_plain_view(node):
            self._known[node] = self._views_by(node, label)
            return
        assert isinstance(node.target, torch._ops.OpOverload)
        op = node.target.name()
        arguments = {key: self._argument(given) for key, given in _operators.named_arguments(node)}
        if op == "aten::lift_fresh_copy":
            op, arguments = "aten::clone", arguments | {"memory_format": None}
        if short_name in READS_STORAGE:
            self._require_eagers_storage(node.all_input_nodes[0], label)
        likes, tree = pytree.tree_flatten(with_eagers_types(node))
        results = self._emit(label, op, arguments, likes, _operators.is_random(node))
        known = [result or like for result, like in zip(results, likes, strict=True)]
        self._known[node] = pytree.tree_unflatten(known, tree)

    def finish(self) -> Json:
        written: list[tuple[_Root, _Tensor]] = []
        returned: list[_Tensor] = []
        specs = self._program.graph_signature.output_specs
        sources = pytree.tree_leaves(self._program.graph.output_node().args)
        for source, spec in zip(sources, specs, strict=True):
            tensor = self._known[source] if isinstance(source, Node) else source
            if not isinstance(tensor, _Tensor):
                continue
            if spec.kind == OutputKind.USER_OUTPUT:
                returned.append(tensor)
                continue
            if tensor.root.kind != "computed":
                tensor = self._contiguous_copy(tensor, "write")
            written.append((self._targets[str(spec.target)], tensor))
        returned = [_seen_in_what_was_written(each, written) for each in returned]
        writes = [{"to": self._number_of_root(to), "from": self._number(by)} for to, by in written]
        outputs = [self._number(each) for each in returned]
        needed = [each.root for each in [*returned, *(by for _, by in written)]]
        for record, results in self._nodes:
            record["outputs"] = [each.root.number if each else NO_VALUE for each in results]
        return {
            "values": self._values,
            "nodes": [record for record, _ in self._nodes],
            "inputs": [root.number for root in self._roots if root.kind == "input"],
            "weights": [root.number for root in self._roots if root.kind == "weight"],
            "results": [root.number for root in dict.fromkeys(needed) if root.kind == "computed"],
            "writes": writes,
            "outputs": outputs,
        } | self._symbols.describe(root.layout.shape for root in self._roots)

    def weights(self) -> list[Weight]:
        return [
            Weight(root.name, root.example, root.paths)
            for root in self._roots
            if root.kind == "weight" and root.example is not None
        ]

    def _emit(
        self, label: str, op: str, arguments: Json, likes: list[Any], is_random: bool = False
    ) -> list[_Tensor | None]:
        self._ids[label] += 1
        name = label if self._ids[label] == 1 else f"{label}#{self._ids[label]}"
        results: list[_Tensor | None] = []
        for position, like in enumerate(likes):
            if not isinstance(like, torch.Tensor):
                results.append(None)
                continue
            own_name = f"{name}[{position}]" if position else name
            root = _Root("computed", own_name, _dense_layout(like, self._symbols), like.device)
            root.in_eager = _window(like)
            results.append(_Tensor(root, root.layout))
        record = {"id": name, "op": op, "arguments": arguments, "random": is_random}
        self._nodes.append((record, results))
        return results

    def _contiguous_copy(self, tensor: _Tensor, label: str) -> _Tensor:
        arguments = {"self": {"value": self._number(tensor)}, "memory_format": 0}
        like = tensor.layout.new_empty(tensor.layout.shape)
        (copy,) = self._emit(label, "aten::clone", arguments, [like])
        assert copy is not None
        copy.root.device, copy.root.in_eager = tensor.root.device, None
        return copy

    def _views_by(self, node: Node, label: str) -> Any:
        def take(source: _Tensor) -> Any:
            def known(each: Node) -> Any:
                return source.layout if each is parent else self._known[each]

            assert callable(node.target)
            args, kwargs = torch.fx.map_arg((node.args, node.kwargs), known)
            return pytree.tree_map(lambda v: _Tensor(source.root, v), node.target(*args, **kwargs))

        (parent,) = _tensor_inputs(node)
        source = self._known[parent]
        if _short_name(node) in READS_STORAGE:
            return _in_storage_of(source.root, _window(node.meta["val"]), label)
        try:
            return take(source)
        except RuntimeError:
            # Axes that could be merged in eager's layout cannot always be in the dense one.
            return take(self._contiguous_copy(source, label))

    def _require_eagers_storage(self, source: Node, label: str) -> None:
        root = self._known[source].root
        if root.in_eager != _window(root.layout):
            raise InputError(f"{label} looks into the memory of a tensor that has gaps or overlaps")

    def _argument(self, given: object) -> object:
        given = self._known[given] if isinstance(given, Node) else given
        if isinstance(given, _Tensor):
            return {"value": self._number(given)}
        if isinstance(given, list | tuple):
            return [self._argument(each) for each in given]
        if is_size(given):
            return self._symbols.argument(given)
        return _operators.constant_argument(given)

    def _number(self, tensor: _Tensor) -> int:
        base, window = self._number_of_root(tensor.root), _window(tensor.layout)
        if window == _window(tensor.root.layout):
            return base
        if (base, window) not in self._views:
            self._views[base, window] = len(self._values)
            record = self._record("view", tensor.root, window)
            self._values.append(
                record | {"base": base, "offset": self._symbols.number(window.offset)}
            )
        return self._views[base, window]

    def _number_of_root(self, root: _Root) -> int:
        if root.number == NO_VALUE:
            root.number = len(self._values)
            self._roots.append(root)
            record = self._record(root.kind, root, _window(root.layout))
            self._values.append(record | _range_of(root.example))
        return root.number

    def _record(self, kind: str, root: _Root, window: Window) -> Json:
        return {
            "kind": kind,
            "name": root.name,
            "type": _operators.type_name(root.layout.dtype),
            "element_bytes": root.layout.element_size(),
            "shape": list(map(self._symbols.number, window.shape)),
            "strides": list(map(self._symbols.number, window.strides)),
            "device": _operators.device_name(root.device),
        }


def _in_storage_of(root: _Root, wanted: Window, label: str) -> _Tensor:
    """The elements that lie at `wanted` in eager's storage, of which a root has only its own."""
    window = None
    if root.in_eager and root.in_eager.strides == root.layout.stride():
        window = wanted._replace(offset=wanted.offset - root.in_eager.offset)
    elif root.in_eager:
        window = restride(wanted, root.in_eager, root.layout.stride())
    if 0 in wanted.shape:
        window = wanted._replace(offset=0)
    elif window is None or window.offset < 0 or window.end() > root.layout.numel():
        raise InputError(f"{label} looks into memory between or beyond the elements of a tensor")
    return _Tensor(root, root.layout.as_strided(*window))


def _seen_in_what_was_written(output: _Tensor, written: list[tuple[_Root, _Tensor]]) -> _Tensor:
    """Where the functional program returns an input's new value, eager returns the input."""
    for to, source in written:
        if source.root is output.root:
            seen, whole = _window(output.layout), _window(source.layout)
            if whole == _window(to.layout):
                return _Tensor(to, to.layout if seen == whole else output.layout)
            if not all(type(each) is int for each in pytree.tree_leaves((*seen, *whole))):
                raise Unranged("it returns a view of what it writes, in another layout")
            window = restride(seen, whole, to.layout.stride())
            return _Tensor(to, to.layout.as_strided(*window)) if window else output
    return output


def _range_of(example: torch.Tensor | None) -> Json:
    whole = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
    if example is None or example.dtype not in whole or example.numel() == 0:
        return {}
    end = min(int(example.max()) + 1, torch.iinfo(torch.int64).max)
    return {"range": [min(int(example.min()), end - 1), end]}
