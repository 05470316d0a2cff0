"""The calls of PyTorch that one eager call of a model makes.

Played on other tensors, a tape recomputes the call for its gradients. Compared with what the model
asks for now, it guards a model that TorchDynamo cannot trace, or whose Python has effects."""

import contextlib
import copy
import gc
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch.fx.node import map_aggregate
from torch.utils import _pytree as pytree
from torch.utils.weak import WeakIdKeyDictionary

from tuneyard.models._eager import Autocast, Watching, autocast_now, under
from tuneyard.models._effects import Effects, remove_from_sequences
from tuneyard.models._history import history_of
from tuneyard.models._owner import Model
from tuneyard.models._trees import Call, Nesting

HOOKS = (torch.Tensor.register_hook, torch.Tensor.retain_grad)
ASKS_OF_MODES = (torch.is_grad_enabled, torch.is_inference_mode_enabled)
ASKS_OF_HISTORY = {"requires_grad", "grad_fn", "is_leaf", "is_inference"}
READS_OF_DATA = {
    *("item", "tolist", "numpy", "equal", "allclose", "is_nonzero", "__array__", "__contains__"),
    *("__bool__", "__int__", "__index__", "__float__", "__complex__", "__format__", "__repr__"),
}


@dataclass(frozen=True, slots=True)
class _Slot:
    """A tensor, by the order in which the tape has met them. The inputs come first."""

    number: int


@dataclass(frozen=True, slots=True)
class _Constant:
    value: Any = field(compare=False)
    key: object
    """Unlike `==`, it tells 1 from 1.0, and takes a NaN or an array for itself."""


class _Step(NamedTuple):
    function: Callable[..., Any]
    arguments: Any
    """Positional ones and keywords, of slots and constants."""
    result: Any
    """With slots for its tensors."""
    is_grad_enabled: bool
    autocast: Autocast
    reads: list[int]
    gives: list[int]


