"""Keeping what a model does only to fail on bad data, which tracing would drop as dead code."""

import contextlib
import dis
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any

import torch
from torch.fx import Node
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from tuneyard.errors import AssertionFailure, Error
from tuneyard.models._symbols import gives_size, is_size, plain

aten = torch.ops.aten

CHECKING_OPERATORS = {
    aten.embedding.default,
    aten.gather.default,
    aten.index.Tensor,
    aten.index_select.default,
    aten.inverse.default,
    aten.linalg_cholesky.default,
    aten.linalg_inv.default,
    aten.linalg_lu_factor.default,
    aten.linalg_solve.default,
    aten.one_hot.default,
    aten.take.default,
}
"""They raise for some data, whether or not their results are used."""

DEFAULT_MESSAGE = "an assertion on a tensor has failed"
MOST_MESSAGE_BYTES = 250
"""PyTorch's kernel for a GPU refuses a longer one."""

_ON_TENSORS: dict[object, Callable[..., Any]] = {
    **{op: op for op in (operator.eq, operator.ne, operator.lt, operator.le, operator.gt)},
    **{op: op for op in (operator.ge, operator.and_, operator.or_, operator.neg, operator.abs)},
    **{op: op for op in (operator.add, operator.sub, operator.mul, operator.floordiv)},
    operator.mod: operator.mod,
    torch.sym_ite: torch.where,
    torch.sym_not: torch.logical_not,
    torch.sym_float: lambda number: number.double(),
    operator.truediv: lambda a, b: torch.as_tensor(a, dtype=torch.float64) / b,
}
"""For each function of numbers, one that does the same to tensors."""
_READS = (aten.item.default, aten._local_scalar_dense.default)
_HINTS = (aten.sym_constrain_range.default, aten.sym_constrain_range_for_size.default)

_kept: list[Callable[..., Any]] = []
"""What the capture in progress has added to PyTorch's functions with side effects."""


def is_check(node: Node) -> bool:
    """Whether the node has to run although nothing reads it."""
    if not isinstance(node.target, torch._ops.OpOverload):
        return False
    if node.target in CHECKING_OPERATORS:
        results = pytree.tree_leaves(node.meta["val"])
        return all(type(size) is int or is_size(size) for each in results for size in each.shape)
    # Tracing has checked the metadata, and a plan's inputs have the examples'.
    is_settled = node.target in (aten._assert_tensor_metadata.default, *_HINTS)
    return _has_only_effects(node.target) and not is_settled


@contextlib.contextmanager
def keeping_checks() -> Iterator[None]:
    """Within it, PyTorch's passes take no check for dead code."""
    for op in (*CHECKING_OPERATORS, aten._assert_async.default):
        _keep(op)
    try:
        yield
    finally:
        torch.fx.node._side_effectful_functions.difference_update(_kept)
        _kept.clear()


class CheckTracer(TorchFunctionMode):
    """Turns an `assert` of a tensor into an operator, as TorchDynamo does, and keeps the user's own
    operators that return nothing."""

    def __torch_function__(
        self, func: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if torch.compiler.is_dynamo_compiling():  # As within torch.cond.
            return func(*args, **(kwargs or {}))
        asks_truth = func is torch.Tensor.__bool__ and _is_unknown_truth(args[0])
        if asks_truth and (asserted := _assertion_at(sys._getframe(1))):
            truth, message = asserted
            torch._assert_async(args[0] if truth else args[0].logical_not(), message)
            return truth
        overload = getattr(func, "default", func)
        if isinstance(overload, torch._ops.OpOverload) and _has_only_effects(overload):
            _keep(overload)
        return func(*args, **(kwargs or {}))


def assert_on_tensors(graph: torch.fx.Graph) -> None:
    """`torch._check` reads numbers out of tensors, which a plan cannot do without waiting. So where
    numbers serve only such checks, they stay tensors."""
    symbolic = [n for n in graph.nodes if isinstance(n.meta.get("val"), torch.types.py_sym_types)]
    numbers = [each for each in symbolic if not gives_size(each)]
    users = {user for number in numbers for user in number.users} - {*numbers}
    if not all(each.target in _READS or each.target in _ON_TENSORS for each in numbers):
        return
    if not all(user.target in (aten._assert_scalar.default, *_HINTS) for user in users):
        return
    for node in numbers:
        node.target = _widened if node.target in _READS else _ON_TENSORS[node.target]
        node.meta.pop("unbacked_bindings", None)
        del node.meta["val"]
    for user in users:
        if user.target in _HINTS:
            graph.erase_node(user)
        else:
            user.target, user.args = aten._assert_async.msg, (user.args[0], _cut(user.args[1]))


def as_in_eager(error: Error) -> Error:
    """The error of a plan's call, as an AssertionError too if it is from an assertion."""
    return AssertionFailure(*error.args) if " (aten::_assert_async" in str(error) else error


def _keep(op: Callable[..., Any]) -> None:
    if op not in torch.fx.node._side_effectful_functions:
        _kept.append(torch.fx.node.has_side_effect(op))


def _has_only_effects(op: torch._ops.OpOverload) -> bool:
    return not op._schema.returns and not op._schema.is_mutable and op.namespace != "profiler"


def _widened(tensor: torch.Tensor) -> torch.Tensor:
    """Its one element, with the precision of a Python number."""
    wide = torch.float64 if tensor.is_floating_point() else torch.int64
    return tensor.reshape(()).to(torch.bool if tensor.dtype == torch.bool else wide)


def _cut(message: str) -> str:
    return message.encode()[:MOST_MESSAGE_BYTES].decode(errors="ignore")


def _is_unknown_truth(tensor: torch.Tensor) -> bool:
    return plain(tensor.numel()) == 1 and getattr(tensor, "constant", None) is None


def _assertion_at(frame: FrameType) -> tuple[bool, str] | None:
    """If the frame is about to branch, and one way is the failure of an `assert`: the truth that
    leads the other way, and the message."""
    skipped = ("TO_BOOL", "EXTENDED_ARG", "NOT_TAKEN", "NOP")
    code = [each for each in dis.get_instructions(frame.f_code) if each.opname not in skipped]

    def code_from(offset: int) -> list[dis.Instruction]:
        return [each for each in code if each.offset >= offset]

    jump, *following = code_from(frame.f_lasti)
    if not (jump.opname.startswith("POP_JUMP") and jump.opname.endswith(("TRUE", "FALSE"))):
        return None
    jumps_if = jump.opname.endswith("TRUE")
    for way, truth in ((following, jumps_if), (code_from(jump.argval), not jumps_if)):
        if way[0].opname == "LOAD_ASSERTION_ERROR" or way[0].argval is AssertionError:
            is_literal = way[1].opname == "LOAD_CONST" and "CALL" in way[2].opname
            return truth, _cut(str(way[1].argval)) if is_literal else DEFAULT_MESSAGE
    return None
