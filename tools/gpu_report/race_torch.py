"""Holds what has been tuned to PyTorch's results, and races it, for gpu-report.

usage: race_torch.py QUESTION.json ANSWER.json

ANSWER.json is rewritten after each finding, so that a failure or running out of time loses
only the rest.
"""

from __future__ import annotations

import copy
import functools
import importlib
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

NO_TORCH_STATUS = 3
SHARE = Path(__file__).resolve().parent
sys.path[:0] = [str(SHARE / "suite"), str(SHARE.parent / "python")]

try:
    import torch
except ImportError as error:
    print(f"{sys.executable} has no PyTorch ({error})")
    sys.exit(NO_TORCH_STATUS)

from rivalry import Row, errors_of, race, turn_by_the_clock, turn_in_a_graph, widened  # noqa: E402


def make_input(spec: dict[str, Any]) -> torch.Tensor:
    dtype = getattr(torch, spec["type"])
    tensor = torch.empty(spec["shape"], dtype=dtype, device="cuda")
    if dtype.is_floating_point:
        return tensor.uniform_(spec["low"], spec["high"])
    return tensor.random_(int(spec["low"]), int(spec["high"]))


def race_kernel(call: dict[str, Any]) -> Iterator[Row]:
    import tuneyard.tc as tc

    function = getattr(importlib.import_module("torch_equivalents"), call["function"])
    inputs = [make_input(spec) for spec in call["inputs"]]
    tuned = tc.compile(call["source"], call["function"], "best", *inputs, on_cache_miss="error")
    yield errors_of(tuned(*inputs), function(*inputs), function(*map(widened, inputs)))

    def race_with(**others: Any) -> Row:
        rivals = {"tuned": tuned, "eager": function, **others}
        calls = {name: functools.partial(each, *inputs) for name, each in rivals.items()}
        return race({name: turn_in_a_graph(each) for name, each in calls.items()})

    yield race_with()
    mode = "max-autotune-no-cudagraphs" if call["max_autotune"] else None
    compiled = torch.compile(function, dynamic=False, mode=mode)
    compiled(*inputs)
    yield race_with(compiled=compiled)


def race_model(name: str, question: dict[str, Any]) -> Iterator[Row]:
    import tuneyard as tt

    # PyTorch cannot use an emulated GPU, but a plan can take the host's tensors there.
    is_emulated = question["emulated"]
    make = getattr(importlib.import_module("large_models"), name)
    model, x = make(torch.device("cpu" if is_emulated else "cuda"), small=is_emulated)
    if model.training:
        from race_training import race_training

        yield from race_training(model, x, question["model_seconds"], is_emulated)
        return
    config = tt.CompileConfig(time_budget=question["model_seconds"], allow_cpu=not is_emulated)
    start = time.perf_counter()
    tuned = tt.compile(model, (x,), config)
    report = tuned.report()
    plan = (
        f"{report['plan']}; {report['source']}; {report['lowered']} of {report['operators']} "
        f"operators in generated kernels; compiled in {time.perf_counter() - start:.0f} s"
    )
    yield {"trials": report["trials"], "plan": plan}
    yield errors_of(tuned(x), model(x), copy.deepcopy(model).float()(widened(x)))
    if is_emulated:
        return

    def race_with(**others: Any) -> Row:
        rivals = {"tuned": tuned, "eager": model, **others}
        return race({key: turn_by_the_clock(functools.partial(f, x)) for key, f in rivals.items()})

    yield {"explanation": tuned.explain(), **race_with()}
    compiled = torch.compile(model, dynamic=False, mode="max-autotune")
    for _ in range(3):
        compiled(x)
    yield race_with(compiled=compiled)


def findings_of(call: dict[str, Any], question: dict[str, Any]) -> Iterator[Row]:
    if "triton" in call:
        from race_triton import race_tuners

        return race_tuners(call["triton"], question["emulated"])
    return race_model(call["model"], question) if "model" in call else race_kernel(call)


def main(question_file: Path, answer_file: Path) -> None:
    question = json.loads(question_file.read_text())
    backend, calls = question["backend"], question["calls"]
    if torch.cuda.is_available() and (torch.version.hip is not None) == (backend == "hip"):
        torch.cuda.set_device(question["ordinal"])
    elif not (question["emulated"] and all("model" in call for call in calls)):
        print(f"PyTorch {torch.__version__} sees no {backend} device")
        sys.exit(NO_TORCH_STATUS)
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False

    rows: list[Row] = []

    def save() -> None:
        draft = answer_file.with_suffix(".draft")
        draft.write_text(json.dumps({"torch": str(torch.__version__), "rows": rows}))
        draft.replace(answer_file)

    for call in calls:
        rows.append({"torch_error": "the race ended early"})
        torch.compiler.reset()
        try:
            for found in findings_of(call, question):
                rows[-1] |= found
                save()
            del rows[-1]["torch_error"]
        except Exception as error:
            rows[-1]["torch_error"] = f"{type(error).__name__} in the race: {error}"[:2000]
        save()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
