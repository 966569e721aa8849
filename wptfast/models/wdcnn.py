"""A CNN with a wide first kernel, after the WDCNN of Zhang et al. (2017)."""

from itertools import pairwise

from torch import nn

from wptfast.models.network import Network
from wptfast.nn.chain import ConvChain, conv_unit


class WDCNN(Network):
    """The last maps are averaged instead of flattened, so that any window length fits."""

    def __init__(self, *, num_classes: int, in_channels: int = 1) -> None:
        layers: list[nn.Module] = [nn.Conv1d(in_channels, 16, 64, stride=16, padding=24)]
        layers += [nn.BatchNorm1d(16), nn.ReLU(), nn.MaxPool1d(2)]
        for inputs, outputs in pairwise((16, 32, 64, 64, 64)):
            layers += [*conv_unit(inputs, outputs, 3), nn.MaxPool1d(2)]
        layers += [nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(64, 100), nn.BatchNorm1d(100), nn.ReLU()]
        layers += [nn.Linear(100, num_classes)]
        super().__init__(None, ConvChain(*layers), in_channels=in_channels, min_window=16 * 2**5)
