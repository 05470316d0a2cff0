"""`triton.autotune`, through the team's cache and fleet. docs/triton.md describes it."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Unpack

import torch
import triton
from triton.runtime import autotuner
from triton.runtime.errors import OutOfResources

from tuneyard._startup import wanted_libraries
from tuneyard.errors import CacheMiss, Error, InputError
from tuneyard.functions import _recording
from tuneyard.functions._exports import LAUNCH_OPTIONS
from tuneyard.functions._space import Ranges, by_names, checked_ranges, combinations
from tuneyard.functions._triton_workload import TritonWorkloads
from tuneyard.functions._tuning import Choice, Winner, choose, stored_winners, warn_of_own_tuner
from tuneyard.functions._workload import Tuning, Workload, check_tuning

__all__ = ["Autotuner", "autotune", "install", "last_winner", "uninstall", "winners"]

_own_run: Callable[..., Any] = autotuner.Autotuner.run
_installed: Tuning | None = None


def autotune(
    configs: Sequence[triton.Config] | Ranges,
    key: Sequence[str],
    prune_configs_by: Mapping[str, Any] | None = None,
    reset_to_zero: Sequence[str] | None = None,
    restore_value: Sequence[str] | None = None,
    pre_hook: Callable[..., Any] | None = None,
    post_hook: Callable[..., Any] | None = None,
    warmup: int | None = None,
    rep: int | None = None,
    use_cuda_graph: bool = False,
    do_bench: Callable[..., Any] | None = None,
    cache_results: bool = False,
    *,
    constraints: Sequence[Callable[..., bool]] = (),
    **tuning: Unpack[Tuning],
) -> Callable[[Any], "Autotuner"]:
    """As `triton.autotune`. `configs` may also be a dict of each parameter's values."""
    if isinstance(configs, Mapping):
        configs = list(map(_config_from, combinations(checked_ranges(configs))))
    if isinstance(tuning.get("trusted"), triton.Config):
        tuning["trusted"] = tuning["trusted"].all_kwargs()

    def decorate(kernel: Any) -> Autotuner:
        made = Autotuner(
            kernel,
            kernel.arg_names,
            configs,
            key,
            reset_to_zero,
            restore_value,
            pre_hook=pre_hook,
            post_hook=post_hook,
            prune_configs_by=prune_configs_by,
            warmup=warmup,
            rep=rep,
            use_cuda_graph=use_cuda_graph,
            do_bench=do_bench,
            cache_results=cache_results,
        )
        check_tuning(tuning, kernel.arg_names)
        if (reference := tuning.get("reference")) is not None:
            by_names(reference, kernel.arg_names)
        made.tuneyard = _Launcher(made, tuning)
        if constraints:
            made.early_config_prune = _constrained(made, constraints)
        return made

    return decorate


def install(**tuning: Unpack[Tuning]) -> None:
    """From now on every `triton.autotune` goes through Tuneyard, even those made before."""
    global _installed, _own_run
    check_tuning(tuning, None)
    if tuning.get("reference") is not None or tuning.get("trusted") is not None:
        raise InputError("a reference or a trusted configuration is for one kernel, not for all")
    if _installed is None:
        _own_run, autotuner.Autotuner.run = autotuner.Autotuner.run, _run_installed
    _installed = tuning


def uninstall() -> None:
    global _installed
    if _installed is not None and autotuner.Autotuner.run is _run_installed:
        autotuner.Autotuner.run = _own_run
    _installed = None


def winners(kernel: Any) -> list[Winner]:
    """Those that the cache has for an autotuned kernel, at every size and on all hardware."""
    workloads = _launcher_of(kernel).workloads
    return stored_winners(Workload(workloads.code, workloads.whole_space))


def last_winner(kernel: Any) -> Winner | None:
    """What the kernel's last launch ran, if Tuneyard chose it."""
    return _launcher_of(kernel).last_winner


class Autotuner(autotuner.Autotuner):  # type: ignore[misc]
    tuneyard: "_Launcher"

    def run(self, *args: Any, **kwargs: Any) -> Any:
        return self.tuneyard.run(args, kwargs)


def _run_installed(self: Any, *args: Any, **kwargs: Any) -> Any:
    if _installed is None:
        return _own_run(self, *args, **kwargs)
    launcher = self.__dict__.get("tuneyard")
    if launcher is None or launcher.tuning is not _installed:
        launcher = self.tuneyard = _Launcher(self, _installed)
    return launcher.run(args, kwargs)


