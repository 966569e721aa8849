"""The three networks that Xiong et al. set against WPT-CNN: its four stages, without the transform.

The paper gives no layers for them, only that they have about as many weights as WPT-CNN, so each stands for its family.
"""

from collections.abc import Callable

from torch import Tensor, nn

from wptfast.models.network import Network, channels_last, require_integer
from wptfast.nn.chain import ConvChain

_STAGES = 4


class FoldedCNN(Network):
    """3 × 3 convolutions over a window that is cut into `rows` equal pieces, laid one below the other.

    Args:
        pool: The pooling after each stage, in rows and columns.
        width: The channels of the first stage; each later one doubles them.
    """

    def __init__(
        self,
        rows: int,
        pool: tuple[int, int],
        *,
        num_classes: int,
        in_channels: int = 1,
        width: int = 32,
        batch_norm: bool = False,
    ) -> None:
        def convolution(inputs: int, outputs: int) -> list[nn.Module]:
            return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs)][: 1 + batch_norm]

        layers = _layers(
            convolution, lambda: nn.MaxPool2d(pool), nn.AdaptiveAvgPool2d(1), in_channels, width, num_classes
        )
        super().__init__(None, nn.Sequential(*layers), in_channels=in_channels, min_window=rows * pool[1] ** _STAGES)
        self._rows, self.widening = rows, width

    def bands(self, windows: Tensor) -> Tensor:
        """(batch, channels, rows, columns), channels-last. Samples that do not fill a column are left out."""
        signal = super().bands(windows)
        columns = signal.shape[-1] // self._rows
        return channels_last(signal[..., : self._rows * columns].unflatten(-1, (self._rows, columns)))


class PlainCNN(Network):
    """Convolutions of length 9 over the window itself, pooled by 4."""

    def __init__(self, *, num_classes: int, in_channels: int = 1, width: int = 32, batch_norm: bool = False) -> None:
        def convolution(inputs: int, outputs: int) -> list[nn.Module]:
            return [nn.Conv1d(inputs, outputs, 9, padding=4), nn.BatchNorm1d(outputs)][: 1 + batch_norm]

        layers = _layers(convolution, lambda: nn.MaxPool1d(4), nn.AdaptiveAvgPool1d(1), in_channels, width, num_classes)
        super().__init__(None, ConvChain(*layers), in_channels=in_channels, min_window=4**_STAGES)


def _layers(
    convolution: Callable[[int, int], list[nn.Module]],
    pool: Callable[[], nn.Module],
    average: nn.Module,
    inputs: int,
    width: int,
    classes: int,
) -> list[nn.Module]:
    require_integer("width", width, 1, 128)
    layers: list[nn.Module] = []
    for channels in (width * 2**stage for stage in range(_STAGES)):
        layers += [*convolution(inputs, channels), nn.ReLU(), *convolution(channels, channels), nn.ReLU(), pool()]
        inputs = channels
    return [*layers, average, nn.Flatten(), nn.Dropout(0.3), nn.Linear(inputs, classes)]
