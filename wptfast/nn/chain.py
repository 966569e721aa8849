"""A sequence of one-dimensional convolutional layers."""

from torch import nn


class ConvChain(nn.Sequential):
    """An `nn.Sequential` of convolution, batch normalisation, ReLU and max-pool layers."""


def conv_unit(inputs: int, outputs: int, kernel: int) -> list[nn.Module]:
    """A convolution that keeps the length, its batch normalisation and a ReLU."""
    return [nn.Conv1d(inputs, outputs, kernel, padding="same"), nn.BatchNorm1d(outputs), nn.ReLU()]
