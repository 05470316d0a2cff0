"""What autograd has recorded of the outputs of an eager call."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch


class History(NamedTuple):
    """Each is by output."""

    differentiable: Sequence[bool]
    parents: Sequence[set[int]]
    """The outputs that it is computed from with none between, as logits are from features."""
    firsts: Sequence[int]
    """The first output that is the same tensor."""


def history_of(outputs: Sequence[torch.Tensor]) -> History:
    numbers: dict[tuple[Any, int], int] = {}
    for i, each in enumerate(outputs):
        if each.grad_fn is not None:
            numbers.setdefault((each.grad_fn, each.output_nr), i)

    def parents_of(output: torch.Tensor) -> set[int]:
        parents, seen = set(), set()
        waiting = list(output.grad_fn.next_functions) if output.grad_fn and len(numbers) > 1 else []
        while waiting:
            node, _ = edge = waiting.pop()
            if edge in numbers:
                parents.add(numbers[edge])
            elif node is not None and node not in seen:
                seen.add(node)
                waiting += node.next_functions
        return parents

    firsts = [numbers.get((each.grad_fn, each.output_nr), i) for i, each in enumerate(outputs)]
    return History([x.requires_grad for x in outputs], list(map(parents_of, outputs)), firsts)
