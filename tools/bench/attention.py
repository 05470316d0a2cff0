"""Causal attention against PyTorch's fused kernel. docs/performance.md has the method."""

import argparse
import functools
import os
import sys

import torch
from racing import Call, Race, keep_freed_memory, largest_error, print_heading, print_row
from suite import generated
from workloads import Workload, bytes_touched

SOURCE = """
def causal(float(H,T,D) Q, float(H,T,D) K, float(H,T,D) V) -> (Y) {
    Dot(h,t,s) +=! Q(h,t,d) * K(h,s,d)
    Score(h,t,s) = s <= t ? Dot(h,t,s) * rsqrt(D) : -1e30
    Top(h,t) max=! Score(h,t,s)
    Weight(h,t,s) = exp(Score(h,t,s) - Top(h,t))
    Total(h,t) +=! Weight(h,t,s)
    Y(h,t,d) +=! Weight(h,t,s) * V(h,s,d)
    Y(h,t,d) = Y(h,t,d) / Total(h,t)
}"""
SHAPES = ((8, 2048, 64), (8, 2048, 128), (12, 1000, 80))
TOKENS, LEAST_GAIN = 2048, 1.5


def fused(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    attend = torch.nn.functional.scaled_dot_product_attention
    return attend(q[None], k[None], v[None], is_causal=True)[0]


def compare(shape: tuple[int, int, int], options: argparse.Namespace) -> float:
    heads, tokens, features = shape
    sizes = dict(zip("HTD", shape, strict=True))
    workload = Workload(f"causal {shape}", SOURCE, "causal", sizes, {}, fused)
    inputs = workload.make_inputs()
    calls: dict[str, Call] = {
        "eager": functools.partial(fused, *inputs),
        "default": generated(workload, inputs, 0, 0),
        "tuned": generated(workload, inputs, options.time, 0),
    }
    expected = fused(*inputs)
    for call in calls.values():
        largest_error(call(), expected)
    unmasked_flops = 2 * heads * tokens * (tokens + 1) * features
    times = Race(calls, unmasked_flops, bytes_touched(inputs, expected), options.rounds, 0.2)
    gain = times.gain("tuned", "eager")
    medians = (f"{times.seconds(name) * 1e3:.1f}" for name in ("eager", "tuned"))
    gains = f"{gain:.2f}", f"{times.gain('default', 'eager'):.2f}"
    print_row(*shape, *medians, *gains, times.share_of_peak("tuned"))
    return gain


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", type=float, default=60, help="seconds for each search")
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    os.environ.update(TUNEYARD_COORDINATOR="", TUNEYARD_REDIS="")
    keep_freed_memory()
    torch.set_grad_enabled(False)
    sizes, times = ("Heads", "Tokens", "Features"), ("PyTorch, ms", "Tuned, ms")
    print_heading(*sizes, *times, "Gain", "Default's gain", "Share of peak")
    gains = {shape: compare(shape, options) for shape in SHAPES}
    return all(gain >= LEAST_GAIN for shape, gain in gains.items() if shape[1] == TOKENS)


if __name__ == "__main__":
    sys.exit(not main())
