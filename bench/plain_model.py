"""The baseline: a model as a competent user writes it in eager PyTorch, with a conv1d wavelet packet transform."""

import copy

import torch
import torch.nn.functional as F
from torch import nn

from wptfast.ops.reference import filter_pair


class ConvWPT(nn.Module):
    """One strided convolution per level, for lengths that 2**level divides."""

    def __init__(self, wpt):
        super().__init__()
        self.level = wpt.level
        self.filters = nn.Parameter(wpt.filters.detach().clone(), requires_grad=wpt.learnable)
        band = torch.arange(2**wpt.level)
        self.register_buffer("frequency_order", band ^ (band >> 1))

    def forward(self, x):
        weight = filter_pair(self.filters).flip(1).unsqueeze(1)
        margin = weight.shape[-1] // 2 - 1
        nodes = x
        for _ in range(self.level):
            nodes = nodes.reshape(-1, 1, nodes.shape[-1])
            nodes = F.conv1d(F.pad(nodes, (margin, margin), "circular") if margin else nodes, weight, stride=2)
        return nodes.reshape(-1, 2**self.level, nodes.shape[-1])[:, self.frequency_order]


def plain_model(model):
    """A copy of a one-channel model from `create_model`, with the same weights and no wptfast op or memory layout."""
    image = [nn.Unflatten(1, (1, -1))] if isinstance(model.layers[0], nn.Conv2d) else []
    return nn.Sequential(ConvWPT(model.wpt), *image, *copy.deepcopy(list(model.layers)))
