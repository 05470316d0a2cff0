"""Launches an autotuned Triton kernel with its winner, and finds that on a first launch."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import torch
import triton
from triton.runtime.errors import OutOfResources

from tuneyard.errors import CacheMiss, Error
from tuneyard.functions import _recording
from tuneyard.functions._triton_workload import TritonWorkloads
from tuneyard.functions._tuning import (
    Attempts,
    Choice,
    Winner,
    choose,
    warn_of_own_tuner,
)
from tuneyard.functions._workload import Tuning, states_what_is_right


class _Entry:
    """What one variant of a kernel launches."""

    def __init__(self, configs: Sequence[Any], choice: Choice | None = None) -> None:
        self.configs = configs
        self.choice = choice
        self.is_settled = False
        self.is_lasting = choice is None or choice.is_lasting
        self.update()

    def update(self) -> None:
        choice = self.choice
        self.winner = choice.winner if choice else None
        wanted = self.winner.configuration if self.winner else None
        self.use(next((c for c in self.configs if c.all_kwargs() == wanted), self.configs[0]))

    def use(self, config: Any) -> None:
        self.launch = (config, config.all_kwargs())


class Launcher:
    """Tuneyard's part of one autotuner."""

    def __init__(self, kernel: Any, tuning: Tuning, own_run: Callable[..., Any]) -> None:
        """`own_run` is Triton's `Autotuner.run`."""
        self._own_run = own_run
        self.tuning = tuning
        self.last_winner: Winner | None = None
        self._kernel = kernel
        self._is_checked = states_what_is_right(tuning)
        self._attempts = Attempts()
        self._lock = threading.RLock()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._configs = self._kernel.configs
        self._epoch = _recording.epoch
        self._entries: dict[Hashable, _Entry | None] = {}
        self.workloads = TritonWorkloads(self._kernel, self.tuning)

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        kernel = self._kernel
        if kernel.configs is not self._configs or _recording.epoch != self._epoch:
            self._start_afresh()
        named = dict(zip(kernel.arg_names, args, strict=False))
        named.update(kwargs)
        variant = self.workloads.variant(named)
        entry = self._entries.get(variant)
        if entry is None or not entry.is_settled:
            return self._run_unsettled(variant, args, kwargs, named)
        return self._launch(entry, args, kwargs, named)

    def _launch(
        self, entry: _Entry, args: tuple[Any, ...], kwargs: dict[str, Any], named: dict[str, Any]
    ) -> Any:
        config, values = entry.launch
        self._kernel.best_config = config
        self.last_winner = entry.winner
        if config.pre_hook is not None:
            config.pre_hook(named | values)
        return self._kernel.fn.run(*args, **kwargs, **values)

    def _run_unsettled(
        self,
        variant: Hashable,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        named: dict[str, Any],
    ) -> Any:
        # Nothing may wait for the GPU while a graph is being captured.
        is_capturing = torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
        with self._lock:
            if variant in self._entries:
                entry = self._entries[variant]
            else:
                may_tune = not is_capturing and not kwargs.get("warmup")
                entry = self._entry_for(variant, args, kwargs, named, may_tune)
                # What is settled for a warm-up would skip the resets of the first real launch.
                if (entry is None or entry.is_lasting) and not kwargs.get("warmup"):
                    self._entries[variant] = entry
        if entry is None:
            self.last_winner = None
            return self._own_run(self._kernel, *args, **kwargs)
        if entry.choice is not None and not is_capturing and entry.choice.poll():
            entry.update()
        is_guess = entry.winner is not None and entry.winner.origin in ("nearest", "default")
        for spare in [*entry.configs, None] if is_guess else [None]:
            try:
                result = self._launch(entry, args, kwargs, named)
                break
            except OutOfResources:
                if spare is None:
                    raise
                entry.use(spare)
        entry.is_settled = entry.choice is None or entry.choice.search is None
        return result

    def _entry_for(
        self,
        variant: Hashable,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        named: dict[str, Any],
        may_tune: bool,
    ) -> _Entry | None:
        """None leaves it to Triton."""
        kernel = self._kernel
        if len(kernel.configs) == 1 and self.tuning.get("reference") is None:
            return _Entry(kernel.configs)
        key = _tritons_key(kernel, named)
        # A library may have put its own choice there, or Triton have tuned it already.
        is_ours = key in vars(kernel).setdefault("tuneyard_keys", set())
        if key in kernel.cache and not is_ours and not self._is_checked:
            return None
        kernel.nargs = dict(zip(kernel.arg_names, args, strict=False))
        try:
            configs = kernel.prune_configs(kwargs)
        finally:
            kernel.nargs = None
        if len(configs) == 1 and self.tuning.get("reference") is None:
            return _Entry(configs)
        try:
            may_tune = may_tune and not self.workloads.is_empty(configs[0], named)
            workload = self.workloads.workload(configs, named)
            entry = _Entry(configs, choose(workload, may_tune and self._attempts.is_due(variant)))
        except Error as error:
            # Triton would run what has failed the user's own check, and cannot time interpreting.
            if self._is_checked or isinstance(error, CacheMiss) or triton.knobs.runtime.interpret:
                raise
            warn_of_own_tuner(kernel.base_fn.__name__, "Triton", error)
            return None
        if may_tune and not entry.is_lasting:
            self._attempts.note(variant, kernel.base_fn.__name__)
        config, values = entry.launch
        if not kwargs.get("warmup"):
            if key not in kernel.cache:
                # Triton does this on the launch that tunes, and a kernel may count on it.
                kernel.pre_hook(named | values, reset_only=True)
            kernel.cache[key] = config
            kernel.tuneyard_keys.add(key)
        if triton.knobs.autotuning.print and entry.winner is not None:
            name = kernel.base_fn.__name__
            print(f"Tuneyard runs {name} at {key} with {config} ({entry.winner.origin})")
        return entry


def _tritons_key(kernel: Any, named: Mapping[str, Any]) -> Hashable:
    arguments = {name: value for name, value in named.items() if name in kernel.arg_names}
    values = [arguments[name] for name in kernel.keys if name in arguments]
    return (*values, *(str(each.dtype) for each in arguments.values() if hasattr(each, "dtype")))