class Tape:
    """Making one calls the model. It keeps no tensor that the call has made."""

    def __init__(
        self, model: Model, call: Call, see_results: Callable[[list[torch.Tensor]], None]
    ) -> None:
        self._modes = torch.is_inference_mode_enabled(), torch.is_grad_enabled()
        self.asks_of_autograd = False
        """Whether the model has asked for the gradient mode, or what requires a gradient."""
        self._model = model
        self.effects = Effects()
        self.prints = False
        self._steps: list[_Step] = []
        self._held: dict[int, torch.Tensor] = {}
        _, inputs = call.flatten()
        self._inputs = len(inputs)
        self._blanks = [_blank() for _ in inputs]
        self._call = call.with_tensors(self._blanks)
        slots = WeakIdKeyDictionary({each: _Slot(i) for i, each in enumerate(inputs)})
        self._slots = slots
        see_results(self._record(call, slots))
        self._sources = self._trace_sources()
        self._read = [(each, each.detach().clone()) for each in self._read_through_others()]
        if self._survivors(slots):
            gc.collect()
        survivors = self._survivors(slots)
        self.keeps_tensors = bool(survivors)
        """Whether the call has left one of its own in an attribute, a list or a cache."""
        self.keeps_history = any(each.requires_grad for each in survivors)

    def tensors(self) -> list[torch.Tensor]:
        """Those that the call has read, and neither been given nor made."""
        return list(self._held.values())

    def kept(self) -> list[tuple[torch.Tensor, bool]]:
        """Those that the call has stored, and whether each is a weight that it derives from others
        for its own use, as `weight_norm` does."""
        used = {number for step in filter(_does_work, self._steps) for number in step.reads}
        numbered = [(each, self._slots[each].number) for each in self._survivors(self._slots)]
        return [(each, i in used and not self._is_from_inputs(i)) for each, i in numbered]

    def operations(self) -> object:
        """With their constants, and what flows between them. It leaves out the questions about
        tensors, changes of mode, and which of the model's tensors they read."""
        return self._work()[0]

    def does_the_same_as(self, other: "Tape") -> bool:
        """The same operations on the same tensors."""
        (ours, our_tensors), (theirs, their_tensors) = self._work(), other._work()
        return ours == theirs and all(
            a is b or _is_same_array(a, b) for a, b in zip(our_tensors, their_tensors, strict=True)
        )

    def enables_gradients(self) -> bool:
        return any(step.is_grad_enabled for step in self._steps)

    def play(self, arguments: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """`arguments` are the inputs, and then what stands for `tensors`."""
        known = dict(zip([*range(self._inputs), *self._held], arguments, strict=True))

        def fill(leaf: Any) -> Any:
            return known[leaf.number] if isinstance(leaf, _Slot) else leaf.value

        for step in filter(_does_work, self._steps):
            args, kwargs = map_aggregate(step.arguments, fill)
            with torch.set_grad_enabled(step.is_grad_enabled), under(step.autocast):
                result = step.function(*args, **kwargs)
            known.update(zip(step.gives, _tensors_in(result), strict=True))
        return [known[each.number] for each in self._outputs]

    def hold(self) -> bool:
        """Whether the model still makes these calls. It runs the model's Python, and answers each
        call from the tape, so nothing is computed. What that changes waits in `effects`."""
        return self.effects.hold_back(self._is_repeated_and_stores_nothing)

    def reads_inputs(self) -> bool:
        """Whether Python gets values that depend on them, which `hold` answers with old ones."""
        reading = (step for step in self._steps if _name_of(step) in READS_OF_DATA)
        return any(self._is_from_inputs(number) for step in reading for number in step.reads)

    def failure(self) -> str:
        return "it makes other calls of PyTorch than it did"

    def _is_repeated_and_stores_nothing(self) -> bool:
        """A hook or a flag may have the model store a tensor, which takes no call of PyTorch."""
        blanks = [each for i, each in enumerate(self._blanks) if i not in self._held]
        references = sum(map(sys.getrefcount, blanks))
        is_repeated = self._is_repeated()
        if sum(map(sys.getrefcount, blanks)) > references:
            gc.collect()
        if sum(map(sys.getrefcount, blanks)) <= references:
            return is_repeated
        remove_from_sequences(self._model, blanks)
        return False

    def _is_repeated(self) -> bool:
        comparer = _Comparer(self._steps, self._held, self._blanks)
        is_inference, is_grad_enabled = self._modes
        with (
            contextlib.suppress(Exception),
            torch.inference_mode(is_inference),
            torch.set_grad_enabled(is_grad_enabled),
        ):
            if not all(torch.allclose(now, old, 0, 0, equal_nan=True) for now, old in self._read):
                return False
            with comparer:
                result = self._model(*self._call.args, **self._call.kwargs)
            nesting, outputs = Nesting.split(result)
            slots = list(map(comparer.slot_of, outputs))
            return comparer.has_agreed() and (nesting, slots) == (self._nesting, self._outputs)
        return False

    def _work(self) -> tuple[object, list[torch.Tensor]]:
        # Numbered anew, since a mere question about a tensor gives it a slot.
        numbers = {i: i for i in range(self._inputs)}

        def renumber(leaf: Any) -> Any:
            is_slot = isinstance(leaf, _Slot)
            return numbers.setdefault(leaf.number, len(numbers)) if is_slot else leaf

        steps = []
        for step in filter(_does_work, self._steps):
            arguments = map_aggregate(step.arguments, renumber)
            steps.append((step.function, arguments, [renumber(_Slot(i)) for i in step.gives]))
        outputs = list(map(renumber, self._outputs))
        held = {new: self._held[old] for old, new in numbers.items() if old in self._held}
        return (steps, outputs, list(held)), list(held.values())

    def _trace_sources(self) -> list[int]:
        """By slot, a bit for each input or held tensor that its values may come from."""
        count = len(self._blanks)
        sources = [1 << i if i < self._inputs or i in self._held else 0 for i in range(count)]
        for step in filter(_does_work, self._steps):
            read = 0
            for number in step.reads:
                read |= sources[number]
            for number in step.gives or step.reads[:1]:
                sources[number] |= read
        return sources

    def _is_from_inputs(self, number: int) -> bool:
        return bool(self._sources[number] & ((1 << self._inputs) - 1))

    def _read_through_others(self) -> list[torch.Tensor]:
        """The held tensors behind the numbers that Python takes out of computed ones. A capture
        builds those numbers in, and `hold` does not compute them."""
        read = 0
        for step in self._steps:
            if _name_of(step) in READS_OF_DATA and not all(i in self._held for i in step.reads):
                for number in step.reads:
                    read |= 0 if self._is_from_inputs(number) else self._sources[number]
        return [each for i, each in self._held.items() if read >> i & 1]

    @contextlib.contextmanager
    def _listening(self) -> Iterator[None]:
        """No mode of PyTorch's sees output, or questions about modes. Its own code asks those only
        to choose between ways to one result."""

        def listen(frame: FrameType, event: str, callee: object) -> None:
            if event == "c_call" and callee in ASKS_OF_MODES:
                package = frame.f_globals.get("__name__", "").partition(".")[0]
                self.asks_of_autograd |= package not in ("torch", "tuneyard")
            elif event == "c_call" and getattr(callee, "__name__", "") in ("print", "write"):
                self.prints = True

        if sys.getprofile() is not None:  # A profiler could not be put back.
            self.asks_of_autograd = True
            yield
            return
        sys.setprofile(listen)
        try:
            yield
        finally:
            sys.setprofile(None)

    def _record(self, call: Call, slots: WeakIdKeyDictionary) -> list[torch.Tensor]:
        def slot_of(tensor: torch.Tensor, is_made: bool = False) -> _Slot:
            if tensor not in slots:
                slots[tensor] = _Slot(len(self._blanks))
                self._blanks.append(_blank() if is_made else tensor)
                if not is_made:
                    self._held[slots[tensor].number] = tensor
            slot: _Slot = slots[tensor]
            return slot

        def note(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
            arguments, reads = _encode(args, kwargs, slot_of)
            modes = torch.is_grad_enabled(), autocast_now()
            result = function(*args, **kwargs)
            gives = [slot_of(each, is_made=True).number for each in _tensors_in(result)]
            outline = pytree.tree_map_only(torch.Tensor, slot_of, result)
            self._steps.append(_Step(function, arguments, outline, *modes, reads, gives))
            return result

        with _Interceptor(note), self._listening():
            result = self._model(*call.args, **call.kwargs)
        self._nesting, outputs = Nesting.split(result)
        self._outputs = list(map(slot_of, outputs))
        self.history = history_of(outputs)
        self.has_own_backward = _reaches_custom_function(outputs, self.tensors()) or any(
            # What has a node of autograd's may hook it, as `register_backward_hook` does.
            step.function in HOOKS or (_name_of(step) == "grad_fn" and step.result is not None)
            for step in self._steps
        )
        """Whether gradients pass through an autograd.Function or a hook, which a tape lacks."""
        self.asks_of_autograd |= any(_name_of(step) in ASKS_OF_HISTORY for step in self._steps)
        return outputs

    def _survivors(self, slots: WeakIdKeyDictionary) -> list[torch.Tensor]:
        return [
            tensor
            for tensor, slot in slots.items()
            if slot.number >= self._inputs and slot.number not in self._held
        ]


class _Interceptor(Watching):
    def __init__(self, handle: Callable[..., Any]) -> None:
        super().__init__()
        self._handle = handle

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._handle(func, args, kwargs or {})


class _Comparer(Watching):
    def __init__(
        self, steps: list[_Step], held: dict[int, torch.Tensor], blanks: list[torch.Tensor]
    ) -> None:
        super().__init__()
        self._steps = iter(steps)
        self._held = held
        self._blanks = blanks
        self._slots = {id(each): _Slot(i) for i, each in enumerate(blanks)}
        self._differs = False

    def has_agreed(self) -> bool:
        return not self._differs and next(self._steps, None) is None

    def slot_of(self, tensor: torch.Tensor) -> _Slot:
        if (slot := self._slots.get(id(tensor))) is not None:
            return slot
        return _Slot(next((i for i, old in self._held.items() if _is_same_array(old, tensor)), -1))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        step = next(self._steps, None)
        arguments, reads = _encode(args, kwargs or {}, self.slot_of)
        agrees = step and (step.function, step.arguments) == (func, arguments)
        if step and agrees and not _does_work(step) and all(i in self._held for i in reads):
            # A change of mode, or a question that may have another answer by now.
            return func(*args, **kwargs or {})
        if step and agrees and step.autocast == autocast_now():
            if type(step.result) is _Slot:
                return self._blanks[step.result.number]
            return pytree.tree_map_only(_Slot, lambda slot: self._blanks[slot.number], step.result)
        self._differs = True
        if not reads:  # Such as the end of a `no_grad`, on the way out.
            return func(*args, **kwargs or {})
        raise LookupError("the tape has no such call")


def _blank() -> torch.Tensor:
    """All that is asked of it is answered from the tape."""
    return torch.empty(0, device="meta")


def _does_work(step: _Step) -> bool:
    return bool(step.gives or (step.reads and step.result is None and not _is_getter(step)))


def _is_getter(step: _Step) -> bool:
    return getattr(step.function, "__name__", "") == "__get__"


def _name_of(step: _Step) -> str:
    """Of its function or property."""
    named = getattr(step.function, "__self__", None) if _is_getter(step) else step.function
    return getattr(named, "__name__", "")


def _tensors_in(tree: object) -> list[torch.Tensor]:
    return [each for each in pytree.tree_leaves(tree) if isinstance(each, torch.Tensor)]


def _encode(
    args: Any, kwargs: Any, slot_of: Callable[[torch.Tensor], _Slot]
) -> tuple[Any, list[int]]:
    reads = []

    def encode(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            reads.append((slot := slot_of(leaf)).number)
            return slot
        if hasattr(leaf, "__array_interface__") and hasattr(leaf, "dtype"):
            return _Constant(copy.copy(leaf), (leaf.dtype, leaf.shape, leaf.tobytes()))
        key: Hashable = repr(leaf) if isinstance(leaf, float) else leaf
        return _Constant(leaf, (type(leaf), key))

    return map_aggregate((args, kwargs), encode), reads


def _is_same_array(old: torch.Tensor, new: torch.Tensor) -> bool:
    """`torch.from_numpy` gives a new tensor at each call, unseen by the tape."""
    return (
        not (old.untyped_storage().resizable() or new.untyped_storage().resizable())
        and not (old.requires_grad or new.requires_grad)
        and (old.dtype, old.device) == (new.dtype, new.device)
        and torch.equal(old, new)
    )


def _reaches_custom_function(outputs: list[torch.Tensor], held: list[torch.Tensor]) -> bool:
    seen = {None, *(each.grad_fn for each in held)}
    waiting = [each.grad_fn for each in outputs]
    while waiting:
        if (node := waiting.pop()) is None or node in seen:
            continue
        if isinstance(node, torch.autograd.function.BackwardCFunction):
            return True
        seen.add(node)
        waiting += [source for source, _ in node.next_functions]
    return False
