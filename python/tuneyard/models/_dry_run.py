"""Eager calls of a model that leave it, and the caller's tensors, as they were."""

import contextlib
import traceback
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from tuneyard.errors import AssertionFailure, InputError
from tuneyard.models._eager import NeedsEager
from tuneyard.models._effects import Effects
from tuneyard.models._layout import copy_with_strides, memory_of
from tuneyard.models._owner import Model, owner_of
from tuneyard.models._paging import paging_out
from tuneyard.models._state import DATA, DRAWS, Place, State, restoring_state
from tuneyard.models._tape import Tape
from tuneyard.models._trees import Call, Nesting

STATISTICS = ("running_mean", "running_var")
"""Operators write to arguments of these names without declaring it."""

UNSTEADY = "what it does changes from call to call"
STORES = "it stores a tensor in an attribute or a container, which a plan would not"
READS = "it stores or prints values that it reads from a tensor"


class NeedsFirstCall(InputError, NeedsEager):
    """The next call of the model does something once, which only that call itself can do."""


class NeverPlanned(InputError, NeedsEager):
    """Every call of the model does what a capture cannot follow."""


class Warm(NamedTuple):
    tape: Tape | None = None
    """Of a call without gradients, if a tape can hold it."""
    why_eager: str = ""
    failure: Exception | None = None
    """What the model raises for these inputs."""
    changes_others: bool = False
    """Whether the first call has changed more in Python than the places of tensors."""


@contextlib.contextmanager
def warmed_up(model: Model, call: Call, is_made_up: bool = False) -> Iterator[Warm]:
    """Lets the model do what it does only once, such as to fill a cache, which a capture would fill
    with fakes. Whatever else a call changes is put back, and so is what a capture within does."""
    with torch.no_grad():
        first = DryRun(model, call)
        try:
            warm = _settle(first, model, call, is_made_up)
        except BaseException:
            first.undo()
            raise
    # Fake tensors really do some arithmetic in place, where no argument is fake.
    written = [(each, each.clone()) for each in first.journal.written()]
    try:
        with restoring_state(model):
            yield warm
    finally:
        _write_back(written)


def dry_run_of(model: Model, call: Call, with_requires_grad: bool = False) -> "DryRun":
    """In the present modes, of a model that has been warmed up."""
    dry_run = DryRun(model, call, with_requires_grad)
    dry_run.undo()
    return dry_run


