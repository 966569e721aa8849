"""A residual network over wavelet packet coefficients. It stands for the family of Ma et al.'s reference 28."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from wptfast.models.network import Network, channels_last, require_integer
from wptfast.nn import WPT


class WPTResNet(Network):
    """Three residual blocks over the bands × time image: 32 × 32 for a window of 1024."""

    def __init__(
        self, *, num_classes: int, in_channels: int = 1, wavelet: str = "db1", level: int = 5, learnable: bool = False
    ) -> None:
        require_integer("level", level, 1, 10)
        layers = [*_convolution(in_channels, 8, 3, stride=2), nn.ReLU()]
        layers += [_Block(inputs, outputs) for inputs, outputs in pairwise((8, 8, 16, 32))]
        layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, num_classes)]
        wpt = WPT(wavelet, level, learnable=learnable)
        super().__init__(wpt, nn.Sequential(*layers), in_channels=in_channels, min_window=2**level)

    def bands(self, windows: Tensor) -> Tensor:
        """(batch, channels, bands, time), channels-last."""
        return channels_last(super().bands(windows).unflatten(1, (self.in_channels, -1)))


class _Block(nn.Module):
    """Halves both axes."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        first, second = _convolution(inputs, outputs, 3, stride=2), _convolution(outputs, outputs, 3, stride=1)
        self.residual = nn.Sequential(*first, nn.ReLU(), *second)
        self.shortcut = nn.Sequential(*_convolution(inputs, outputs, 1, stride=2))

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.residual(maps) + self.shortcut(maps))


def _convolution(inputs: int, outputs: int, kernel: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)]
