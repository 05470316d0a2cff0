"""PyTorch's OpInfo samples, as calls of the operators that have a lowering rule."""

import contextlib
import functools
import subprocess
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

import tuneyard

TYPES = (torch.float32, torch.bfloat16, torch.int64)

BORROWED = {
    "__and__": "bitwise_and",
    "__lshift__": "bitwise_left_shift",
    "__or__": "bitwise_or",
    "__rshift__": "bitwise_right_shift",
    "__xor__": "bitwise_xor",
    "_reshape_copy": "view_copy",
    "_to_copy": "clone",
    "clip": "clamp",
    "concat": "cat",
    "copy": "mul",
    "detach_copy": "clone",
    "zero": "clone",
}
"""Operators that no OpInfo calls, each with one whose arguments suit it."""
CAPTURED_AS = {
    "native_batch_norm": "aten::_native_batch_norm_legit_no_training",
    "nn.functional.batch_norm": "aten::_native_batch_norm_legit_no_training",
}
"""OpInfos whose operator becomes another one in a graph."""


@dataclass
class Case:
    info: object
    """The OpInfo."""
    dtype: torch.dtype
    function: Callable
    args: tuple
    kwargs: dict
    operators: frozenset = frozenset()
    """Those with a rule that it calls in eager."""
    first_only: bool = False
    """Only an operator's first output is ever generated, and only if nothing reads the others."""
    is_strided: bool = False
    label: str = ""

    def may_reach(self, name):
        return name in self.operators or name == CAPTURED_AS.get(self.info.name)

    def tensors(self):
        return [x for x in pytree.tree_leaves((self.args, self.kwargs)) if torch.is_tensor(x)]

    def call(self, tensors):
        given = iter(tensors)
        args, kwargs = pytree.tree_map_only(
            torch.Tensor, lambda _: next(given), (self.args, self.kwargs)
        )
        results = pytree.tree_leaves(self.function(*args, **kwargs))
        return results[:1] if self.first_only else results

    def __str__(self):
        args, kwargs = pytree.tree_map_only(torch.Tensor, _describe, (self.args, self.kwargs))
        notes = [name for name in ("first_only", "is_strided") if getattr(self, name)]
        return " ".join([f"{self.label} in {self.dtype}: {args} {kwargs}", *notes])


def _describe(tensor):
    return f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}"


@functools.cache
def lowered_operators():
    program = Path(tuneyard.__file__).parent / "bin" / "lowered-operators"
    return frozenset(subprocess.check_output([program], text=True).split())


def _packet_of(name):
    return name.removeprefix("aten::").partition(".")[0]


def _overload(name):
    packet, _, overload = name.removeprefix("aten::").partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def infos():
    """Those that are named after an operator with a rule."""
    packets = {_packet_of(name) for name in lowered_operators()}

    def is_lowered(info):
        names = [info.name, info.aten_name or "", *(alias.name for alias in info.aliases)]
        names.append(_packet_of(CAPTURED_AS.get(info.name, "")))
        is_own = not info.name.startswith("masked.")  # Python functions of the same names.
        return is_own and any(name.removeprefix("nn.functional.") in packets for name in names)

    return [info for info in op_db if is_lowered(info) and _types_of(info)]


def _types_of(info):
    supported = info.supported_dtypes("cpu")
    types = [each for each in TYPES if each in supported]
    # Most bitwise operators are lowered only on bools.
    return [*types, torch.bool] if info.name.startswith("bitwise_") else types


class _Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.seen.append((operator, args, kwargs or {}))
        return operator(*args, **(kwargs or {}))


def _calls_of(case, whole):
    """`whole` shows an operator such as linear itself, and not its parts. None if eager refuses."""
    copies = [each.clone() for each in case.tensors()]
    with contextlib.suppress(RuntimeError, TypeError, IndexError, ValueError):
        with torch.inference_mode(whole), _Calls() as calls:
            case.call(copies)
        return calls.seen
    return None


