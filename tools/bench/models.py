"""Published models, compiled and timed against eager. docs/performance.md has the method."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree

import tuneyard as tt

TOKENS = 128
WARM_UP = 3
TOLERANCE = 1e-4
"""Relative, and absolute as a share of the largest magnitude."""

Loaded = tuple[torch.nn.Module, dict[str, Any]]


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
    "timm/resnet18.a1_in1k": resnet,
    "distilbert/distilbert-base-uncased": bert,
    "distilbert/distilgpt2": gpt,
}


def largest_error(compiled: tt.CompiledModel, model: torch.nn.Module, inputs: Any) -> float:
    """As a share of the largest magnitude. Raises if it is too large."""
    errors = []
    actual, expected = (pytree.tree_leaves(each(**inputs)) for each in (compiled, model))
    assert compiled.report()["runs"] > 0, "the plan has not run"
    for ours, theirs in zip(actual, expected, strict=True):
        largest = float(theirs.abs().max())
        torch.testing.assert_close(ours, theirs, rtol=TOLERANCE, atol=TOLERANCE * largest)
        errors.append(float((ours - theirs).abs().max()) / largest)
    return max(errors)


def medians(calls: list[Callable[..., Any]], inputs: Any, rounds: int) -> list[float]:
    """Seconds, taken in turns."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(WARM_UP + rounds):
        for call, own in zip(calls, times, strict=True):
            start = time.perf_counter()
            call(**inputs)
            own.append(time.perf_counter() - start)
    return [statistics.median(own[WARM_UP:]) for own in times]


def measure(name: str, options: argparse.Namespace, cache: str) -> str:
    torch.manual_seed(0)
    model, inputs = MODELS[name](name)
    model.eval()
    start = time.perf_counter()
    config = tt.CompileConfig(optimization_level=options.level, allow_gpu=False, cache=cache)
    compiled = tt.compile(model, inputs, config)
    compile_seconds = time.perf_counter() - start
    error = largest_error(compiled, model, inputs)
    eager, ours = medians([model, compiled], inputs, options.rounds)
    simulated = compiled.report()["simulated_seconds"]
    if options.explain:
        print(compiled.explain(), file=sys.stderr)

    # After the timing, so that the compile above finds none of these kernels built.
    config.optimization_level, config.executors = 0, ["generated"]
    generated = tt.compile(model, inputs, config)
    error = max(error, largest_error(generated, model, inputs))
    lowered, operators = (generated.report()[key] for key in ("lowered", "operators"))
    return (
        f"| {name} | {compile_seconds:.0f} s | {lowered}/{operators} ({lowered / operators:.0%}) "
        f"| {eager * 1e3:.1f} ms | {ours * 1e3:.1f} ms | {eager / ours:.2f} "
        f"| {simulated * 1e3:.1f} ms ({simulated / ours - 1:+.0%}) | {error:.1e} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"parts of names among {', '.join(MODELS)}")
    parser.add_argument("--level", type=int, default=3, choices=range(6))
    parser.add_argument("--rounds", type=int, default=31)
    parser.add_argument("--cache", help="a cache to use and keep, in place of an empty one")
    parser.add_argument("--explain", action="store_true", help="show each plan on stderr")
    options = parser.parse_args()
    for part in options.names:
        if not any(part in name for name in MODELS):
            parser.error(f"no model has '{part}' in its name")
    names = [name for name in MODELS if any(part in name for part in options.names or [""])]
    print("| Model | Compile | Lowered | Eager | Compiled | Speed-up | Simulated | Error |")
    print("|---|---|---|---|---|---|---|---|")
    for name in names:
        with tempfile.TemporaryDirectory() as empty, torch.no_grad():
            print(measure(name, options, options.cache or empty), flush=True)


if __name__ == "__main__":
    main()
