"""`triton.autotune`, through the team's cache and fleet. docs/triton.md describes it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

import triton
from triton.runtime import autotuner

from tuneyard._startup import wanted_libraries
from tuneyard.errors import InputError
from tuneyard.functions._exports import LAUNCH_OPTIONS
from tuneyard.functions._space import (
    Ranges,
    by_names,
    checked_constraints,
    checked_ranges,
    combinations,
    names_read,
)
from tuneyard.functions._triton_launcher import Launcher
from tuneyard.functions._tuning import (
    Winner,
    stored_winners,
)
from tuneyard.functions._workload import Tuning, Workload, check_tuning, states_what_is_right

__all__ = ["Autotuner", "autotune", "configure", "install", "last_winner", "uninstall", "winners"]

_own_run: Callable[..., Any] = autotuner.Autotuner.run
_installed: Tuning | None = None
_is_hooked = False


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
        _check_for(made, tuning)
        if checked_constraints(constraints):
            made.early_config_prune = _constrained(made, constraints)
            made.constrained = names_read(constraints, kernel.arg_names)
        made.tuneyard = Launcher(made, tuning, _own_run)
        return made

    return decorate


def configure(kernel: Any, **tuning: Unpack[Tuning]) -> None:
    """Has one kernel of a library go through Tuneyard, with settings of its own."""
    found = _autotuner_of(kernel)
    _check_for(found, tuning)
    launcher = found.tuneyard = Launcher(found, (_installed or {}) | tuning, _own_run)
    found.run = lambda *args, **kwargs: launcher.run(args, kwargs)


def install(**tuning: Unpack[Tuning]) -> None:
    """From now on every `triton.autotune` goes through Tuneyard, even those made before."""
    global _installed, _own_run, _is_hooked
    check_tuning(tuning, None)
    if states_what_is_right(tuning):
        raise InputError("a reference or a trusted configuration is for one kernel, not for all")
    if not _is_hooked:
        _own_run, autotuner.Autotuner.run = autotuner.Autotuner.run, _run_installed
    _installed, _is_hooked = tuning, True


def uninstall() -> None:
    global _installed, _is_hooked
    # If a library has wrapped the hook since, that stays, and passes calls on.
    if autotuner.Autotuner.run is _run_installed:
        autotuner.Autotuner.run, _is_hooked = _own_run, False
    _installed = None


def winners(kernel: Any) -> list[Winner]:
    """Those that the cache has for an autotuned kernel, at every size and on all hardware."""
    workloads = _launcher_of(kernel).workloads
    return stored_winners(Workload(workloads.code, workloads.whole_space))


def last_winner(kernel: Any) -> Winner | None:
    """What the kernel's last launch ran, if Tuneyard chose it."""
    return _launcher_of(kernel).last_winner


class Autotuner(autotuner.Autotuner):  # type: ignore[misc]
    tuneyard: Launcher
    constrained: list[str] | None = None
    """The arguments that its constraints read, if it has any."""

    def run(self, *args: Any, **kwargs: Any) -> Any:
        return self.tuneyard.run(args, kwargs)


def _run_installed(self: Any, *args: Any, **kwargs: Any) -> Any:
    if _installed is None:
        return _own_run(self, *args, **kwargs)
    launcher = self.__dict__.get("tuneyard")
    if launcher is None or launcher.tuning is not _installed:
        launcher = self.tuneyard = Launcher(self, _installed, _own_run)
    return launcher.run(args, kwargs)


def _check_for(kernel: Any, tuning: Tuning) -> None:
    if isinstance(tuning.get("trusted"), triton.Config):
        tuning["trusted"] = tuning["trusted"].all_kwargs()
    check_tuning(tuning, kernel.arg_names)
    if (reference := tuning.get("reference")) is not None:
        by_names(reference, kernel.arg_names)


def _launcher_of(kernel: Any) -> Launcher:
    kernel = _autotuner_of(kernel)
    return vars(kernel).get("tuneyard") or Launcher(kernel, _installed or {}, _own_run)


def _autotuner_of(kernel: Any) -> Any:
    while isinstance(kernel, autotuner.Heuristics):
        kernel = kernel.fn
    if not isinstance(kernel, autotuner.Autotuner):
        raise InputError(f"a {type(kernel).__name__} is not an autotuned kernel")
    return kernel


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


if "triton" in wanted_libraries():
    install()