class DryRun:
    """Making one calls the model on copies of the inputs. Its effects last until `undo`."""

    def __init__(self, model: Model, call: Call, with_requires_grad: bool = False) -> None:
        self._state = State.of(model)
        self.journal = _Journal()
        self.tape: Tape | None = None
        self.failure: Exception | None = None
        self.outcome: list[torch.Tensor] = []
        """Copies of the results."""
        buffers = _buffers_of(model)
        try:
            inputs = self._call(model, call, with_requires_grad)
        except BaseException:
            self.undo()
            raise
        changes = self._state.differences()
        self.changes = {each.place for each in changes}
        self.changes_others = not all(isinstance(each.new, torch.Tensor) for each in changes)
        """Than the places of tensors."""
        if self.tape:
            owners = {id(each.owner): each.owner for each in changes}
            self.tape.effects = Effects(owners.values(), self.changes)
        self._assigned = self.changes & buffers.keys()
        self.stores = self._stores(model, inputs)
        """Whether it has left a tensor where a plan's call would leave none."""

    def has_effects(self) -> bool:
        """Other than writes to tensors."""
        return bool(self.changes or (self.tape and self.tape.keeps_tensors))

    def undo(self, but: Collection[Place] = (), but_memory: Collection[int | None] = ()) -> None:
        self._state.restore(but)
        if self.journal.undo(but_memory) and self.tape:
            self.tape.keeps_history = True

    def undo_assignments_to_buffers(self) -> None:
        self._state.restore(but=self.changes - self._assigned)

    def _call(self, model: Model, call: Call, with_requires_grad: bool) -> list[torch.Tensor]:
        _, examples = call.flatten()

        def fresh_inputs() -> list[torch.Tensor]:
            inputs = copies_of(examples)
            for each, example in zip(inputs, examples, strict=True):
                each.requires_grad_(with_requires_grad and example.requires_grad)
            return inputs

        inputs = fresh_inputs()
        with contextlib.suppress(Exception):
            with self._watching():
                tape = Tape(model, call.with_tensors(inputs), self._keep)
            # Otherwise it computes a tensor out of PyTorch's sight, as an extension does.
            if not any(memory_of(each) in self.journal.made for each in tape.tensors()):
                self.tape = tape
            return inputs
        # The fault may have been the tape's.
        self.undo()
        self.journal, inputs = _Journal(), fresh_inputs()
        args, kwargs = call.with_tensors(inputs)
        try:
            with self._watching():
                self._keep(Nesting.split(model(*args, **kwargs))[1])
        except NotImplementedError:
            pass  # A higher-order operator does not run under a journal.
        except Exception as error:
            self.failure = _as_from_a_plan(error)
        return inputs

    def _keep(self, results: list[torch.Tensor]) -> None:
        self.outcome = [each.detach().clone() for each in results]

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        # Autocast's cache would keep the casts of weights, and hide them from the next call.
        was_caching = torch.is_autocast_cache_enabled()
        torch.set_autocast_cache_enabled(False)
        try:
            with restoring_generators(), paging_out(), self.journal:
                yield
        finally:
            torch.set_autocast_cache_enabled(was_caching)

    def _stores(self, model: Model, inputs: list[torch.Tensor]) -> bool:
        if not self.has_effects():
            return False
        buffers = _buffers_of(model)
        # A plan makes writes of these assignments.
        assigned = {memory_of(buffers.get(place)) for place in self._assigned}
        reached = State.of(model).objects
        if any(id(each) in reached and memory_of(each) not in assigned for each in inputs):
            return True
        modules = owner_of(model).modules()
        attributes = {memory_of(each) for module in modules for each in vars(module).values()}
        return any(
            memory_of(each) not in assigned and not (is_weight and memory_of(each) in attributes)
            for each, is_weight in (self.tape.kept() if self.tape else ())
        )


def _settle(first: DryRun, model: Model, call: Call, is_made_up: bool) -> Warm:
    """What only the first of several calls does is initialisation, which stays whole."""
    if first.failure or not first.has_effects():
        first.undo()
        is_reading = first.tape and first.tape.prints and first.tape.reads_inputs()
        return Warm(first.tape, READS if is_reading else "", first.failure)
    after_first = {memory_of(each): each.clone() for each in first.journal.written()}
    second = DryRun(model, call)
    try:
        is_steady = _is_steady(second, model, call)
    finally:
        second.undo()
    if not is_steady:
        first.undo()
        return Warm(why_eager=UNSTEADY)
    once = first.changes - second.changes
    written_again = set(map(memory_of, second.journal.written()))
    first.undo(once, after_first.keys() - written_again)
    last = DryRun(model, call)
    try:
        now = {memory_of(each): each for each in last.journal.written()}
        both = list(now.keys() & after_first.keys())
        ours = [*last.outcome, *map(now.__getitem__, both)]
        theirs = [*first.outcome, *map(after_first.__getitem__, both)]
        is_like_first = (not once and _operations_of(last) == _operations_of(first)) or (
            len(ours) == len(theirs) and all(map(_are_close, ours, theirs))
        )
    finally:
        last.undo()
    is_like_second = _operations_of(last) == _operations_of(second)
    if not (is_like_first and is_like_second) or (once and is_made_up):
        raise NeedsFirstCall("its first call differs from the later ones; make that call first")
    tape = last.tape
    is_reading = tape and (tape.prints or first.changes_others) and tape.reads_inputs()
    why_eager = STORES if second.stores else READS if is_reading else ""
    return Warm(tape, why_eager, changes_others=first.changes_others)


