"""A model prepared once for many predictions."""

import copy
from contextlib import suppress

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval
from torch.nn.utils.parametrize import type_before_parametrizations

from wptfast.models.network import Network
from wptfast.nn import WPT
from wptfast.nn.chain_reading import Reading, Run, is_patched
from wptfast.ops.chain import chain_classify
from wptfast.ops.eager import UnsupportedTensors, is_plain_eager

# The normalisation that folds into each kind of convolution.
_NORMS: dict[type, type] = {nn.Conv1d: nn.BatchNorm1d, nn.Conv2d: nn.BatchNorm2d}
# The ways for `layers` to end that are linear in the pooled features.
_HEADS = ([nn.Linear], [nn.Conv1d, nn.AdaptiveAvgPool1d, nn.Flatten])


class FrozenNetwork:
    """A copy of a model in evaluation mode with its normalisation folded away. Later training does not change it.

    A live model must look at every layer and tensor on every call, which takes longer than a small batch does. This
    copy is private, so where the fused op serves all its layers, they are read and packed once.
    """

    def __init__(self, model: Network) -> None:
        self._model = model = copy.deepcopy(model).eval().requires_grad_(False)
        self._body = self._arguments = self._transform = None
        if not _can_be_rearranged(model):
            return
        self._body = type(model.layers)(*_fold(model.feature_layers()))
        if run := _as_one_run(self._body, model.classifier):
            self._arguments = torch.cat([parameter.flatten() for parameter in run.parameters]), run.chain.key
            if type(model.wpt) is WPT and type(model).bands is Network.bands:
                self._transform = model.wpt.filters.float(), model.wpt.level, model.wpt.order == "freq"

    def __call__(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, (batch, classes), and the pooled features, (batch, features)."""
        model = self._model
        if self._body is None:
            return model(windows), model.features(windows)
        if self._arguments and is_plain_eager(windows) and not windows.requires_grad:
            with suppress(UnsupportedTensors):
                if self._transform is None:
                    return chain_classify(model.bands(windows), *self._arguments, None, 0, True)
                model.check_shape(windows.shape)
                return chain_classify(windows, *self._arguments, *self._transform)
        features = torch.cat([self._body(model.bands(part)) for part in model.parts(windows)])
        return model.classify(features), features


def _can_be_rearranged(model: Network) -> bool:
    """Whether the model is its feature layers and then its classifier, with nothing added by hooks or patches."""
    layers, classifier = list(model.layers), model.classifier
    head = [type_before_parametrizations(layer) for layer in layers[layers.index(classifier) :]]
    return (
        head in _HEADS
        and (type(model).forward, type(model).features) == (Network.forward, Network.features)
        and not any(map(is_patched, model.modules()))
        and not Reading(model.modules()).has_hooks()
    )


def _fold(layers: nn.Sequential) -> list[nn.Module]:
    folded: list = []
    for layer in layers:
        if folded and type(layer) is _NORMS.get(type(folded[-1])) and layer.track_running_stats:
            folded[-1] = fuse_conv_bn_eval(folded[-1], layer)  # type: ignore[arg-type]
        elif type(layer) is not nn.Dropout:
            folded.append(layer)
    return folded


def _as_one_run(body: nn.Sequential, classifier: nn.Linear | nn.Conv1d) -> Run | None:
    """The body with the classifier as a 1 × 1 convolution before its average, if that is a run of float32 layers."""
    head = nn.Conv1d(1, 1, 1, device="meta")
    head.weight = nn.Parameter(classifier.weight.flatten(1).unsqueeze(2), requires_grad=False)
    head.bias = classifier.bias
    layers = list(body)
    run, *rest = Reading([*layers[:-2], head, *layers[-2:]]).steps
    if rest or not isinstance(run, Run) or not run.chain.average or run.statistics:
        return None
    return run if all(tensor.is_cpu and tensor.dtype is torch.float32 for tensor in run.parameters) else None
