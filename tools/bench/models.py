"""Models against eager, Inductor and ONNX Runtime. docs/performance.md has the method."""

import argparse
import contextlib
import functools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch._inductor.config
from decoding import race_decoding, race_int8
from lengths import race_lengths
from racing import (
    Call,
    Race,
    flops_of,
    keep_freed_memory,
    largest_error,
    print_heading,
    print_row,
    summary,
)
from streaming import race_streaming
from torch import nn
from torch.utils import _pytree as pytree

import tuneyard as tt
from tuneyard.models._guarded import GuardedPlan

TOKENS = 128
PEERS = ("eager", "inductor", "onnx")
LEAST_OVER_EAGER, LEAST_OVER_INDUCTOR = 1.2, 1.05
MOST_GUARDS_SHARE = 0.02
WEIGHTS = {"default": False, "frozen": True}

Loaded = tuple[torch.nn.Module, dict[str, Any]]


class Measured(NamedTuple):
    gains: list[float]
    """Over each of PEERS."""
    guards_share: float
    row: list[str]
    """About the plan."""


def mlp(_name: str) -> Loaded:
    model = nn.Sequential(nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 512))
    return model, {"input": torch.randn(16, 512)}


def resnet(name: str) -> Loaded:
    import timm

    return timm.create_model(f"hf_hub:{name}", pretrained=True), {"x": torch.randn(1, 3, 224, 224)}


