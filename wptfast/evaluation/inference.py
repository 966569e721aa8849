"""Running a trained network over many windows, in bounded memory."""

from collections.abc import Iterator
from typing import Protocol

import torch
from torch import Tensor

from wptfast.evaluation.scaling import Scaling
from wptfast.models import Network

# Samples per batch, few enough to stay in cache.
_BATCH_VALUES = 2**17


class Windows(Protocol):
    """Anything whose slices are raw windows, (batch, channels, samples). A tensor is one."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: slice, /) -> Tensor: ...


class LabelledWindows(Windows, Protocol):
    @property
    def labels(self) -> Tensor: ...


def batches(windows: Windows) -> Iterator[Tensor]:
    size = max(1, _BATCH_VALUES // windows[:1].numel())
    return (windows[start : start + size] for start in range(0, len(windows), size))


class Scorer:
    """Maps raw windows to logits and features, in float32, with the weights that `network` has now.

    Normalisation statistics are frozen, so no window's result depends on the others in its batch.
    """

    def __init__(self, network: Network, scaling: Scaling) -> None:
        self._network = network.frozen()
        self._scaling = scaling

    @torch.no_grad()
    def __call__(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        return self._network(self._scaling(windows))

    def over(self, windows: Windows) -> tuple[Tensor, Tensor]:
        """The same for any number of windows."""
        logits, features = zip(*map(self, batches(windows)), strict=True)
        return torch.cat(logits), torch.cat(features)

    def labels(self, windows: Windows) -> Tensor:
        """The index of each window's most probable class."""
        return self.over(windows)[0].argmax(1)
