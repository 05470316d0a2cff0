"""The stages of a program, printed as Python."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from tuneyard.models._operators import Json, device_name, type_name
from tuneyard.models._plan import Plan

INDENT = "    "


@dataclass(frozen=True)
class Trace:
    stage: str
    text: str

    def __repr__(self) -> str:
        return f"# {self.stage}\n{self.text}"


def traces_of(plan: Plan) -> list[Trace]:
    """A loaded model has only the last two."""
    name = re.sub(r"\W|^(?=\d)", "_", plan.graph["name"])
    stages = {stage: _exported(name, program) for stage, program in plan.programs.items()}
    stages["fused"] = _Printer(plan.graph, is_final=False).program(name, plan.report())
    stages["final"] = _Printer(plan.graph, is_final=True).program(name, plan.report())
    return [Trace(stage, "\n".join(lines) + "\n") for stage, lines in stages.items()]


def _form(device: str, dtype: str, shape: list[int]) -> str:
    return f'"{device} {dtype}{_numbers(shape)}"'


def _numbers(numbers: list[int]) -> str:
    """Some may be formulas of the sizes."""
    return f"[{', '.join(map(str, numbers))}]"


def _form_of_example(like: object) -> str:
    if isinstance(like, torch.Tensor):
        return _form(device_name(like.device), type_name(like.dtype), list(like.shape))
    if isinstance(like, list | tuple):
        return f"[{', '.join(map(_form_of_example, like))}]"
    return type(like).__name__


def _exported(name: str, program: torch.fx.Graph) -> Iterator[str]:
    yield f"def {name}("
    for node in program.find_nodes(op="placeholder"):
        yield f"{INDENT}{node}: {_form_of_example(node.meta.get('val'))},"
    yield "):"
    for node in program.nodes:
        if node.op == "output":
            yield f"{INDENT}return {node.args[0]}"
        elif node.op == "call_function":
            is_operator = isinstance(node.target, torch._ops.OpOverload)
            target = str(node.target) if is_operator else node.target.__name__
            words = [*node.args, *node.kwargs.values()]
            labels = [""] * len(node.args) + [f"{key}=" for key in node.kwargs]
            arguments = ", ".join(f"{a}{b!r}" for a, b in zip(labels, words, strict=True))
            form = _form_of_example(node.meta.get("val"))
            yield f"{INDENT}{node}: {form} = {target.removesuffix('.default')}({arguments})"


class _Printer:
    """The fused stage has the regions. The final one adds devices, transfers and kernels."""

    def __init__(self, graph: Json, is_final: bool) -> None:
        self._graph = graph
        self._values = graph["values"]
        self._nodes = {node["id"]: node for node in graph["nodes"]}
        self._is_final = is_final

    def program(self, name: str, report: Json) -> Iterator[str]:
        yield f"def {name}("
        for value in [*self._graph["inputs"], *self._graph["weights"]]:
            yield f"{INDENT}t{value}: {self._form(value)},  # {self._values[value]['name']}"
        yield "):"
        for line in self._body(report["steps"]):
            yield INDENT + line

    def _body(self, steps: list[Json]) -> Iterator[str]:
        planned = {name for step in steps for name in step.get("operators", ())}
        for name, node in self._nodes.items():
            if name not in planned:
                yield f"{self._statement(node, None)}, folded"
        for step in steps:
            if step["kind"] != "transfer":
                yield from self._region(step)
            elif self._is_final:
                yield f"transfer({step['value']!r}, {step['from']!r}, {step['to']!r})"
        for write in self._graph["writes"]:
            yield f"t{write['to']}.copy_({self._value(write['from'])})"
        yield f"return {', '.join(map(self._value, self._graph['outputs'])) or None}"

    def _region(self, step: Json) -> Iterator[str]:
        device = step["device"] if self._is_final else None
        words = [str(step["region"]), repr(step["kind"])]
        if self._is_final:
            words += [f"device={device!r}", f"options={step.get('options', {})}"]
        yield f"with region({', '.join(words)}):"
        for name in step["operators"]:
            if name in self._nodes:
                yield INDENT + self._statement(self._nodes[name], device)
            else:
                yield f"{INDENT}...  # {name}"
        for line in step.get("source_text", "").splitlines() if self._is_final else ():
            yield f"{INDENT}# {line}"

    def _statement(self, node: Json, device: str | None) -> str:
        kept = [value for value in node["outputs"] if value >= 0]
        targets = ", ".join(f"t{value}" if value >= 0 else "_" for value in node["outputs"])
        forms = ", ".join(self._form(value, device) for value in kept)
        words = [f"{key}={self._argument(given)}" for key, given in node["arguments"].items()]
        call = f"{node['op'].replace('::', '.')}({', '.join(words)})"
        call = re.sub(r"\bfrom=", "from_=", call)
        if not node["outputs"]:
            return f"{call}  # {node['id']}"
        if len(node["outputs"]) == len(kept) == 1:
            return f"{targets}: {forms} = {call}  # {node['id']}"
        return f"{targets} = {call}  # {forms}; {node['id']}"

    def _argument(self, given: Any) -> str:
        match given:
            case {"value": value}:
                return self._value(value)
            case {"integer": formula} | {"float": formula}:
                return str(formula)
            case {"real": real}:
                return f"float({real!r})"
            case {"type": dtype}:
                return f"torch.{dtype}"
            case {"device": _}:
                return "device"
            case list():
                return f"[{', '.join(map(self._argument, given))}]"
        return repr(given)

    def _value(self, value: int) -> str:
        it = self._values[value]
        if it["kind"] != "view":
            return f"t{value}"
        shape, strides = _numbers(it["shape"]), _numbers(it["strides"])
        return f"t{it['base']}.as_strided({shape}, {strides}, {it.get('offset', 0)})"

    def _form(self, value: int, device: str | None = None) -> str:
        it = self._values[value]
        return _form(device or it.get("device", "cpu"), it["type"], it["shape"])