def bert(name: str) -> Loaded:
    import transformers

    # Eager is to be PyTorch's own operators, not kernels from the hub.
    model = transformers.AutoModel.from_pretrained(name, use_kernels=False)
    ids = torch.randint(model.config.vocab_size, (1, TOKENS))
    return model, {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def gpt(name: str) -> Loaded:
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(name, use_kernels=False)
    ids = torch.randint(model.config.vocab_size, (1, TOKENS))
    return model, {"input_ids": ids, "use_cache": False}


MODELS = {
    "mlp": mlp,
    "timm/resnet18.a1_in1k": resnet,
    "distilbert/distilbert-base-uncased": bert,
    "distilbert/distilgpt2": gpt,
}


SERVING: dict[str, Callable[[tt.CompileConfig, int], bool]] = {
    "lengths": race_lengths,
    "decoding": race_decoding,
    "int8": race_int8,
    "streaming": lambda _, rounds: race_streaming(rounds=rounds),
}


def by_inductor(model: nn.Module, inputs: dict[str, Any], is_frozen: bool) -> Call:
    torch.compiler.reset()
    torch._inductor.config.freezing = is_frozen
    return functools.partial(torch.compile(model, dynamic=False), **inputs)


def by_onnx_runtime(model: nn.Module, inputs: dict[str, Any]) -> Call:
    import onnxruntime

    class Plain(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *given: torch.Tensor) -> Any:
            arguments = inputs | dict(zip(tensors, given, strict=True))
            return tuple(pytree.tree_leaves(self.model(**arguments)))

    tensors = {name: each for name, each in inputs.items() if isinstance(each, torch.Tensor)}
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = torch.get_num_threads()
    # Its threads would else spin through the others' turns.
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        file, examples = f"{folder}/model.onnx", tuple(tensors.values())
        torch.onnx.export(
            Plain().eval(), examples, file, input_names=[*tensors], external_data=False
        )
        runner = onnxruntime.InferenceSession(file, settings)
    return functools.partial(runner.run, None, {name: x.numpy() for name, x in tensors.items()})


def load(name: str) -> Loaded:
    torch.manual_seed(0)
    model, inputs = MODELS[name](name)
    return model.eval(), inputs


def time_guards(compiled: tt.CompiledModel, inputs: dict[str, Any]) -> tuple[float, float]:
    """Their seconds, and their share of a call. They are timed between calls, which leave the
    processor's caches as cold as the guards of a real call find them."""
    (variant,) = compiled._plans.values()
    assert isinstance(variant, GuardedPlan)
    guards: list[float] = []
    calls: list[float] = []
    while len(calls) < 20 or sum(calls) < 1:
        start = time.perf_counter()
        compiled(**inputs)
        middle = time.perf_counter()
        is_current = variant.is_current()
        guards.append(time.perf_counter() - middle)
        calls.append(middle - start)
        assert is_current, "the guards have failed"
    return statistics.median(guards), statistics.median(guards) / statistics.median(calls)


def config_for(weights: str, options: argparse.Namespace, cache: str) -> tt.CompileConfig:
    return tt.CompileConfig(
        optimization_level=options.level,
        allow_gpu=False,
        cache=cache,
        freeze_weights=WEIGHTS[weights],
    )


def measure(name: str, config: tt.CompileConfig, options: argparse.Namespace) -> Measured:
    """Prints the times."""
    model, inputs = load(name)
    start = time.perf_counter()
    compiled = tt.compile(model, inputs, config)
    compile_seconds = time.perf_counter() - start
    eager = functools.partial(model, **inputs)
    calls: dict[str, Call] = {
        "eager": eager,
        "inductor": by_inductor(model, inputs, config.freeze_weights),
        "onnx": by_onnx_runtime(model, inputs),
        "compiled": functools.partial(compiled, **inputs),
    }
    errors = {contender: largest_error(call(), eager()) for contender, call in calls.items()}
    size = sum(each.nbytes for each in model.parameters())
    times = Race(calls, flops_of(eager), size, options.rounds, seconds=0.15)
    gains = [times.gain("compiled", peer) for peer in PEERS]
    medians = (f"{times.seconds(each) * 1e3:.2f}" for each in calls)
    print_row(name, *medians, *(f"{each:.2f}" for each in gains), times.share_of_peak("compiled"))
    guards_seconds, guards_share = time_guards(compiled, inputs)
    report = compiled.report()
    assert report["runs"] > 0, "the plan has not run"
    if options.explain:
        print(compiled.explain(), file=sys.stderr)

    # After the timing, so that the compile above finds none of these kernels built.
    config.optimization_level, config.executors = 0, ["generated"]
    generated = tt.compile(model, inputs, config)
    error = max(errors["compiled"], largest_error(generated(**inputs), eager()))
    lowered, operators = (generated.report()[key] for key in ("lowered", "operators"))
    simulated = report["simulated_seconds"] / times.seconds("compiled") - 1
    plan = [
        f"{compile_seconds:.0f} s",
        f"{lowered} of {operators}",
        f"{simulated:+.0%}",
        f"{error:.0e}",
        f"{guards_seconds * 1e6:.0f} µs, {guards_share:.2%}",
    ]
    return Measured(gains, guards_share, [name, *plan])


def race_all(names: list[str], weights: str, options: argparse.Namespace) -> bool:
    times = "Eager, ms", "Inductor, ms", "ONNX Runtime, ms", "Compiled, ms"
    print_heading("Model", *times, "Gain over eager", "Inductor", "ONNX Runtime", "Share of peak")
    results = []
    for name in names:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
            config = config_for(weights, options, options.cache or empty)
            results.append(measure(name, config, options))
    print()
    columns = "Compile", "Operators lowered", "Simulated against measured", "Error", "Guards"
    print_heading("Model", *columns)
    for result in results:
        print_row(*result.row)
    print()
    gains = dict(zip(PEERS, zip(*(each.gains for each in results), strict=True), strict=True))
    for peer, each in gains.items():
        print(f"Over {peer}: {summary(each)}.")
    eager, inductor, _ = map(statistics.geometric_mean, gains.values())
    return (
        eager >= LEAST_OVER_EAGER
        and inductor >= LEAST_OVER_INDUCTOR
        and min(gains["eager"]) >= 1
        and max(each.guards_share for each in results) < MOST_GUARDS_SHARE
    )


def time_all_guards(names: list[str], weights: str, options: argparse.Namespace) -> bool:
    print_heading("Model", "Call, ms", "Guards, µs", "Share")
    shares = []
    for name in names:
        model, inputs = load(name)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
            compiled = tt.compile(
                model, inputs, config_for(weights, options, options.cache or empty)
            )
            seconds, share = time_guards(compiled, inputs)
        print_row(name, f"{seconds / share * 1e3:.2f}", f"{seconds * 1e6:.1f}", f"{share:.2%}")
        shares.append(share)
    return max(shares) < MOST_GUARDS_SHARE


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"parts of names among {', '.join([*MODELS, *SERVING])}"
    )
    parser.add_argument("--level", type=int, default=3, choices=range(6))
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--cache", help="a cache to use and keep, in place of an empty one")
    parser.add_argument("--explain", action="store_true", help="show each plan on stderr")
    parser.add_argument("--weights", choices=WEIGHTS, help="one kind, in place of both")
    parser.add_argument("--guards", action="store_true", help="time only them, and race no peer")
    options = parser.parse_args()
    for part in options.names:
        if not any(part in name for name in [*MODELS, *SERVING]):
            parser.error(f"no model has '{part}' in its name")
    names, serving = (
        [name for name in table if any(part in name for part in options.names or [""])]
        for table in (MODELS, SERVING)
    )
    os.environ.update(TUNEYARD_COORDINATOR="", TUNEYARD_REDIS="")
    keep_freed_memory()
    run, passes = time_all_guards if options.guards else race_all, []
    for weights in ([options.weights] if options.weights else WEIGHTS) if names else ():
        print(f"With {weights} weights:\n")
        with torch.no_grad():
            passes.append(run(names, weights, options))
        print()
    for name in () if options.guards else serving:
        weights = options.weights or "frozen"
        print(f"{name.capitalize()}:\n")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty, torch.no_grad():
            config = config_for(weights, options, options.cache or empty)
            config.on_cache_miss = "tune"
            passes.append(SERVING[name](config, options.rounds))
        print()
    return all(passes)


if __name__ == "__main__":
    sys.exit(not main())
