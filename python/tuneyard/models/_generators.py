"""Drawing the random numbers of a call again."""

import contextlib
from collections.abc import Iterator, Sequence

import torch


class Generators:
    """The present states of the default ones, for the host and the devices of some tensors."""

    def __init__(self, tensors: Sequence[torch.Tensor]) -> None:
        gpus = sorted({each.device.index for each in tensors if each.is_cuda})
        self._generators = [
            torch.default_generator,
            *(torch.cuda.default_generators[i] for i in gpus),
        ]
        self._states = [each.get_state() for each in self._generators]

    @contextlib.contextmanager
    def rewound(self) -> Iterator[None]:
        later = [each.get_state() for each in self._generators]
        self._set(self._states)
        try:
            yield
        finally:
            self._set(later)

    def _set(self, states: Sequence[torch.Tensor]) -> None:
        for generator, state in zip(self._generators, states, strict=True):
            generator.set_state(state)
