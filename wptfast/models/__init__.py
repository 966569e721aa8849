"""The architectures, by name."""

from wptfast.models.envelope import EnvelopeModel
from wptfast.models.network import Network
from wptfast.models.registry import MODELS, create_model, model_options
from wptfast.models.size import count_flops, count_parameters

__all__ = ["MODELS", "EnvelopeModel", "Network", "count_flops", "count_parameters", "create_model", "model_options"]
