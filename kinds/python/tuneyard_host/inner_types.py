"""The narrow floats that a kernel rounds to, beside those of its tensors. They widen its tolerance,
so one that the kernel may not use at all does not count."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import Any

from tuneyard_host.workload import Workload

_SPELLINGS = {"float16": r"(float|fp)16", "bfloat16": r"bfloat16|bf16|float8\w+|fp8\w+"}


def inner_types(workload: Workload, arguments: Iterable[Any], product: str | None) -> set[str]:
    """`product` is a pattern for a matrix product that may take float32 as TF32."""
    sources = {e["name"]: e["source"] for e in workload.code["definitions"] if "source" in e}
    words = {str(e).removeprefix("torch.") for e in arguments if type(e).__name__ == "dtype"}
    pending = [workload.description["name"]]
    while pending:
        if (name := pending.pop()) not in words:
            words.add(name)
            pending += _unconditional_names(ast.parse(sources.get(name, "")))
    types = {k for k, pattern in _SPELLINGS.items() if any(re.fullmatch(pattern, w) for w in words)}
    # TF32 has as many digits.
    return (
        types | {"float16"} if product and re.search(product, "".join(sources.values())) else types
    )


def _unconditional_names(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name | ast.Attribute):
        yield node.id if isinstance(node, ast.Name) else node.attr
    if not isinstance(node, ast.If | ast.IfExp | ast.Compare):
        for child in ast.iter_child_nodes(node):
            yield from _unconditional_names(child)
