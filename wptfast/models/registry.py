"""Models by name."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from wptfast.errors import InputError
from wptfast.models import envelope
from wptfast.models.compact import CompactNetwork
from wptfast.models.framed import LSTMNetwork, StackedAutoEncoder
from wptfast.models.light import CHANNELS, LightNetwork
from wptfast.models.network import Network, require_integer
from wptfast.models.plain_cnn import FoldedCNN, PlainCNN
from wptfast.models.wdcnn import WDCNN
from wptfast.models.wpt_cnn import WPTCNN
from wptfast.models.wpt_resnet import WPTResNet

MODELS: dict[str, Callable[..., Network]] = {
    "compact": CompactNetwork,
    "wpt-cnn": WPTCNN,
    "light": partial(LightNetwork, 2),
    **{f"light-{variant}": partial(LightNetwork, variant) for variant in CHANNELS},
    "vgg": partial(FoldedCNN, 32, (2, 2)),
    "cnn-2d": partial(FoldedCNN, 8, (1, 2)),
    "cnn-1d": PlainCNN,
    "wdcnn": WDCNN,
    "wpt-resnet": WPTResNet,
    "lstm": LSTMNetwork,
    "sae": StackedAutoEncoder,
}


def model_options(name: str) -> dict[str, Any]:
    """The options that a model takes beside `num_classes`, with their defaults."""
    if name == envelope.NAME:
        raise InputError(
            f"{name} needs the shaft speed and the bearing beside the windows, and scores three faults, not classes; "
            'use wptfast.load("envelope") for the trained one, or wptfast.models.EnvelopeModel'
        )
    if name not in MODELS:
        raise InputError(f"unknown model {name!r}; choose from {', '.join(MODELS)}, {envelope.NAME}")
    parameters = inspect.signature(MODELS[name]).parameters
    return {option: parameter.default for option, parameter in parameters.items() if option != "num_classes"}


def create_model(name: str, *, num_classes: int, **options: Any) -> Network:
    """An untrained model that maps (batch, N) or (batch, channels, N) to logits.

    >>> create_model("light", num_classes=10, depth=4)(torch.randn(32, 1024)).shape
    torch.Size([32, 10])
    """
    defaults = model_options(name)
    if unknown := [option for option in options if option not in defaults]:
        raise InputError(f"model {name} has no option {unknown[0]!r}; it takes {', '.join(defaults)}")
    options = defaults | options
    require_integer("num_classes", num_classes, 1, 65536)
    require_integer("in_channels", options["in_channels"], 1, 1024)
    return MODELS[name](num_classes=num_classes, **options)
