"""A plan that stands for a model in Python, for as long as it does what the model does."""

import contextlib
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, NoReturn

import torch

from tuneyard.errors import Error
from tuneyard.models._capture import (
    CAPTURING,
    Capture,
    capture,
    in_eval_mode,
    in_modes_of_capture,
    name_of,
    without_fast_path,
)
from tuneyard.models._config import CompileConfig, OnCacheMiss
from tuneyard.models._dry_run import UNSTEADY, DryRun, Warm, dry_run_of, warmed_up
from tuneyard.models._eager import NeedsEager, in_training_mode, requires_grad
from tuneyard.models._gradients import Recomputation, RecordedCall, recorded_call
from tuneyard.models._guards import Guards, Untraceable
from tuneyard.models._history import History
from tuneyard.models._operators import Json
from tuneyard.models._owner import Model, forward_hooks_of, owner_of, tensor_at
from tuneyard.models._paging import under_ram_budget
from tuneyard.models._plan import RESULT, Plan
from tuneyard.models._planning import make_plan
from tuneyard.models._tape import Tape
from tuneyard.models._training import Trainings
from tuneyard.models._trees import Call
from tuneyard.models._unchanged import Unchanged
from tuneyard.models._variants import MOST_VARIANTS, key_of
from tuneyard.models._varying import Unranged, Varying
from tuneyard.models._weights import Outdated, Weights, window_of

MOST_WALKS = 1024

NEVER_RUN: dict[str, Any] = {
    "optimization_level": 0,
    "time_budget": None,
    "on_cache_miss": "default",
    "validate_numerics": False,
}
"""For a plan that is there only to be reported."""

count_modes = torch._C._len_torch_function_stack

_Recorded = tuple[Sequence[torch.Tensor], Recomputation | str]
"""The model's tensors at the time, and a recomputation or why there is none."""


class _Unguarded:
    """For a model whose changes nothing can tell, or whose calls no plan can stand for."""

    def __init__(self, model: Model, why_eager: str) -> None:
        """Without a reason, the next call is to study the model again."""
        self.why_eager = why_eager
        self._model = model
        self._hooks = forward_hooks_of(model)

    def is_settled(self) -> bool:
        """A hook that stores tensors is often there for only a few calls."""
        is_final = self.why_eager == UNSTEADY
        return is_final or (bool(self.why_eager) and forward_hooks_of(self._model) == self._hooks)

    def hold(self) -> bool:
        return False

    def tensors(self) -> list[torch.Tensor]:
        return []


class _Inspection(NamedTuple):
    """What one look at the model has found."""

    guards: Guards | Tape | _Unguarded
    weights: Weights
    tape: Tape | None
    """Of a call without gradients."""
    failure: Exception | None
    """What the model raises for the inputs, which leaves the study incomplete."""


