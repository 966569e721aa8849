"""What every architecture has in common."""

from collections.abc import Callable
from numbers import Integral

import torch.nn.functional as F
from torch import Tensor, nn

from wptfast.errors import InputError
from wptfast.nn import WPT

# The C allocator hands larger feature maps back to the system, and faulting them in again adds a third to a prediction.
_MAP_VALUES = 2**20


class Network(nn.Module):
    """A wavelet packet transform, then `layers`, which map its bands to logits.

    The last layer with weights is the classifier. It is linear in the pooled features, so in evaluation mode
    `classify(features(x))` equals `forward(x)`.

    Attributes:
        in_channels: The number of sensor channels in a window.
        min_window: The fewest samples that a window may have.
        ignores_gain: Whether the model standardises each window itself, whatever the recipe's scaling.
        widening: How many values its largest feature map holds for each sample of a window, where torch stores it.
    """

    ignores_gain = False
    widening = 1

    def __init__(self, wpt: WPT | None, layers: nn.Sequential, *, in_channels: int, min_window: int) -> None:
        super().__init__()
        self.wpt = wpt
        self.layers = layers
        self.in_channels = in_channels
        self.min_window = min_window

    def forward(self, windows: Tensor) -> Tensor:
        """Maps (batch, N) or (batch, channels, N) to logits, (batch, classes)."""
        return self.layers(self.bands(windows))

    def bands(self, windows: Tensor) -> Tensor:
        """The input of `layers`: (batch, channels × bands, time), unless an architecture arranges it otherwise."""
        self.check_shape(windows.shape)
        bands = windows if self.wpt is None else self.wpt(windows)
        if bands.dim() == 4:
            return bands.flatten(1, 2)
        return bands if bands.dim() == 3 else bands.unsqueeze(1)

    def features(self, windows: Tensor) -> Tensor:
        """What the classifier sees, averaged over time: (batch, features)."""
        return self.feature_layers()(self.bands(windows))

    def feature_layers(self) -> nn.Sequential:
        """The layers before the classifier and, if that is a 1 × 1 convolution, the average that follows it."""
        layers = list(self.layers)
        del layers[self._classifier_index()]
        return type(self.layers)(*layers)

    def frozen(self) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
        """The fastest way to predict with the present weights: a function from windows to logits and features."""
        from wptfast.models.frozen import FrozenNetwork  # which imports this module

        return FrozenNetwork(self)

    def parts(self, windows: Tensor) -> tuple[Tensor, ...]:
        """A batch, cut into the pieces that are quickest to predict."""
        self.check_shape(windows.shape)
        size = max(1, _MAP_VALUES // (self.widening * windows.shape[-1]))
        return windows.split(size) if windows.is_cpu else (windows,)

    def classify(self, features: Tensor) -> Tensor:
        """Maps the result of `features` to logits."""
        return F.linear(features, self.classifier.weight.flatten(1), self.classifier.bias)

    @property
    def classifier(self) -> nn.Linear | nn.Conv1d:
        classifier = self.layers[self._classifier_index()]
        assert isinstance(classifier, nn.Linear | nn.Conv1d)
        return classifier

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        """Every parameter once, under "filter" (the wavelet's), "convolution" (the body's) or "linear"."""
        return {
            "filter": [] if self.wpt is None else list(self.wpt.parameters()),
            "convolution": list(self.feature_layers().parameters()),
            "linear": list(self.classifier.parameters()),
        }

    def pretrain(self, windows: Callable[[], Tensor]) -> None:
        """Is called once before training, with a function that gives scaled training windows. Most models need none."""

    def disturb(self, bands: Tensor, strength: Tensor) -> Tensor:
        """Changes `bands` at random for training, by each window's `strength` from 0 to 1. Most models do not."""
        return bands

    def check_shape(self, shape: tuple[int, ...]) -> None:
        """Raises InputError unless a batch of this shape suits the model."""
        if len(shape) not in (2, 3):
            raise InputError(f"windows must be (batch, samples) or (batch, channels, samples), not {tuple(shape)}")
        channels = shape[1] if len(shape) == 3 else 1
        if channels != self.in_channels:
            raise InputError(f"the model takes {self.in_channels} channel(s), but the windows have {channels}")
        if shape[-1] < self.min_window:
            raise InputError(f"a window of {shape[-1]} samples is too short: this model needs {self.min_window}")

    def _classifier_index(self) -> int:
        return max(index for index, layer in enumerate(self.layers) if isinstance(layer, nn.Linear | nn.Conv1d))


def channels_last(image: Tensor) -> Tensor:
    """The same (batch, channels, height, width) values, with the channels next to each other in memory."""
    pixels = image.movedim(1, -1)
    # Unlike `contiguous`, flattening also restrides a single channel; unlike `to`, it works under vmap.
    return pixels.flatten(1).unflatten(1, pixels.shape[1:]).movedim(-1, 1)


def require_integer(option: str, value: int, low: int, high: int) -> None:
    """Raises InputError unless the value of a model's option is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= value <= high:
        raise InputError(f"{option} must be a whole number from {low} to {high}, not {value!r}")
