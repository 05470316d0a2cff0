"""Greedy decoding with transformers' `generate`, against eager, Inductor and llama.cpp."""

import copy
import functools
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch._inductor.config
from racing import print_heading, print_row, time_reading, wait_until_idle

import tuneyard as tt

NAME = "HuggingFaceTB/SmolLM2-135M"
PROMPT = "The first computers were people, who worked through long tables of sums by hand. In time,"
NEW_TOKENS = 64
CACHES = {"growing": "dynamic", "static": "static"}
LEAST_OVER_EAGER, LEAST_OVER_INDUCTOR, LEAST_OF_BANDWIDTH, LEAST_OVER_LLAMA_CPP = 2, 1.3, 0.75, 1

Generate = Callable[[], tuple[list[int], list[float]]]
"""Gives the new tokens, and the time at which each was known."""


class _Clock:
    """A streamer of `generate`'s, which is handed the prompt and then each token."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, _tokens: torch.Tensor) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        del self.times[0]


def _generate(model: Any, prompt: torch.Tensor, cache: str) -> tuple[list[int], list[float]]:
    clock = _Clock()
    ids = model.generate(
        prompt,
        max_new_tokens=NEW_TOKENS,
        do_sample=False,
        cache_implementation=CACHES[cache],
        streamer=clock,
    )
    return ids[0, prompt.shape[1] :].tolist(), clock.times


def _by_inductor(model: Any) -> Any:
    twin = copy.copy(model)
    twin.forward = torch.compile(model.forward, dynamic=True)
    return twin


class _Race:
    """Each round gives each contender one whole generation, and probes the bandwidth."""

    def __init__(self, contenders: dict[str, Generate], size: int, rounds: int) -> None:
        self.tokens = {name: generate()[0] for name, generate in contenders.items()}
        self._times: dict[str, list[float]] = {name: [] for name in (*contenders, "bandwidth")}
        for _ in range(rounds):
            for name, generate in contenders.items():
                wait_until_idle()
                tokens, times = generate()
                assert tokens == self.tokens[name], f"{name} has changed its tokens"
                self._times[name].append(
                    statistics.median(b - a for a, b in itertools.pairwise(times))
                )
            self._times["bandwidth"].append(time_reading(size))

    def milliseconds(self, name: str) -> str:
        return f"{statistics.median(self._times[name]) * 1e3:.1f}"

    def gain(self, over: str) -> float:
        pairs = zip(self._times[over], self._times["compiled"], strict=True)
        return statistics.median(theirs / ours for theirs, ours in pairs)

    def agreement(self, name: str, expected: list[int]) -> int:
        """How many tokens are the same, up to the first that differs."""
        pairs = zip(self.tokens[name], expected, strict=False)
        return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))


def _load() -> tuple[Any, torch.Tensor]:
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(
        NAME, dtype=torch.float32, use_kernels=False
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    return model.eval(), tokenizer(PROMPT, return_tensors="pt").input_ids


def race_decoding(config: tt.CompileConfig, rounds: int) -> bool:
    """In float32. Prints a table, and gives whether the targets are met."""
    model, prompt = _load()
    size = sum(each.nbytes for each in model.parameters())
    times = "Eager, ms", "Inductor, ms", "Compiled, ms"
    print_heading(
        "Cache", *times, "Gain over eager", "Inductor", "Share of bandwidth", "Eager's tokens"
    )
    torch._inductor.config.freezing = config.freeze_weights
    passes = True
    for cache in CACHES:
        torch.compiler.reset()
        models = {
            "eager": model,
            "inductor": _by_inductor(model),
            "compiled": tt.jit(model, config=config),
        }
        race = _Race(
            {x: functools.partial(_generate, each, prompt, cache) for x, each in models.items()},
            size,
            rounds,
        )
        eager, inductor, share = map(race.gain, ("eager", "inductor", "bandwidth"))
        same = race.agreement("compiled", race.tokens["eager"])
        gains = f"{eager:.2f}", f"{inductor:.2f}", f"{share:.0%}"
        print_row(
            cache, *map(race.milliseconds, models), *gains, f"{same} of {len(race.tokens['eager'])}"
        )
        passes &= race.tokens["compiled"] == race.tokens["eager"] and share >= LEAST_OF_BANDWIDTH
        passes &= eager >= LEAST_OVER_EAGER and inductor >= LEAST_OVER_INDUCTOR
    return passes


def race_int8(config: tt.CompileConfig, rounds: int) -> bool:
    """With a growing cache. Prints a table, and gives whether it is level with llama.cpp."""
    from llama_cpp_peer import LlamaCpp, write_gguf
    from torchao.quantization import Int8WeightOnlyConfig, quantize_

    model, prompt = _load()
    expected, _ = _generate(model, prompt, "growing")
    size = sum(each.numel() for each in model.parameters())
    with tempfile.TemporaryDirectory() as folder:
        write_gguf(model, file := Path(folder, "model.gguf"))
        peer = LlamaCpp(file, model.config.vocab_size)
        quantize_(model, Int8WeightOnlyConfig())
        torch.compiler.reset()
        contenders: dict[str, Generate] = {
            "llama.cpp": functools.partial(peer.generate, prompt[0].tolist(), NEW_TOKENS),
            "compiled": functools.partial(
                _generate, tt.jit(model, config=config), prompt, "growing"
            ),
        }
        race = _Race(contenders, size, rounds)
    print_heading(
        "llama.cpp Q8_0, ms",
        "Compiled int8, ms",
        "Gain",
        "Share of bandwidth",
        "Float32's tokens: llama.cpp",
        "Compiled",
    )
    gains = f"{race.gain('llama.cpp'):.2f}", f"{race.gain('bandwidth'):.0%}"
    print_row(
        *map(race.milliseconds, contenders),
        *gains,
        *(race.agreement(x, expected) for x in contenders),
    )
    return race.gain("llama.cpp") >= LEAST_OVER_LLAMA_CPP
