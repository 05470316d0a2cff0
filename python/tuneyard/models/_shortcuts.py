"""`torch.compile` of a function, without walking the guards on its model at each call.

A decoder has thousands of them, and a token leaves them out of the processor's caches. So they are
proved to hold by `Unchanged`, only those on the call's arguments are checked, and TorchDynamo's
code for the call is run directly. If anything is amiss, TorchDynamo takes the call as usual."""

import contextlib
import dataclasses
import types
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import torch
from torch._C._dynamo.eval_frame import _debug_get_cache_entry_list as entries_of
from torch._C._dynamo.eval_frame import reset_code
from torch._C._dynamo.guards import DictGuardManager, RelationalGuard
from torch._dynamo import eval_frame
from torch._guards import CompileContext

from tuneyard import _core
from tuneyard.models._eager import is_traced, requires_grad
from tuneyard.models._guards import is_of_the_call, paths_of
from tuneyard.models._unchanged import Unchanged
from tuneyard.models._weights import is_strided

STANCES = ("default", "fail_on_recompile", "eager_on_recompile")
"""Those under which TorchDynamo runs the code that it has."""

CALLS_WORTH_A_PROOF = 1024

Scope = dict[str, Any]
Backend = Callable[[torch.fx.GraphModule, Sequence[Any]], Callable[..., Any]]
GuardFilter = Callable[[Sequence[Any]], list[bool]]


def _call(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)


class _Proof:
    """That the guards which do not depend on a call's arguments hold, if they did at first."""

    def __init__(self, paths: Sequence[tuple[str, str]], names: Scope) -> None:
        self._unchanged = Unchanged(paths, names)
        self._tensors = [eval(path, names) for kind, path in paths if kind == "TENSOR_MATCH"]
        self._strided = tuple(filter(is_strided, self._tensors))
        self._seen = self._state()
        self.calls = 0

    def holds(self) -> bool:
        return self._unchanged.holds() and self._state() == self._seen

    def _state(self) -> object:
        """What changes within a tensor, where Python does not count it."""
        with torch._C.DisableTorchFunction():
            return _core.fingerprint(self._strided), [*map(requires_grad, self._tensors)]


@dataclasses.dataclass
class _Shortcut:
    """To the code of one compile."""

    paths: list[tuple[str, str]] = dataclasses.field(default_factory=list)
    run: Callable[..., Any] | None = None
    call_guards: Any = None
    proof: _Proof | None = None
    walks: int = 0
    patience: int = 1
    """A proof takes as long as hundreds of walks, so it waits longer for each that was in vain."""

    def is_open(self, scope: Scope) -> bool:
        if (proof := self.proof) is None or not self.call_guards.check(scope):
            return False
        if proof.holds():
            proof.calls += 1
            return True
        self.proof = None
        if proof.calls >= CALLS_WORTH_A_PROOF:
            self.patience = 1
        return False

    def note_walk(self, entry: Any, scope: Scope) -> None:
        self.walks += 1
        guards = entry.guard_manager
        if self.walks < self.patience or not guards.check(scope):
            return
        self.walks, self.patience = 0, 4 * self.patience
        # A path may be of a kind that only TorchDynamo can evaluate.
        with contextlib.suppress(Exception):
            # Later compiles add to these globals, and replace none.
            steady = {"G": dict(guards.global_scope["G"]), "L": {"function": scope["function"]}}
            proof = _Proof(self.paths, guards.closure_vars | steady)
            if guards.check(scope) and proof.holds():
                self.call_guards = _guards_on_the_call(guards.root)
                self.run = types.FunctionType(entry.code, guards.global_scope["G"])
                self.proof = proof


class Compiled:
    def __init__(
        self,
        function: Callable[..., Any],
        backend: Backend,
        keeps: GuardFilter,
        settings: Callable[[], contextlib.AbstractContextManager[None]],
        is_dynamic: bool,
    ) -> None:
        """TorchDynamo keeps `backend` and `keeps` for good. It compiles under `settings`."""
        self._function, self._settings = function, settings
        self._shortcuts = shortcuts = dict[Hashable, _Shortcut]()
        """By the compile, for those whose one graph is the whole call."""
        self._last_walked: Hashable = None
        # TorchDynamo adds to the globals of what it traces, and files its results under the code.
        self._code = code = _call.__code__.replace()
        weakref.finalize(self, _forget, code, shortcuts)

        def compiler(graph: Any, examples: Sequence[Any]) -> Callable[..., Any]:
            if not graph.compile_subgraph_reason.graph_break:
                shortcuts[CompileContext.current_compile_id()] = _Shortcut()
            return backend(graph, examples)

        def note_guards(guards: Sequence[Any]) -> list[bool]:
            kept = keeps(guards)
            if shortcut := shortcuts.get(CompileContext.current_compile_id()):
                steady = (x for x, is_kept in zip(guards, kept, strict=True) if is_kept and x.name)
                paths = (path for guard in steady for path in paths_of(guard))
                shortcut.paths = [each for each in paths if not is_of_the_call(each[1])]
            return kept

        self._through_dynamo = torch.compile(
            types.FunctionType(code, dict(globals())),
            backend=compiler,
            dynamic=is_dynamic or None,
            options={"guard_filter_fn": note_guards},
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if is_traced():
            return self._function(*args, **kwargs)
        scope = {"function": self._function, "args": args, "kwargs": kwargs}
        stance = eval_frame._stance
        for entry in (
            entries_of(self._code) if stance.stance in STANCES and not stance.backend else ()
        ):
            shortcut = self._shortcuts.get(entry.compile_id)
            if shortcut and shortcut.run and entry.code and shortcut.is_open(scope):
                self._last_walked = None
                return shortcut.run(**scope)
        self._note_walk(scope)
        with self._settings():
            return self._through_dynamo(**scope)

    def _note_walk(self, scope: Scope) -> None:
        """Only code that runs again and again gains, as a token's does and a prompt's does not."""
        for entry in entries_of(self._code)[:1]:
            is_repeated, self._last_walked = entry.compile_id == self._last_walked, entry.compile_id
            if is_repeated and (shortcut := self._shortcuts.get(entry.compile_id)):
                shortcut.note_walk(entry, scope)


def _forget(code: types.CodeType, shortcuts: dict[Hashable, _Shortcut]) -> None:
    shortcuts.clear()
    reset_code(code)


def _guards_on_the_call(root: Any) -> Any:
    """With those on global state and on sizes, and those that relate an argument to the model."""
    chains = list(_chains_from((root,)))
    relations = {
        guard
        for *_, node in chains
        if is_of_the_call(node.get_source())
        for guard in node.get_leaf_guards()
        if isinstance(guard, RelationalGuard)
    }
    needed = {root.get_source()}
    for chain in chains:
        if is_of_the_call(chain[-1].get_source()) or relations & {*chain[-1].get_leaf_guards()}:
            needed.update(each.get_source() for each in chain)
    return root.clone_manager(lambda node: node.get_source() in needed)


def _chains_from(chain: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    """The ways from the root to each node of the tree of guards."""
    yield chain
    children = list(chain[-1].get_child_managers())
    if isinstance(chain[-1], DictGuardManager):
        pairs = chain[-1].get_key_value_managers().values()
        children += [each for pair in pairs for each in pair if each is not None]
    for child in children:
        yield from _chains_from((*chain, child))
