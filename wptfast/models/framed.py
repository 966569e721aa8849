"""Two networks that read a window as a row of frames. They stand for the families of Ma et al.'s references 15, 19."""

from collections.abc import Callable
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wptfast.models.network import Network

_PRETRAINING_BATCH = 64
_PRETRAINING_PASSES = 2


class _FramedNetwork(Network):
    """`body` maps each frame to `features` values, whose mean over the window is classified."""

    def __init__(self, frame: int, body: list[nn.Module], features: int, classes: int, in_channels: int) -> None:
        layers = nn.Sequential(*body, _MeanOverFrames(), nn.Linear(features, classes))
        super().__init__(None, layers, in_channels=in_channels, min_window=frame)

    def bands(self, windows: Tensor) -> Tensor:
        """(batch, frames, channels × frame). Samples that do not fill a frame are left out."""
        return super().bands(windows).unfold(-1, self.min_window, self.min_window).transpose(1, 2).flatten(2)


class LSTMNetwork(_FramedNetwork):
    """One LSTM layer of 64 units that takes 32 samples a step."""

    def __init__(self, *, num_classes: int, in_channels: int = 1) -> None:
        super().__init__(32, [_LSTMStates(in_channels * 32, 64)], 64, num_classes, in_channels)


class StackedAutoEncoder(_FramedNetwork):
    """Layers of 600, 200 and 100 units over 1024 samples, each first trained to reconstruct its own input."""

    def __init__(self, *, num_classes: int, in_channels: int = 1) -> None:
        sizes = pairwise((in_channels * 1024, 600, 200, 100))
        body: list[nn.Module] = [nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU()) for inputs, outputs in sizes]
        super().__init__(1024, body, 100, num_classes, in_channels)

    @torch.enable_grad()
    def pretrain(self, windows: Callable[[], Tensor]) -> None:
        """Greedily, from the first layer up. Each decoder is its encoder's transpose."""
        codes = self.bands(windows())
        for encoder in list(self.layers)[:-2]:
            weight = encoder.get_parameter("0.weight")
            optimizer = torch.optim.Adam(encoder.parameters(), fused=True)
            for batch in codes.split(_PRETRAINING_BATCH) * _PRETRAINING_PASSES:
                F.mse_loss(encoder(batch) @ weight, batch).backward()
                optimizer.step()
                optimizer.zero_grad()
            codes = encoder(codes).detach()


class _LSTMStates(nn.Module):
    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, units, batch_first=True)

    def forward(self, frames: Tensor) -> Tensor:
        return self.lstm(frames)[0]


class _MeanOverFrames(nn.Module):
    def forward(self, frames: Tensor) -> Tensor:
        return frames.mean(1)
