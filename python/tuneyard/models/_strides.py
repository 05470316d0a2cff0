"""Tracing with eager's strides, for models that depend on them.

Fake tensors only guess how an operator lays its result out. That does no harm until a model looks
at strides or storage. Then each call that was traced is tried on real tensors, and the model is
traced again with a copy into eager's layout wherever the guess was wrong."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import torch
from torch._subclasses.fake_impls import op_implementations_dict
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from tuneyard.errors import InputError
from tuneyard.models._layout import Window
from tuneyard.models._operators import Json

T = TypeVar("T")

READS_STORAGE = {
    "as_strided",
    "as_strided_",
    "as_strided_copy",
    "as_strided_scatter",
    "_reshape_alias",
    "_reshape_alias_copy",
    "resize",
    "resize_",
    "resize_as",
    "resize_as_",
}
"""What they give depends on where their argument's elements lie."""
READS_STRIDES = {"stride", "is_contiguous", "dim_order", "storage_offset"}
MAY_BE_VIEWS = {"contiguous", "flatten", "ravel", "reshape", "reshape_as", "to"}
"""Strides decide whether they copy, and so where a later write shows."""
MOST_TRACES = 32


@contextlib.contextmanager
def convolving_as_eager() -> Iterator[None]:
    """torch.export turns cuDNN off, and a fake convolution on a GPU then puts its channels first,
    whatever it was given. Each layer of a plan would transpose its images."""
    op, is_enabled = torch.ops.aten.convolution.default, torch.backends.cudnn.enabled
    plain = op_implementations_dict[op]

    def convolve(*args: Any, **kwargs: Any) -> Any:
        was_enabled = torch._C._get_cudnn_enabled()
        torch._C._set_cudnn_enabled(is_enabled)
        try:
            return plain(*args, **kwargs)
        finally:
            torch._C._set_cudnn_enabled(was_enabled)

    # That cache would answer from an earlier export, since the flag is not in its keys.
    for key in [each for each in FakeTensorMode.cache if each.key[0] is op]:
        del FakeTensorMode.cache[key]
    op_implementations_dict[op] = convolve
    try:
        yield
    finally:
        op_implementations_dict[op] = plain


@dataclass(frozen=True)
class _Form:
    dtype: torch.dtype
    device: torch.device
    window: Window

    @staticmethod
    def of(tensor: torch.Tensor) -> "_Form":
        return _Form(tensor.dtype, tensor.device, Window(tuple(tensor.shape), tensor.stride()))

    def filled(self, integer: int) -> torch.Tensor:
        number = 1 if self.dtype.is_floating_point else integer
        memory = torch.full([self.window.end()], number, dtype=self.dtype, device=self.device)
        return memory.as_strided(*self.window)


class _Call(NamedTuple):
    function: Callable[..., Any]
    arguments: Any
    """With forms for tensors."""
    results: list[_Form]


