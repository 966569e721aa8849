"""The light networks of Ma et al., "A Lighted Deep Convolutional Neural Network Based Fault Diagnosis of Rotating
Machinery", Sensors 19(10):2381, 2019."""

from torch import nn

from wptfast.errors import InputError
from wptfast.models.network import Network, require_integer
from wptfast.nn import WPT
from wptfast.nn.chain import ConvChain, conv_unit

# Table 2: the channels of conv_1 to conv_5 in each model.
CHANNELS = {
    1: (4, 8, 16, 16, 16),
    2: (4, 8, 16, 16, 16),
    3: (4, 8, 16, 32, 32),
    4: (4, 8, 16, 32, 64),
    5: (8, 16, 32, 64, 128),
    6: (16, 32, 64, 128, 256),
    7: (32, 64, 128, 256, 512),
}
# Table 2: the wide convolutions in each block. Except in model 1, a 1 × 1 convolution to half the channels stands
# between every two of them.
CONVOLUTIONS = (1, 1, 2, 2, 3)


class LightNetwork(Network):
    """Model `variant` of the paper's Table 2.

    Args:
        depth: The number of blocks (Table 9). A sixth block repeats the fifth.
        first_kernel: The length of the first convolution (Table 7).
        level: The depth of the transform; 0 feeds the time signal to the convolutions.
    """

    def __init__(
        self,
        variant: int,
        *,
        num_classes: int,
        in_channels: int = 1,
        depth: int = 5,
        first_kernel: int = 11,
        wavelet: str = "db1",
        level: int = 4,
        learnable: bool = False,
    ) -> None:
        require_integer("depth", depth, 3, 6)
        require_integer("first_kernel", first_kernel, 1, 1024)
        require_integer("level", level, 0, 10)
        if learnable and level == 0:
            raise InputError("learnable needs a level of at least 1: level 0 has no filter")

        layers: list[nn.Module] = []
        inputs = in_channels * 2**level
        blocks = list(zip(CHANNELS[variant], CONVOLUTIONS, strict=True))
        for block, (channels, convolutions) in enumerate([*blocks, blocks[-1]][:depth]):
            layers += (
                [nn.MaxPool1d(2), *conv_unit(inputs, channels, 3)]
                if block
                else conv_unit(inputs, channels, first_kernel)
            )
            for _ in range(convolutions - 1):
                if variant == 1:
                    layers += conv_unit(channels, channels, 3)
                else:
                    layers += conv_unit(channels, channels // 2, 1) + conv_unit(channels // 2, channels, 3)
            inputs = channels
        layers += [nn.Conv1d(inputs, num_classes, 1), nn.AdaptiveAvgPool1d(1), nn.Flatten()]

        for layer in layers:
            if isinstance(layer, nn.Conv1d) and layer.bias is not None:
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

        wpt = WPT(wavelet, level, learnable=learnable) if level else None
        super().__init__(wpt, ConvChain(*layers), in_channels=in_channels, min_window=2 ** (level + depth - 1))