def _fitted(operator, args, kwargs):
    """The arguments, with a tensor's first element where `operator` takes only a number."""
    formals = operator._schema.arguments
    types = {formal.name: str(formal.type) for formal in formals}

    def fit(given, wanted):
        if "number" in wanted and torch.is_tensor(given) and given.numel():
            return given.flatten()[0].item()
        if "Tensor" in wanted and "List" not in wanted and isinstance(given, int | float):
            return torch.tensor(given)
        return given

    if len(args) > len(formals) or not kwargs.keys() <= types.keys():
        return None
    return (
        tuple(map(fit, args, types.values())),
        {name: fit(given, types[name]) for name, given in kwargs.items()},
    )


@functools.cache
def _relatives(packet):
    names = sorted(lowered_operators())
    return [name for name in names if packet in (_packet_of(name), BORROWED.get(_packet_of(name)))]


def _samples(info, dtype):
    # Attention's OpInfo wraps it in code that seeds the generators, which cannot be captured.
    is_seeded = "wrapper_set_seed" in getattr(getattr(info.op, "__code__", None), "co_names", ())
    function = attrgetter(info.name)(torch) if is_seeded else info.op
    torch.manual_seed(0)
    for number, sample in enumerate(info.sample_inputs("cpu", dtype)):
        args = (sample.input, *sample.args)
        if sample.kwargs.get("dropout_p"):
            continue  # It is random.
        case = Case(info, dtype, function, args, sample.kwargs, label=f"{info.full_name} #{number}")
        yield case
        if getattr(info, "supports_rhs_python_scalar", False) and args[1].ndim == 0:
            yield replace(case, args=(args[0], args[1].item(), *args[2:]))


def _overloads_for(case, calls, reached):
    """The sample for the other overloads and the parts of its operator, which have no OpInfo."""
    for operator, args, kwargs in calls:
        for name in _relatives(_packet_of(operator.name())):
            target = _overload(name)
            if name in reached or not (fitted := _fitted(target, args, kwargs)):
                continue
            other = Case(case.info, case.dtype, target, *fitted, frozenset([name]))
            if _calls_of(other, True) is not None:
                reached = reached | {name}
                yield replace(other, label=f"{case.label} as {name}")


def _filter_gradient(seed, x, filters, *window):
    wanted = [False, True, False]
    return torch.ops.aten.convolution_backward(seed, x, filters, None, *window, wanted)[1]


def _filter_gradients_for(case, calls):
    """The backward pass of a convolution has no OpInfo."""
    for operator, args, _ in calls:
        if operator.name() == "aten::convolution" and case.dtype.is_floating_point:
            given = (torch.randn_like(operator(*args)), *args[:2], *args[3:])
            reached = frozenset(["aten::convolution_backward"])
            label = f"{case.label} backward"
            yield Case(case.info, case.dtype, _filter_gradient, given, {}, reached, label=label)


def cases_of(info):
    """Leaves out what eager refuses."""
    cases = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for case in [case for dtype in _types_of(info) for case in _samples(info, dtype)]:
            if (calls := _calls_of(case, True)) is None:
                continue
            case.operators = lowered_operators() & {operator.name() for operator, _, _ in calls}
            cases.append(case)
            parts = _calls_of(case, False)
            cases += _overloads_for(case, calls + parts, own_operators())
            cases += _filter_gradients_for(case, parts)
        several = [case for case in cases if len(case.call(map(torch.clone, case.tensors()))) > 1]
    cases += [replace(case, first_only=True) for case in several]
    return cases + [replace(case, is_strided=True) for case in cases if case.tensors()]


@functools.cache
def own_operators():
    """Those that some OpInfo calls itself."""
    names = set()
    for info in infos():
        for case in _samples(info, _types_of(info)[0]):
            names.update(operator.name() for operator, _, _ in _calls_of(case, True) or ())
    return frozenset(names)