def _launcher_of(kernel: Any) -> "_Launcher":
    while isinstance(kernel, autotuner.Heuristics):
        kernel = kernel.fn
    if not isinstance(kernel, autotuner.Autotuner):
        raise InputError(f"a {type(kernel).__name__} is not an autotuned kernel")
    return vars(kernel).get("tuneyard") or _Launcher(kernel, _installed or {})


def _config_from(values: Mapping[str, Any]) -> triton.Config:
    own = {name: value for name, value in values.items() if name not in LAUNCH_OPTIONS}
    return triton.Config(own, **{name: values[name] for name in LAUNCH_OPTIONS if name in values})


def _constrained(
    kernel: Any, constraints: Sequence[Callable[..., bool]]
) -> Callable[..., list[Any]]:
    names = [*kernel.arg_names, *kernel.configs[0].all_kwargs()]
    checks = [by_names(each, names) for each in constraints]
    earlier = kernel.early_config_prune or (lambda configs, *_, **__: configs)

    def prune(configs: list[Any], named: dict[str, Any], /, **kwargs: Any) -> list[Any]:
        legal = [
            c for c in configs if all(holds(named | kwargs | c.all_kwargs()) for holds in checks)
        ]
        return list(earlier(legal, named, **kwargs))

    return prune


class _Entry:
    """What one variant of a kernel launches."""

    def __init__(self, configs: Sequence[Any], choice: Choice | None = None) -> None:
        self.configs = configs
        self.choice = choice
        self.is_settled = False
        self.update()

    def update(self) -> None:
        choice = self.choice
        self.winner = choice.winner if choice else None
        wanted = self.winner.configuration if self.winner else None
        self.use(next((c for c in self.configs if c.all_kwargs() == wanted), self.configs[0]))

    def use(self, config: Any) -> None:
        self.launch = (config, config.all_kwargs())


class _Launcher:
    """Tuneyard's part of one autotuner."""

    def __init__(self, kernel: Any, tuning: Tuning) -> None:
        self.tuning = tuning
        self.last_winner: Winner | None = None
        self._kernel = kernel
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
            if variant in self._entries or kwargs.get("warmup"):
                entry = self._entries.get(variant)
            else:
                entry = self._entry_for(args, kwargs, named, is_capturing)
                if not is_capturing:
                    self._entries[variant] = entry
        if entry is None:
            self.last_winner = None
            return _own_run(self._kernel, *args, **kwargs)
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
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        named: dict[str, Any],
        is_capturing: bool,
    ) -> _Entry | None:
        """None leaves it to Triton."""
        kernel = self._kernel
        if len(kernel.configs) == 1 and self.tuning.get("reference") is None:
            return _Entry(kernel.configs)
        key = _tritons_key(kernel, named)
        # A library may have put its own choice there, or Triton have tuned it already.
        if key in kernel.cache and key not in vars(kernel).setdefault("tuneyard_keys", set()):
            return None
        kernel.nargs = dict(zip(kernel.arg_names, args, strict=False))
        try:
            configs = kernel.prune_configs(kwargs)
        finally:
            kernel.nargs = None
        if len(configs) == 1 and self.tuning.get("reference") is None:
            return _Entry(configs)
        try:
            entry = _Entry(
                configs, choose(self.workloads.workload(configs, named), not is_capturing)
            )
        except Error as error:
            # Triton would run what has failed the user's own check.
            is_checked = any(self.tuning.get(name) is not None for name in ("reference", "trusted"))
            # It cannot time its interpreter either.
            if is_checked or isinstance(error, CacheMiss) or triton.knobs.runtime.interpret:
                raise
            warn_of_own_tuner(kernel.base_fn.__name__, "Triton", error)
            return None
        config, values = entry.launch
        if key not in kernel.cache:
            # Triton does this on the launch that tunes, and a kernel may count on it.
            kernel.pre_hook(named | values, reset_only=True)
        kernel.cache[key] = config
        vars(kernel).setdefault("tuneyard_keys", set()).add(key)
        if triton.knobs.autotuning.print and entry.winner is not None:
            name = kernel.base_fn.__name__
            print(f"Tuneyard runs {name} at {key} with {config} ({entry.winner.origin})")
        return entry


def _tritons_key(kernel: Any, named: Mapping[str, Any]) -> Hashable:
    arguments = {name: value for name, value in named.items() if name in kernel.arg_names}
    values = [arguments[name] for name in kernel.keys if name in arguments]
    return (*values, *(str(each.dtype) for each in arguments.values() if hasattr(each, "dtype")))


if "triton" in wanted_libraries():
    install()
