"""Making a network's confidence match how often it is right."""

import torch
import torch.nn.functional as F
from torch import Tensor

# None is below 1: the validation side is easier than what comes later, so it cannot justify more confidence.
_TEMPERATURES = 2 ** torch.linspace(0, 10, 81, dtype=torch.float64)


def fit_temperature(logits: Tensor, labels: Tensor, independent: float) -> float:
    """What to divide the logits by, so that the highest probability best predicts whether its class is the right one.

    The windows are worth `independent` trials. As in Platt's scaling, so many without an error show a chance of
    (independent + 1) / (independent + 2) and no more.
    """
    logits, doubt = logits.cpu().double(), 1 / (independent + 2)
    best, named = logits.max(1, keepdim=True)
    against = (logits - best).scatter(1, named, -torch.inf)
    log_odds = -(against / _TEMPERATURES.view(-1, 1, 1)).logsumexp(2)
    right = torch.where(named.squeeze(1) == labels.cpu(), 1 - doubt, doubt).double()
    losses = F.binary_cross_entropy_with_logits(log_odds, right.expand_as(log_odds), reduction="none").mean(1)
    return round(_TEMPERATURES[losses.argmin()].item(), 2)
