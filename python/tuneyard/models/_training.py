"""Plans for both passes of a call that autograd records."""

import threading
import warnings
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

import torch

from tuneyard.errors import CacheMiss, Error
from tuneyard.models._capture import CAPTURING
from tuneyard.models._config import CompileConfig, OnCacheMiss
from tuneyard.models._eager import NeedsEager, requires_grad
from tuneyard.models._joint import Run, passes_of
from tuneyard.models._layout import memory_of
from tuneyard.models._nested_autograd import Gradients
from tuneyard.models._passes import Pass
from tuneyard.models._plan import INPUT, Plan
from tuneyard.models._quantised import is_wrapper
from tuneyard.models._reports import latest
from tuneyard.models._variants import MOST_VARIANTS, key_of

STEPS_FOR_A_FURTHER_SHAPE = 8
MOST_COUNTED_SHAPES = 4096


class Training:
    """For arguments of one signature. The backward pass is planned when it first runs."""

    def __init__(
        self,
        name: str,
        run: Run,
        arguments: Sequence[torch.Tensor],
        differentiable: Sequence[bool],
        config: CompileConfig,
        on_miss: OnCacheMiss,
    ) -> None:
        """Raises NeedsEager."""
        self._name, self._config, self._on_miss = name, config, on_miss
        self._count, self._argument_count = len(differentiable), len(arguments)
        if any(is_wrapper(x) or x.is_complex() or x.is_inference() for x in arguments):
            raise NeedsEager("it has tensors that are quantised, complex or of inference mode")
        try:
            with CAPTURING:
                self._passes = passes = passes_of(run, arguments, differentiable)
        except NeedsEager:
            raise
        except Exception as error:
            raise NeedsEager(f"its gradients cannot be traced ({_first_line(error)})") from error
        try:
            self.forward = self._plan(
                Pass(name, passes.forward, passes.written, self._count), arguments
            )
        except CacheMiss:
            raise
        except Error as error:
            raise NeedsEager(
                f"its forward pass cannot be planned ({_first_line(error)})"
            ) from error
        written = {(INPUT, at) for at in passes.written}
        if any(each[:2] in written for each in self.forward.outputs[self._count :]):
            raise NeedsEager("its gradients depend on a tensor that it writes")
        self.backward: Plan | None = None
        self._eager_backward = Pass(f"{name}_backward", passes.backward)
        self._has_tried = False
        self._planning = threading.Lock()

    def plans(self) -> list[Plan]:
        return [each for each in (self.forward, self.backward) if each is not None]

    def serves(self, arguments: Sequence[torch.Tensor]) -> bool:
        """It was traced with arguments that share no memory."""
        written = [memory_of(arguments[i]) for i in self._passes.written]
        sharers = Counter(map(memory_of, arguments)) if written else Counter()
        return all(memory is None or sharers[memory] == 1 for memory in written)

    def residuals(
        self, arguments: Sequence[torch.Tensor], results: Sequence[torch.Tensor]
    ) -> list[torch.Tensor]:
        """`arguments` are as they were before the call."""
        bases = (arguments, self.forward.weights.tensors, results)
        kept = [arguments[i].detach() for i in self._passes.kept]
        forms = self.forward.outputs[self._count :]
        return kept + [x.taken_from(bases[x.kind][x.at].detach(), False) for x in forms]

    def gradients(
        self, residuals: Sequence[torch.Tensor], seeds: Mapping[int, torch.Tensor]
    ) -> Gradients:
        """By argument. `seeds` are by output."""
        passes = self._passes
        takes = passes.backward.graph.find_nodes(op="placeholder")[len(residuals) :]
        inputs = list(residuals)
        for output, placeholder in zip(passes.seeded, takes, strict=True):
            like = placeholder.meta["val"]
            seed = seeds.get(output)
            if seed is None or seed.stride() != like.stride():
                laid_out = torch.empty_strided(
                    like.shape, like.stride(), dtype=like.dtype, device=like.device
                )
                seed = laid_out.zero_() if seed is None else laid_out.copy_(seed)
            inputs.append(seed.detach())
        if (plan := self._backward_for(inputs)) is None:
            found = self._eager_backward(*inputs)
        else:
            latest.plan = plan
            found = plan.outputs_of(inputs, plan.execute(inputs))
        by_argument = dict(zip(passes.differentiated, found, strict=True))
        return [by_argument.get(i) for i in range(self._argument_count)]

    def _backward_for(self, inputs: Sequence[torch.Tensor]) -> Plan | None:
        with self._planning:
            if not self._has_tried:
                try:
                    self.backward = self._plan(self._eager_backward, inputs)
                except CacheMiss:
                    raise
                except Error as error:
                    reason = _first_line(error)
                    warnings.warn(
                        f"tuneyard runs the backward pass of {self._name} eagerly, since {reason}",
                        stacklevel=2,
                    )
                self._has_tried = True
        return self.backward

    def _plan(self, graph: Pass, examples: Sequence[torch.Tensor]) -> Plan:
        return graph.plan(examples, self._config, self._on_miss)


class Trainings:
    """Each signature takes a trace and two plans of its own, so only those that recur get them."""

    def __init__(self, name: str, config: CompileConfig, planned: set[Hashable]) -> None:
        """`planned` has the shapes that the program has had plans for, however often it has been
        traced. The first, and those, are planned after one step."""
        self._name, self._config, self._planned = name, config, planned
        self._made: dict[Hashable, Training | str] = {}
        """Or why there is none."""
        self._steps: Counter[Hashable] = Counter()
        self._making = threading.RLock()

    @staticmethod
    def key_of(arguments: Sequence[torch.Tensor], *others: Hashable) -> Hashable:
        return key_of(arguments), *map(requires_grad, arguments), *others

    def plans(self) -> list[Plan]:
        made = list(self._made.values())
        return [plan for each in made if isinstance(each, Training) for plan in each.plans()]

    def count_step(self, key: Hashable) -> None:
        """One that has had a backward pass, or is sure to."""
        if len(self._steps) >= MOST_COUNTED_SHAPES:
            self._steps.clear()
        self._steps[key] += 1

    def get(
        self,
        key: Hashable,
        run: Run,
        arguments: Sequence[torch.Tensor],
        differentiable: Sequence[bool],
    ) -> Training | None:
        """None until it has had enough steps. Raises NeedsEager."""
        if key not in self._made:
            with self._making:
                if key not in self._made and not self._make(key, run, arguments, differentiable):
                    return None
        if isinstance(training := self._made[key], str):
            raise NeedsEager(training)
        if not training.serves(arguments):
            raise NeedsEager("it writes to one of several tensors that share their memory")
        return training

    def _make(
        self,
        key: Hashable,
        run: Run,
        arguments: Sequence[torch.Tensor],
        differentiable: Sequence[bool],
    ) -> bool:
        is_first, shapes = not self._planned, tuple(each.shape for each in arguments)
        needed = 1 if is_first or shapes in self._planned else STEPS_FOR_A_FURTHER_SHAPE
        if self._steps[key] < needed or len(self._made) == MOST_VARIANTS:
            return False
        on_miss: OnCacheMiss = "tune" if is_first else "hot"
        self._planned.add(shapes)
        try:
            self._made[key] = Training(
                self._name, run, arguments, differentiable, self._config, on_miss
            )
        except NeedsEager as reason:
            self._made[key] = str(reason)
        return True


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
