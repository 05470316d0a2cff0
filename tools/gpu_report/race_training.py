"""Races a training step under autocast: both passes, without the optimiser."""

from __future__ import annotations

import copy
import functools
import time
from collections.abc import Iterator
from typing import Any

import torch
from rivalry import Row, errors_of, race, turn_by_the_clock

import tuneyard as tt


def step(model: Any, x: torch.Tensor, is_mixed: bool = True) -> None:
    model.zero_grad()
    with torch.enable_grad():
        with torch.autocast(x.device.type, torch.bfloat16, enabled=is_mixed):
            scores = model(x).flatten(0, -2)
            labels = torch.arange(len(scores), device=x.device) % scores.shape[1]
            loss = torch.nn.functional.cross_entropy(scores, labels)
        torch.autograd.backward(loss)


def gradients(model: Any, x: torch.Tensor, is_mixed: bool = True) -> torch.Tensor:
    step(model, x, is_mixed)
    return torch.cat([each.grad.flatten() for each in model.parameters()])


def race_training(
    model: torch.nn.Module, x: torch.Tensor, seconds: float, is_emulated: bool
) -> Iterator[Row]:
    """Each pass is tuned for half of the `seconds`."""
    tuned = tt.jit(copy.deepcopy(model), config=tt.CompileConfig(time_budget=seconds / 2))
    start = time.perf_counter()
    ours = gradients(tuned, x)
    reports = tuned.reports()
    if [each["runs"] > 0 for each in reports] != [True, True]:
        raise RuntimeError("a pass has run eagerly")
    plans = [
        f"{e['plan']}, {e['lowered']} of {e['operators']} operators generated" for e in reports
    ]
    yield {
        "trials": sum(each["trials"] for each in reports),
        "plan": f"{'; '.join(plans)}; compiled in {time.perf_counter() - start:.0f} s",
        "reports": reports,
    }
    yield errors_of(ours, gradients(model, x), gradients(model, x, is_mixed=False))
    if is_emulated:
        return

    def race_with(**others: Any) -> Row:
        rivals = {"tuned": tuned, "eager": model, **others}
        return race(
            {key: turn_by_the_clock(functools.partial(step, f, x)) for key, f in rivals.items()}
        )

    yield race_with()
    compiled = torch.compile(copy.deepcopy(model), dynamic=False)
    step(compiled, x)
    yield race_with(compiled=compiled)
