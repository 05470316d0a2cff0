"""Models against eager, Inductor and ONNX Runtime. docs/performance.md has the method."""

import argparse
import contextlib
import functools
import os
import statistics
import sys
import tempfile
import time
from typing import Any

import torch
import torch._inductor.config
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
from torch import nn
from torch.utils import _pytree as pytree

import tuneyard as tt

TOKENS = 128
PEERS = ("eager", "inductor", "onnx")
LEAST_OVER_EAGER, LEAST_OVER_INDUCTOR = 1.2, 1.05

Loaded = tuple[torch.nn.Module, dict[str, Any]]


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


def by_inductor(model: nn.Module, inputs: dict[str, Any]) -> Call:
    torch.compiler.reset()
    torch._inductor.config.freezing = True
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


def measure(name: str, options: argparse.Namespace, cache: str) -> tuple[list[float], list[str]]:
    """Prints the times. Returns the gains over the peers, and the row about the plan."""
    torch.manual_seed(0)
    model, inputs = MODELS[name](name)
    model.eval()
    start = time.perf_counter()
    config = tt.CompileConfig(optimization_level=options.level, allow_gpu=False, cache=cache)
    compiled = tt.compile(model, inputs, config)
    compile_seconds = time.perf_counter() - start
    eager = functools.partial(model, **inputs)
    calls: dict[str, Call] = {
        "eager": eager,
        "inductor": by_inductor(model, inputs),
        "onnx": by_onnx_runtime(model, inputs),
        "compiled": functools.partial(compiled, **inputs),
    }
    errors = {contender: largest_error(call(), eager()) for contender, call in calls.items()}
    size = sum(each.nbytes for each in model.parameters())
    times = Race(calls, flops_of(eager), size, options.rounds, seconds=0.15)
    gains = [times.gain("compiled", peer) for peer in PEERS]
    medians = (f"{times.seconds(each) * 1e3:.2f}" for each in calls)
    print_row(name, *medians, *(f"{each:.2f}" for each in gains), times.share_of_peak("compiled"))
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
    ]
    return gains, [name, *plan]


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"parts of names among {', '.join(MODELS)}")
    parser.add_argument("--level", type=int, default=3, choices=range(6))
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--cache", help="a cache to use and keep, in place of an empty one")
    parser.add_argument("--explain", action="store_true", help="show each plan on stderr")
    options = parser.parse_args()
    for part in options.names:
        if not any(part in name for name in MODELS):
            parser.error(f"no model has '{part}' in its name")
    names = [name for name in MODELS if any(part in name for part in options.names or [""])]
    os.environ.update(TUNEYARD_COORDINATOR="", TUNEYARD_REDIS="")
    keep_freed_memory()
    times = "Eager, ms", "Inductor, ms", "ONNX Runtime, ms", "Compiled, ms"
    print_heading("Model", *times, "Gain over eager", "Inductor", "ONNX Runtime", "Share of peak")
    results = []
    for name in names:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty, torch.no_grad():
            results.append(measure(name, options, options.cache or empty))
    print()
    print_heading("Model", "Compile", "Operators lowered", "Simulated against measured", "Error")
    for _, row in results:
        print_row(*row)
    print()
    gains = dict(zip(PEERS, zip(*(own for own, _ in results), strict=True), strict=True))
    for peer, each in gains.items():
        print(f"Over {peer}: {summary(each)}.")
    eager, inductor, _ = map(statistics.geometric_mean, gains.values())
    return (
        eager >= LEAST_OVER_EAGER and inductor >= LEAST_OVER_INDUCTOR and min(gains["eager"]) >= 1
    )


if __name__ == "__main__":
    sys.exit(not main())