class EagerStrides(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.are_seen = False
        """Whether what the model does depends on strides."""
        self._reads_storage = False
        self._sees_symbols = False
        self._untried: dict[object, _Call] = {}
        self._corrections: dict[object, list[_Form] | None] = {}
        self._inputs: list[torch.UntypedStorage] = []
        self._may_be_shared: set[torch.UntypedStorage] = set()
        self._given_offsets: set[torch.UntypedStorage] = set()
        self._read_offsets: set[torch.UntypedStorage] = set()

    @contextlib.contextmanager
    def watching(self, inputs: Sequence[torch.Tensor]) -> Iterator[None]:
        self._inputs = [each.untyped_storage() for each in inputs]
        with self:
            yield

    def settle(self, trace: Callable[[], T]) -> T:
        """Repeats `trace`, which watches the model, until that has seen only eager's strides."""
        for _ in range(MOST_TRACES):
            traced = trace()
            if not (self.are_seen and self._find_corrections()):
                return traced
        raise InputError("it depends on strides that tracing does not reproduce")

    def are_in_doubt(self) -> bool:
        """Whether the model has seen strides that cannot be tried, since their shapes vary."""
        return self._sees_symbols

    def pin_inputs(self, graph: Json, examples: Sequence[torch.Tensor]) -> None:
        """Notes in the graph which layouts its views of storage are right for."""
        if not self._reads_storage:
            return
        for value, example, storage in zip(graph["inputs"], examples, self._inputs, strict=True):
            graph["values"][value]["pinned_strides"] = list(example.stride())
            # An offset that was computed from the input's own holds wherever that starts.
            if storage in self._given_offsets - self._read_offsets:
                graph["values"][value]["starts_storage"] = True

    def __torch_function__(
        self, func: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        if torch.compiler.is_dynamo_compiling():  # As within torch.cond.
            return result
        if (name := getattr(func, "__name__", "").partition(".")[0]) == "__get__":
            return result
        with torch._C.DisableTorchFunction():
            given, made = _tensors_in((args, kwargs)), _tensors_in(result)
            if given and not all(type(size) is int for size in given[0].shape):
                self._sees_symbols |= name in READS_STORAGE or name in {"stride", "storage_offset"}
                self.are_seen |= name in READS_STRIDES
            if not given or not all(map(_is_plain, given + made)):
                return result
            self._note_use(name, args, kwargs, given, made)
            storages = {each.untyped_storage() for each in given}
            if not made or any(each.untyped_storage() in storages for each in made):
                return result
            arguments = pytree.tree_map_only(torch.Tensor, _Form.of, (args, kwargs))
            key = (func, repr(arguments))
            if key not in self._corrections:
                self._untried[key] = _Call(func, arguments, list(map(_Form.of, made)))
        forms = self._corrections.get(key)
        return _laid_out(result, forms) if forms else result

    def _note_use(
        self,
        name: str,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        given: list[torch.Tensor],
        made: list[torch.Tensor],
    ) -> None:
        storage = given[0].untyped_storage()
        if name in MAY_BE_VIEWS and (name != "to" or "memory_format" in kwargs):
            self._may_be_shared.update(each.untyped_storage() for each in [given[0], *made])
        # As in add_, __iadd__ and __setitem__.
        is_write = name.startswith(("__i", "__setitem")) if "__" in name else name.endswith("_")
        written = _tensors_in(kwargs.get("out"))
        if kwargs.get("inplace") or is_write:
            written.append(given[0])
        is_shared = any(each.untyped_storage() in self._may_be_shared for each in written)
        self._reads_storage |= name in READS_STORAGE
        self.are_seen |= is_shared or name in READS_STORAGE or name in READS_STRIDES
        if name == "storage_offset":
            self._read_offsets.add(storage)
        if name.startswith("as_strided"):
            position = 4 if name == "as_strided_scatter" else 3
            offset = args[position] if len(args) > position else kwargs.get("storage_offset")
            if offset is not None:
                self._given_offsets.add(storage)

    def _find_corrections(self) -> bool:
        untried, self._untried = self._untried, {}
        gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
        with torch.random.fork_rng(devices=gpus):
            found = {key: _correction_of(call) for key, call in untried.items()}
        self._corrections |= found
        return any(found.values())


def _tensors_in(tree: object) -> list[torch.Tensor]:
    return [each for each in pytree.tree_leaves(tree) if isinstance(each, torch.Tensor)]


def _is_plain(tensor: torch.Tensor) -> bool:
    return (
        tensor.layout == torch.strided
        and not tensor.is_nested
        and torch._C._has_storage(tensor)
        and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        and all(type(size) is int for size in tensor.shape)
    )


def _correction_of(call: _Call) -> list[_Form] | None:
    """Eager's results, if they are laid out otherwise than was traced."""
    # A user's own operator declares its strides, and may not take made-up data.
    qualified_name = getattr(call.function, "_qualified_op_name", None)
    if not (qualified_name or getattr(call.function, "_name", "aten::")).startswith("aten::"):
        return None
    # 0 is a safe subscript, and 1 a safe divisor.
    for integer in (0, 1):
        with contextlib.suppress(RuntimeError, ValueError, IndexError):
            leaves, tree = pytree.tree_flatten(call.arguments)
            filled = [each.filled(integer) if isinstance(each, _Form) else each for each in leaves]
            args, kwargs = pytree.tree_unflatten(filled, tree)
            forms = list(map(_Form.of, _tensors_in(call.function(*args, **kwargs))))
            shapes = [[each.window.shape for each in side] for side in (forms, call.results)]
            return forms if forms != call.results and shapes[0] == shapes[1] else None
    return None


def _laid_out(result: Any, forms: list[_Form]) -> Any:
    strides = (each.window.strides for each in forms)
    return pytree.tree_map_only(torch.Tensor, lambda t: _with_strides(t, next(strides)), result)


def _with_strides(tensor: torch.Tensor, strides: tuple[int, ...]) -> torch.Tensor:
    if strides == tensor.stride():
        return tensor
    return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)


def keep_strides_in_place(graph: torch.fx.Graph) -> None:
    """A write leaves a tensor's strides as they are, but the functional operator that replaces it
    chooses its own. So in a graph that reads storage, each write ends with `copy_`."""
    aten = torch.ops.aten
    nodes = [node for node in graph.nodes if isinstance(node.target, torch._ops.OpOverload)]
    if not any(node.target.overloadpacket.__name__ in READS_STORAGE for node in nodes):
        return
    for node in nodes:
        if _computes_in_place(node.target) and node.target is not aten.copy_.default:
            with graph.inserting_before(node):
                spare = graph.call_function(aten.clone.default, node.args[:1])
                written = graph.call_function(node.target, (spare, *node.args[1:]), node.kwargs)
            spare.meta, written.meta = dict(node.meta), dict(node.meta)
            node.target, node.args, node.kwargs = aten.copy_.default, (node.args[0], written), {}


def _computes_in_place(op: torch._ops.OpOverload) -> bool:
    returns = op._schema.returns
    if len(returns) != 1 or torch.Tag.inplace_view in op.tags or not op._schema.is_mutable:
        return False
    return returns[0].alias_info is not None and op._schema.arguments[0].alias_info is not None


def prepare_dynamos_graph(module: torch.fx.GraphModule) -> None:
    """For what the code that TorchDynamo is compiling does with strides outside the graph."""
    context = torch._guards.TracingContext.try_get()
    names = {name for code in getattr(context, "traced_code", ()) for name in code.co_names}
    if "stride" in names:
        _keep_baked_strides(module.graph)
    if names & READS_STORAGE:
        # It may read a result's storage after a graph break. Asking gives the results eager's.
        output = module.graph.output_node()
        with module.graph.inserting_before(output):
            for result in output.all_input_nodes:
                if isinstance(result.meta.get("example_value"), torch.Tensor):
                    module.graph.call_method("is_contiguous", (result,))
    if "stride" in names or names & READS_STORAGE:
        module.recompile()


def _keep_baked_strides(graph: torch.fx.Graph) -> None:
    """Where code asks for strides, TorchDynamo puts its guesses into the graph as numbers. So the
    tensors whose storage such a graph reads get those strides."""
    makers: dict[torch.UntypedStorage, torch.fx.Node] = {}
    read: set[torch.fx.Node] = set()
    for node in graph.nodes:
        if getattr(node.target, "__name__", node.target) in READS_STORAGE:
            source = node.all_input_nodes[0].meta["example_value"]
            read.add(makers.get(source.untyped_storage(), node))
        if isinstance(fake := node.meta.get("example_value"), torch.Tensor) and _is_plain(fake):
            makers.setdefault(fake.untyped_storage(), node)
    for node in read:
        if node.op != "placeholder" and _is_plain(fake := node.meta["example_value"]):
            users = list(node.users)
            with graph.inserting_after(node):
                moved = graph.call_function(_with_strides, (node, fake.stride()))
            for user in users:
                user.replace_input_with(node, moved)


class Pin(NamedTuple):
    """The layout that an input must have."""

    position: int
    strides: tuple[int, ...]
    starts_storage: bool

    def complaint_about(self, inputs: Sequence[torch.Tensor]) -> str:
        tensor, which = inputs[self.position], f"input {self.position + 1}"
        if self.starts_storage and tensor.storage_offset() != 0:
            return f"has a storage_offset into {which}, which must start its storage; clone it"
        axes = zip(tensor.shape, tensor.stride(), self.strides, strict=False)
        if any(extent > 1 and actual != wanted for extent, actual, wanted in axes):
            return f"looks into tensors' storage, so {which} must have the strides {self.strides}"
        return ""


def pins_of(graph: Json) -> list[Pin]:
    values = [graph["values"][each] for each in graph["inputs"]]
    return [
        Pin(position, tuple(value["pinned_strides"]), value.get("starts_storage", False))
        for position, value in enumerate(values)
        if "pinned_strides" in value
    ]
