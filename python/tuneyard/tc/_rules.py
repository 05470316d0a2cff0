"""PyTorch's rules for a call, in the cases that the extension does not settle by itself."""

import torch

from tuneyard.errors import InputError


def from_rows(rows: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
    """Undoes `tuple(tensor)`. Anything else comes back as it is."""
    if not all(isinstance(row, torch.Tensor) for row in rows):
        return rows
    first = rows[0]
    step = rows[1].storage_offset() - first.storage_offset() if len(rows) > 1 else first.numel()
    storage = first.untyped_storage().data_ptr()
    for i, row in enumerate(rows):
        found = (row.untyped_storage().data_ptr(), row.storage_offset(), row.dtype)
        expected = (storage, first.storage_offset() + i * step, first.dtype)
        if (
            step < 0
            or found != expected
            or (row.shape, row.stride()) != (first.shape, first.stride())
        ):
            return rows
    whole = first.as_strided((len(rows), *first.shape), (step, *first.stride()))
    base = first._base
    return (base if base is not None and base.is_set_to(whole) else whole,)


def check_writable(outputs: tuple[torch.Tensor, ...]) -> None:
    if torch.is_grad_enabled() and any(getattr(each, "requires_grad", False) for each in outputs):
        raise InputError("an output that requires a gradient cannot be written to")


def note_written(outputs: tuple[torch.Tensor, ...]) -> None:
    """So that autograd refuses to use what it has saved of them."""
    torch.autograd.graph.increment_version(x for x in outputs if isinstance(x, torch.Tensor))


def refuse_tracing() -> None:
    from torch.fx.experimental.proxy_tensor import get_proxy_mode

    is_in_torchscript = getattr(torch._C, "_is_tracing", lambda: False)()
    if is_in_torchscript or get_proxy_mode() is not None:
        raise InputError("a trace would keep this call's result as a constant; use tc.custom_op")