class GuardedPlan:
    """Guards may fail for a change that makes no difference, such as to an equal list. So the
    model is then captured again, and the plan stays if the graph is the same."""

    def __init__(
        self,
        model: Model,
        call: Call,
        config: CompileConfig,
        usually_on_miss: OnCacheMiss,
        number: int = 0,
        varying: Varying | None = None,
        make_trainings: Callable[[], Trainings | None] = lambda: None,
    ) -> None:
        """Without trainings, each backward pass repeats the call."""
        self._model, self._varying = model, varying
        self._make_trainings, self.trainings = make_trainings, make_trainings()
        self._proof: Unchanged | None = None
        self._walks, self._patience = 0, 1
        """Of the guards, since the latest proof and before the next."""
        self._is_frozen = config.freeze_weights
        self._ram_budget = config.ram_budget_bytes
        self._recomputations: dict[Hashable, _Recorded] = {}
        self._in_other_modes: dict[Hashable, tuple[Tape, bool]] = {}
        """Of a model that asks about autograd: a call's tape, and whether the plan does that."""
        _, inputs = call.flatten()
        self._devices = [each.device for each in inputs]
        self._outline = call.with_tensors(
            [torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta") for x in inputs]
        )
        config._check()
        captured, study = self._study(call)
        if study.failure:
            raise study.failure
        self._essence = _essence_of(captured)
        if isinstance(study.guards, _Unguarded) and study.guards.why_eager == UNSTEADY:
            config = CompileConfig._of(config, **NEVER_RUN)
        asks = study.tape and study.tape.asks_of_autograd
        with in_modes_of_capture(owner_of(model)) if asks else contextlib.nullcontext():
            weights = study.weights
            self.plan = make_plan(model, call, captured, weights, config, usually_on_miss, number)
        self._adopt(study)
        self._prove()

    def __call__(self, call: Call, inputs: Sequence[torch.Tensor]) -> Any:
        """Raises Outdated or NeedsEager."""
        if self._runs_python or not self.is_current():
            # A capture on another thread has fakes in the module until it ends.
            with CAPTURING:
                if not self.is_current():
                    self._catch_up(call)
                guards = self._check_modes(call, inputs) if self._asks_of_autograd else self._guards
                recorded = self._recorded(call, inputs)
                if isinstance(guards, Tape):
                    guards.effects.apply()
        else:
            recorded = self._recorded(call, inputs)
        return self.plan(inputs) if recorded is None else self.plan.nesting.join(recorded())

    def is_current(self) -> bool:
        """All that the guards add to a call."""
        if (proof := self._proof) is not None:
            if proof.holds() and not count_modes():
                return not self.plan.weights.have_changed_within()
            self._proof = None
        if not self._guards.hold() or self.plan.weights.have_changed():
            return False
        self._walks += 1
        if self._walks >= self._patience:
            self._prove()
        return True

    def fits(self, inputs: Sequence[torch.Tensor]) -> bool:
        return self.plan.fits(inputs)

    def report(self) -> Json:
        return self.plan.report()

    def take_weights(self, even_if_unchanged: bool = False) -> None:
        """Outside a call. Raises Outdated."""
        with in_eval_mode(self._model):
            if isinstance(self._guards, _Unguarded) and self._guards.why_eager == UNSTEADY:
                if even_if_unchanged:
                    return
                raise Outdated(f"{name_of(self._model)} has no plan to save, since {UNSTEADY}")
            if not self.is_current():
                try:
                    self._follow(self._example_call(), is_made_up=True)
                except NeedsEager as error:
                    raise Outdated(f"{name_of(self._model)} has changed: {error}") from None
            self.plan.take_weights(even_if_unchanged)

    def _example_call(self) -> Call:
        """With zeros."""
        _, forms = self._outline.flatten()
        pairs = zip(forms, self._devices, strict=True)
        return self._outline.with_tensors([torch.zeros_like(x, device=on) for x, on in pairs])

    def _catch_up(self, call: Call) -> None:
        if not (isinstance(self._guards, _Unguarded) and self._guards.is_settled()):
            with in_eval_mode(self._model):
                self._follow(call)
        if isinstance(self._guards, _Unguarded):
            raise NeedsEager(self._guards.why_eager)
        if not self._guards.hold():
            training = (path for path, x in owner_of(self._model).named_modules() if x.training)
            if (path := next(training, None)) is None:
                raise NeedsEager(UNSTEADY)
            raise in_training_mode(path)

    def _follow(self, call: Call, is_made_up: bool = False) -> None:
        guards = self._guards
        if guards.hold():
            try:
                self.plan.take_weights()
                return
            except Outdated as error:
                change = str(error)
        else:
            change = "it cannot be guarded" if isinstance(guards, _Unguarded) else guards.failure()
        self._proof = None
        has_effects = isinstance(guards, Tape) and guards.effects.are_known()
        if has_effects and not is_made_up and dry_run_of(self._model, call).failure:
            raise NeedsEager("this call changes it and then raises an error")
        try:
            captured, study = self._study(call, is_made_up)
        except Unranged as error:
            raise Outdated(f"{name_of(self._model)} has changed: {error}") from None
        if study.failure and not is_made_up:
            raise study.failure
        if _essence_of(captured) != self._essence or _is_narrower(captured.graph, self.plan.graph):
            raise Outdated(f"{name_of(self._model)} has changed: {change}; compile it again")
        study.weights.hand_to(self.plan.core, even_if_unchanged=True)
        self.plan.weights = study.weights
        self._recomputations, self._in_other_modes = {}, {}
        self.trainings = self._make_trainings()
        self._adopt(study)

    def _study(self, call: Call, is_made_up: bool = False) -> tuple[Capture, _Inspection]:
        model, owner = self._model, owner_of(self._model)
        with in_eval_mode(model), under_ram_budget(self._ram_budget):
            with warmed_up(model, call, is_made_up) as warm:
                if warm.tape and warm.tape.asks_of_autograd:
                    with in_modes_of_capture(owner):
                        warm = warm._replace(tape=dry_run_of(model, call).tape)
                captured = capture(model, call, self._varying)
                guards = _guards_for(model, call, captured, warm)
            if self._varying and isinstance(guards, Tape):
                # A tape answers the model's Python with the example's sizes.
                raise Unranged(f"{name_of(model)} has Python that must run at each call")
            weights = Weights(captured.weights, guards.tensors, owner, self._is_frozen)
        return captured, _Inspection(guards, weights, warm.tape, warm.failure)

    def _check_modes(self, call: Call, inputs: Sequence[torch.Tensor]) -> Tape | None:
        """The guards know only the branches that the capture took. A tape guards the others, and
        is given if it has held."""
        modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled()
        key = modes, *map(requires_grad, [*inputs, *self.plan.weights.found])
        tape, is_planned = self._in_other_modes.get(key, (None, False))
        holds = tape is not None and tape.hold()
        if not holds:
            tape = dry_run_of(self._model, call, with_requires_grad=True).tape
            is_planned = self._is_planned(tape, call)
            if tape and not tape.keeps_tensors and (holds := tape.hold()):
                latest = [*self._in_other_modes.items(), (key, (tape, is_planned))]
                self._in_other_modes = dict(latest[-MOST_VARIANTS:])
        if not is_planned:
            raise NeedsEager("what it does depends on the gradient mode or on `requires_grad`")
        return tape if holds else None

    def _is_planned(self, tape: Tape | None, call: Call) -> bool:
        """With a new tape of the plan's own modes, since weights may have been replaced. Raises
        what the model does for these inputs."""
        owner = owner_of(self._model)
        with in_modes_of_capture(owner) if self._asks_of_autograd else torch.no_grad():
            plain = dry_run_of(self._model, call)
        if plain.failure and tape is None:
            raise plain.failure
        # Operations have sizes in them.
        if not (tape and plain.tape and (self._varying or tape.operations() == self._operations)):
            return False
        stores_more = tape.keeps_tensors and not plain.tape.keeps_tensors
        return tape.does_the_same_as(plain.tape) and not stores_more

    def _adopt(self, study: _Inspection) -> None:
        self._asks_of_autograd = study.tape is not None and study.tape.asks_of_autograd
        self._operations = study.tape.operations() if study.tape else None
        self._enables_gradients = study.tape is not None and study.tape.enables_gradients()
        self._runs_python = self._asks_of_autograd or isinstance(study.guards, Tape)
        # Last, since other threads run the plan as soon as these hold.
        self._guards = study.guards

    def _prove(self) -> None:
        """It takes as long as hundreds of walks, so it waits longer each time."""
        self._walks, self._patience = 0, min(4 * self._patience, MOST_WALKS)
        with CAPTURING:
            guards = self._guards
            proof = guards.proof() if isinstance(guards, Guards) and not count_modes() else None
            if proof and guards.hold() and not self.plan.weights.have_changed() and proof.holds():
                self._proof = proof

    def _recorded(self, call: Call, inputs: Sequence[torch.Tensor]) -> RecordedCall | None:
        """None where autograd records nothing."""
        if not (torch.is_grad_enabled() or self._enables_gradients):
            return None
        found = self.plan.weights.found
        tensors = [*inputs, *found]
        if not any(map(requires_grad, tensors)):
            return None
        if not torch.is_grad_enabled():
            raise NeedsEager("it turns gradients on")
        key = key_of(inputs), *map(requires_grad, tensors)
        recorded_with, known = self._recomputations.get(key, ((), None))
        if known is None or not all(map(operator.is_, found, recorded_with)):
            with CAPTURING:
                known = self._record(call)
                latest = [*self._recomputations.items(), (key, (found, known))]
                self._recomputations = dict(latest[-MOST_VARIANTS:])
        if isinstance(known, str):
            raise NeedsEager(known)
        return recorded_call(self.plan, inputs, known, self.trainings)

    def _record(self, call: Call) -> Recomputation | str:
        """Or why no tape gives the call's gradients."""
        dry_run = dry_run_of(self._model, call, with_requires_grad=True)
        if (failure := dry_run.failure) is not None:
            # What is raised is not remembered, since it may be due to these inputs alone.
            reason = str(failure).partition("\n")[0]
            is_inference = any(each.is_inference() for each in self.plan.weights.found)
            if is_inference and "inference" in reason.lower():
                return _failing(self.plan, reason)
            if isinstance(failure, AssertionError):
                raise failure
            raise NeedsEager(f"this call's gradients cannot be recomputed ({reason})")
        if (tape := dry_run.tape) is None:
            return "its gradients cannot be recomputed from its calls of PyTorch"
        if tape.has_own_backward:
            return "its gradients pass through a torch.autograd.Function or a hook"
        if tape.keeps_history:
            return "it stores a tensor that requires a gradient"
        if not self._is_planned(tape, call):
            return "it runs other operators when gradients are on"
        return Recomputation(tape.tensors(), tape.play, tape.history)


def _failing(plan: Plan, reason: str) -> Recomputation:
    """A model that was made in inference mode can be called, but not differentiated."""

    def fail(_: Sequence[torch.Tensor]) -> NoReturn:
        raise Error(f"{plan.graph['name']} has no gradients: {reason}")

    types = [plan.graph["values"][value]["type"] for value in plan.graph["outputs"]]
    differentiable = [
        output.kind == RESULT and ("float" in name or "complex" in name)
        for output, name in zip(plan.outputs, types, strict=True)
    ]
    history = History(differentiable, [set() for _ in types], range(len(types)))
    return Recomputation(plan.weights.found, fail, history)


def _guards_for(
    model: Model, call: Call, captured: Capture, warm: Warm
) -> Guards | Tape | _Unguarded:
    if warm.why_eager or warm.failure:
        return _Unguarded(model, warm.why_eager)
    tape = warm.tape
    # A plan stands for assignments to buffers, and for weights that the model derives.
    keeps_tensors = tape is not None and tape.keeps_tensors
    has_planned_effects = keeps_tensors and not warm.changes_others
    with contextlib.suppress(Untraceable):
        # torch.export takes the slow path too.
        with without_fast_path():
            guards = Guards(model, call)
        seen, owner = set(map(window_of, guards.tensors())), owner_of(model)
        own = (tensor_at(owner, weight.name) for weight in captured.weights)
        is_covered = all(each is None or window_of(each) in seen for each in own)
        if (
            is_covered
            and (has_planned_effects or not guards.has_effects)
            and _outlast(guards, model, call)
        ):
            return guards
    # A model that stores tensors would store the blanks with which a tape answers.
    if keeps_tensors and warm.changes_others:
        return _Unguarded(model, "it assigns to a tensor and changes other attributes too")
    if tape is None or keeps_tensors:
        return _Unguarded(model, "TorchDynamo cannot trace it, and nothing else can guard it")
    return tape if tape.hold() else _Unguarded(model, UNSTEADY)


def _outlast(guards: Guards, model: Model, call: Call) -> bool:
    """Otherwise a call changes what the next one reads, as a count does."""
    with torch.no_grad():
        dry_run = DryRun(model, call)
        try:
            return guards.hold()
        finally:
            dry_run.undo()


def _essence_of(captured: Capture) -> object:
    """The ranges of integers are only hints for the workers."""
    values = [value | {"range": None} for value in captured.graph["values"]]
    return (
        captured.graph | {"values": values, "sizes": None},
        captured.nesting,
        captured.minds_strides,
    )


def _is_narrower(new: Json, old: Json) -> bool:
    """An end that the model does not need follows from the example, so it may differ."""
    return any(
        a["least"] > b["least"] or (a["is_bounded"] and a["most"] < b["most"])
        for a, b in zip(new.get("sizes", ()), old.get("sizes", ()), strict=True)
    )
