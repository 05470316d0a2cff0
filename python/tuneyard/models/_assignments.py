"""A forward that assigns to a module's tensors. torch.export would drop the assignment, and with it
the module's state."""

import torch

from tuneyard.errors import InputError


class Assignments:
    """Made before the traced call, when the module already has its fakes."""

    def __init__(self, owner: torch.nn.Module) -> None:
        self._before = [
            (f"{path}.{key}".removeprefix("."), table, key, tensor, table is module._buffers)
            for path, module in owner.named_modules()
            for table in (module._buffers, vars(module))
            for key, tensor in table.items()
            if isinstance(tensor, torch.Tensor)
        ]
        self.lost: set[str] = set()
        """The paths of plain attributes, to which a graph cannot write."""

    def turn_into_writes(self, results: list[torch.Tensor]) -> list[torch.Tensor]:
        """Results that were a buffer's old value become copies."""
        writes = []
        for path, table, key, old, is_buffer in self._before:
            if (new := table.get(key)) is old:
                continue
            if not is_buffer:
                self.lost.add(path)
                continue
            if new is None or _form(new) != _form(old):
                raise InputError(f"it gives the buffer {path} another type, shape or device")
            table[key] = old
            writes.append((old, new.clone()))
        for old, _ in writes:
            memory = old.untyped_storage()
            results = [
                each.clone() if each.untyped_storage() is memory else each for each in results
            ]
        for old, new in writes:
            old.copy_(new)
        return results


def _form(tensor: torch.Tensor) -> object:
    return tensor.dtype, tensor.shape, tensor.device
