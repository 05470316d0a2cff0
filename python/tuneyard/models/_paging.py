"""Keeping the eager calls that compiling makes within `ram_budget_bytes`."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from tuneyard import _core

_has_budget = ContextVar("has_ram_budget", default=False)


@contextlib.contextmanager
def under_ram_budget(budget: int | None) -> Iterator[None]:
    """Switches `paging_out` on, if there is a budget."""
    token = _has_budget.set(budget is not None)
    try:
        yield
    finally:
        _has_budget.reset(token)


def paging_out() -> contextlib.AbstractContextManager[object]:
    """Within it, a tensor in a mapped file is resident only while an operator reads it."""
    if _has_budget.get():
        return _PagingOut()  # type: ignore[no-untyped-call]
    return contextlib.nullcontext()


class _PagingOut(TorchDispatchMode):
    supports_higher_order_operators = True

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        with torch._C.DisableTorchFunction():
            read = list(filter(_may_be_mapped, pytree.tree_leaves((args, kwargs))))
            if read and not getattr(func, "is_view", False):
                _core.page_out([each.detach() for each in read])
        return result


def _may_be_mapped(leaf: object) -> bool:
    """Memory from PyTorch's own allocator can be resized."""
    if not isinstance(leaf, torch.Tensor) or type(leaf) not in (torch.Tensor, torch.nn.Parameter):
        return False
    is_plain = leaf.layout == torch.strided and not (leaf.is_nested or leaf.is_quantized)
    is_lazy = leaf.is_conj() or leaf.is_neg()
    return leaf.is_cpu and is_plain and not is_lazy and not leaf.untyped_storage().resizable()
