"""A model prepared once for many predictions."""

import copy
from typing import TYPE_CHECKING

import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from wptfast.nn.chain import PackedChain

if TYPE_CHECKING:
    from wptfast.models.network import Network

# The normalisation that folds into each kind of convolution.
_NORMS = {nn.Conv1d: nn.BatchNorm1d, nn.Conv2d: nn.BatchNorm2d}


class FrozenNetwork:
    """A copy of a model in evaluation mode with its normalisation folded away. Later training does not change it."""

    def __init__(self, model: "Network") -> None:
        model = copy.deepcopy(model).eval().requires_grad_(False)
        self._bands = model.bands
        self._body = PackedChain(_fold(model.feature_layers()))
        self._weight, self._bias = model.classifier.weight.flatten(1), model.classifier.bias

    def __call__(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, (batch, classes), and the pooled features, (batch, features)."""
        features = self._body(self._bands(windows))
        return F.linear(features, self._weight, self._bias), features


def _fold(layers: nn.Sequential) -> list[nn.Module]:
    folded: list[nn.Module] = []
    for layer in layers:
        if folded and type(layer) is _NORMS.get(type(folded[-1])) and layer.track_running_stats:
            folded[-1] = fuse_conv_bn_eval(folded[-1], layer)
        else:
            folded.append(layer)
    return folded
