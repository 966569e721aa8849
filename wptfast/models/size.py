"""The size of a model. Ma et al. count its convolutions, linear and recurrent layers only."""

import copy

import torch
from torch import Tensor, nn

from wptfast.models.class_means import ClassMeans
from wptfast.models.network import Network


def count_parameters(model: Network) -> int:
    """Weights and biases, without batch normalisation and the wavelet filter."""
    trained = sum(parameter.numel() for layer in _weighted(model) for parameter in layer.parameters())
    return trained + sum(head.stored_values() for head in _class_means(model))


def count_flops(model: Network, window: int = 1024, *, transform: bool = False) -> int:
    """Two operations per multiply-add for one window of this many samples, with or without the transform's filters."""
    probe = copy.deepcopy(model).to("cpu", torch.float32).eval()
    multiplications = [head.unpooled_weight().numel() for head in _class_means(model)]

    def count(layer: nn.Module, _: object, output: Tensor | tuple[Tensor, ...]) -> None:
        """Each weight is used once at each place of the output."""
        weights = [parameter for parameter in layer.parameters() if parameter.dim() > 1]
        places = output[0].shape[1] if isinstance(output, tuple) else output.numel() // len(weights[0])
        multiplications.append(places * sum(weight.numel() for weight in weights))

    for layer in _weighted(probe):
        layer.register_forward_hook(count)
    with torch.no_grad():
        probe(torch.zeros(1, model.in_channels, window))
    return 2 * (sum(multiplications) + (model.transform_multiplications(window) if transform else 0))


def _class_means(model: Network) -> list[ClassMeans]:
    return [head for head in model.children() if isinstance(head, ClassMeans)]


def _weighted(model: Network) -> list[nn.Module]:
    return [layer for layer in model.layers.modules() if isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Linear | nn.LSTM)]
