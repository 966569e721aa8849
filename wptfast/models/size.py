"""The size of a model, counted as Ma et al. count it: convolutions and linear layers only."""

import copy

import torch
from torch import nn

from wptfast.models.network import Network


def count_parameters(model: Network) -> int:
    """Weights and biases, without batch normalisation and the wavelet filter."""
    weighted = (layer for layer in model.layers if isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Linear))
    return sum(parameter.numel() for layer in weighted for parameter in layer.parameters())


def count_flops(model: Network, window: int = 1024) -> int:
    """Two operations per multiply-add for one window of this many samples, without the transform."""
    probe = copy.deepcopy(model).to("cpu", torch.float32).eval()
    flops = 0
    with torch.no_grad():
        maps = probe.bands(torch.zeros(1, model.in_channels, window))
        for layer in probe.layers:
            maps = layer(maps)
            if isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Linear):
                flops += 2 * maps.numel() * layer.weight[0].numel()
    return flops
