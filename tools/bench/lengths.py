"""An encoder that serves requests of random lengths, against eager, Inductor and fixed plans."""

import functools
import random
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import torch._inductor.config
from racing import Race, largest_error, print_heading, print_row

import tuneyard as tt

NAME = "distilbert/distilbert-base-uncased"
REQUESTS, SHORTEST, LONGEST = 200, 8, 256
FIXED_LENGTHS = (24, 101, 203)
"""Each gets a whole search of its own."""
TURN = 10
"""A contender serves this many requests before the next one does."""
LEAST_OVER_EAGER, LEAST_OVER_INDUCTOR, MOST_BEHIND_FIXED = 1.3, 1.0, 1.1

Request = dict[str, torch.Tensor]


def _request(length: int, vocabulary: int) -> Request:
    ids = torch.randint(vocabulary, (1, length))
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def _serve(
    contenders: dict[str, Callable[..., Any]], requests: list[Request]
) -> dict[str, list[float]]:
    """The seconds of each request. Every result is compared with that of the first contender."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for first in range(0, len(requests), TURN):
        results: dict[str, list[Any]] = {name: [] for name in contenders}
        for name, contender in contenders.items():
            for request in requests[first : first + TURN]:
                start = time.perf_counter()
                result = contender(**request)
                times[name].append(time.perf_counter() - start)
                results[name].append(result)
        expected, *others = results.values()
        for each in others:
            largest_error(each, expected)
    return times


def _against_fixed(
    model: Any, ranged: tt.CompiledModel, config: tt.CompileConfig, rounds: int
) -> float:
    """Gives how many times as long the ranged plans take, over all the lengths."""
    print_heading("Length", "Fixed plan, ms", "Ranged plan, ms", "Ratio")
    ratios, weights = [], []
    for length in FIXED_LENGTHS:
        request = _request(length, model.config.vocab_size)
        both = {"fixed": tt.compile(model, request, config), "ranged": ranged}
        calls = {name: functools.partial(each, **request) for name, each in both.items()}
        times = Race(calls, 1, 1 << 20, rounds, seconds=0.3)
        ratios.append(times.gain("fixed", "ranged"))
        weights.append(times.seconds("fixed"))
        print_row(length, *(f"{times.seconds(x) * 1e3:.1f}" for x in both), f"{ratios[-1]:.2f}")
    return statistics.fmean(ratios, weights)


def race_lengths(config: tt.CompileConfig, rounds: int) -> bool:
    """Prints two tables, and gives whether the targets are met."""
    import transformers

    torch.manual_seed(0)
    model = transformers.AutoModel.from_pretrained(NAME, use_kernels=False).eval()
    lengths = random.Random(0).choices(range(SHORTEST, LONGEST + 1), k=REQUESTS)
    requests = [_request(length, model.config.vocab_size) for length in lengths]
    tokens = torch.export.Dim("tokens", min=SHORTEST, max=LONGEST)
    start = time.perf_counter()
    ranged = tt.compile(
        model, requests[0], config, dynamic_shapes={x: {1: tokens} for x in requests[0]}
    )
    compile_seconds = time.perf_counter() - start
    torch.compiler.reset()
    torch._inductor.config.freezing = config.freeze_weights
    inductor = torch.compile(model, dynamic=True)
    contenders = {"eager": model, "inductor": inductor, "compiled": ranged}
    for contender in contenders.values():
        contender(**requests[0])
    with torch.compiler.set_stance("fail_on_recompile"):
        times = _serve(contenders, requests)
    (report, *later) = ranged.reports()
    assert report["runs"] == REQUESTS + 1 or later, "the plans have not run"

    totals = {name: sum(each) for name, each in times.items()}
    gains = [totals[peer] / totals["compiled"] for peer in ("eager", "inductor")]
    titles = "Eager, s", "Inductor, s", "Compiled, s", "Gain over eager", "Inductor"
    print_heading(*titles, "Compile", "Later compiles", "Ranges start at")
    print_row(
        *(f"{each:.2f}" for each in (*totals.values(), *gains)),
        f"{compile_seconds:.0f} s",
        len(later),
        ", ".join(str(max(each["from"], SHORTEST)) for each in report["ranges"]),
    )
    print()
    behind = _against_fixed(model, ranged, config, rounds)
    print(f"\nRanged plans take {behind:.2f} times as long as fixed ones.")
    return (
        not later
        and gains[0] >= LEAST_OVER_EAGER
        and gains[1] >= LEAST_OVER_INDUCTOR
        and behind <= MOST_BEHIND_FIXED
    )
