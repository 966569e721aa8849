"""The baseline: a model as a competent user writes it in eager PyTorch, with a conv1d wavelet packet transform."""

import copy

from conv_wpt import ConvWPT
from torch import nn


def plain_model(model):
    """A copy of a one-channel model from `create_model`, with the same weights and no wptfast op or memory layout."""
    image = [nn.Unflatten(1, (1, -1))] if isinstance(model.layers[0], nn.Conv2d) else []
    return nn.Sequential(ConvWPT(model.wpt), *image, *copy.deepcopy(list(model.layers)))