def _is_steady(second: DryRun, model: Model, call: Call) -> bool:
    """Whether the next call does the same, whatever this one has changed."""
    if any(key is DATA for _, key in second.changes):
        raise NeverPlanned("its calls give a tensor other memory, as an assignment to `.data` does")
    if second.failure or any(key is DRAWS for _, key in second.changes):
        return False
    if not second.has_effects():
        return True
    second.undo_assignments_to_buffers()
    third = dry_run_of(model, call)
    return bool(second.tape and third.tape and second.tape.does_the_same_as(third.tape))


def _operations_of(dry_run: DryRun) -> object:
    return dry_run.tape and dry_run.tape.operations()


def _are_close(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Not equal, since a GPU's sums may differ from call to call."""
    is_alike = (a.dtype, a.shape, a.device) == (b.dtype, b.shape, b.device)
    return is_alike and torch.allclose(a, b, equal_nan=True)


def _as_from_a_plan(error: Exception) -> Exception:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    is_check = any(
        frame.f_globals is vars(torch) and frame.f_code.co_name.startswith("_check")
        for frame in frames
    )
    if not (is_check or isinstance(error, AssertionError)):
        return error
    failure = AssertionFailure(str(error) or "an assertion has failed")
    failure.__cause__ = error
    return failure


def restoring_generators() -> contextlib.AbstractContextManager[None]:
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    return torch.random.fork_rng(devices=gpus)


def copies_of(examples: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """With the same strides, on which it depends whether eager's `reshape` is a view."""
    return list(map(copy_with_strides, examples))


class _Journal(TorchDispatchMode):
    """Keeps the old value of each tensor that is written to and was there before."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.made: set[int | None] = set()
        self._written: list[tuple[torch.Tensor, torch.Tensor]] = []
        self._without_history: list[torch.Tensor] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        names = [each.name for each in func._schema.arguments]
        given = dict(zip(names, args, strict=False)) | (kwargs or {})
        # Unlike the schema, this knows of some undeclared writes, such as `rrelu`'s.
        is_mutable = torch._C._SchemaInfo(func._schema).is_mutable
        written = [given[name] for name in given if name in STATISTICS or is_mutable(name)]
        # None of this is for the tape.
        with torch._C.DisableTorchFunction():
            for each in pytree.tree_leaves(written):
                is_written = isinstance(each, torch.Tensor) and each.numel() > 0
                if is_written and memory_of(each) not in self.made:
                    self._note_write(each)
            result = func(*args, **kwargs or {})
            read = set(map(memory_of, pytree.tree_leaves(given)))
            self.made |= set(map(memory_of, pytree.tree_leaves(result))) - read - {None}
        return result

    def written(self) -> list[torch.Tensor]:
        return [tensor for tensor, _ in self._written]

    def undo(self, but_memory: Collection[int | None] = ()) -> bool:
        """Gives whether one of them had come to require a gradient."""
        with_history = [each for each in self._without_history if each.requires_grad]
        for tensor in with_history:
            tensor.detach_()
        _write_back([each for each in self._written if memory_of(each[0]) not in but_memory])
        return bool(with_history)

    def _note_write(self, tensor: torch.Tensor) -> None:
        # A view that the call has made is not kept, or the tape would take it for a stored one.
        self._written.append((tensor.detach(), tensor.clone()))
        if not tensor.requires_grad and not tensor.is_inference():
            self._without_history.append(tensor if tensor._base is None else tensor._base)


def _write_back(written: list[tuple[torch.Tensor, torch.Tensor]]) -> None:
    for tensor, value in reversed(written):
        with torch.inference_mode(tensor.is_inference()), torch.no_grad():
            # An expanded tensor, such as a batch norm's statistics may be, refuses a copy.
            once = tuple(slice(None if stride else 1) for stride in tensor.stride())
            tensor[once].copy_(value[once])


def _buffers_of(model: Model) -> dict[Place, torch.Tensor]:
    return {
        (id(module._buffers), key): each
        for module in owner_of(model).modules()
        for key, each in module._buffers.items()
        if each is not None
    }
