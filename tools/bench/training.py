"""Training steps against eager and Inductor. docs/performance.md has the method."""

import copy
import functools
import time
from collections.abc import Callable
from typing import Any

import torch
import torch._inductor.config
from published import DISTILBERT, RESNET, TOKENS, from_timm, pretrained
from racing import TOLERANCE, Race, flops_of, print_heading, print_row
from torch import nn

import tuneyard as tt

BATCH = 8
LEAST_OVER_EAGER = 1.3
MOST_OF_EAGERS_ERROR = 2

Loss = Callable[[Any], torch.Tensor]


def _bert() -> tuple[nn.Module, Loss]:
    model = pretrained("AutoModelForSequenceClassification", DISTILBERT)
    ids, labels = torch.randint(model.config.vocab_size, (BATCH, TOKENS)), torch.arange(BATCH) % 2
    mask = torch.ones_like(ids)
    return model, lambda f: f(input_ids=ids, attention_mask=mask, labels=labels).loss


def _resnet() -> tuple[nn.Module, Loss]:
    images, labels = torch.randn(BATCH, 3, 224, 224), torch.randint(1000, (BATCH,))

    def loss(f: Any) -> torch.Tensor:
        return nn.functional.cross_entropy(f(images.to(next(f.parameters()).dtype)), labels)

    return from_timm(RESNET)[0], loss


def _step(model: Any, loss: Loss) -> None:
    model.zero_grad()
    loss(model).backward()


def _gradient(model: Any, loss: Loss) -> torch.Tensor:
    """Of all parameters, with the same dropout masks each time."""
    torch.manual_seed(1)
    _step(model, loss)
    return torch.cat([each.grad.flatten() for each in model.parameters()])


def _race(name: str, model: nn.Module, loss: Loss, config: tt.CompileConfig, rounds: int) -> bool:
    compiled = tt.jit(copy.deepcopy(model), config=config)
    start = time.perf_counter()
    ours = _gradient(compiled, loss)
    compile_seconds = time.perf_counter() - start
    assert [each["runs"] > 0 for each in compiled.reports()] == [True, True], "a pass is eager"
    # A ReLU whose input rounds to the other side of 0 changes eager's gradients too.
    exact = _gradient(copy.deepcopy(model).double(), loss)
    error, eagers = (
        float((x - exact).norm() / exact.norm()) for x in (ours, _gradient(model, loss))
    )
    torch.compiler.reset()
    torch._inductor.config.freezing = False
    contenders = {"eager": model, "inductor": torch.compile(copy.deepcopy(model), dynamic=False)}
    calls = {
        key: functools.partial(_step, each, loss)
        for key, each in (contenders | {"compiled": compiled}).items()
    }
    for call in calls.values():
        call()
    size = sum(each.nbytes for each in model.parameters())
    times = Race(calls, flops_of(calls["eager"]), size, rounds, seconds=0.15)
    gains = [times.gain("compiled", peer) for peer in contenders]
    print_row(
        name,
        *(f"{times.seconds(each) * 1e3:,.0f}" for each in calls),
        *(f"{each:.2f}" for each in gains),
        f"{error:.1e}",
        f"{eagers:.1e}",
        f"{compile_seconds:.0f} s",
    )
    is_right = error <= max(TOLERANCE, MOST_OF_EAGERS_ERROR * eagers)
    return is_right and gains[0] >= LEAST_OVER_EAGER and gains[1] >= 1


def race_training(config: tt.CompileConfig, rounds: int) -> bool:
    times = "Eager, ms", "Inductor, ms", "Compiled, ms"
    print_heading("Model", *times, "Gain over eager", "Inductor", "Error", "Eager's", "First step")
    passes = []
    for name, make in ((RESNET, _resnet), (DISTILBERT, _bert)):
        torch.manual_seed(0)
        model, loss = make()
        with torch.enable_grad():
            passes.append(_race(name, model.train(), loss, config, rounds))
    return all(passes)
