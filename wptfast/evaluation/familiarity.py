"""How far a window lies from everything seen in training.

A classifier names a class for any input, often with confidence. This measure does not ask the classifier: it compares
the shape of a window's spectrum with those of the training classes.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from wptfast.evaluation.inference import LabelledWindows, batches
from wptfast.evaluation.scaling import Scaling
from wptfast.ops import wpt

# Stored runs hold statistics of `band_levels`, so these three belong to the run format.
_WAVELET = "db8"
_LEVEL = 5
_FLOOR = 1e-6

_SHRINKAGE = 0.05
_QUANTILE = 0.99
_MARGIN = 1.5


def band_levels(windows: Tensor) -> Tensor:
    """The logarithm of each wavelet packet band's share of its channel's power: (batch, channels × 32)."""
    bands = wpt(Scaling("window")(windows), _WAVELET, _LEVEL)
    return (torch.linalg.vector_norm(bands, dim=-1).square() / windows.shape[-1] + _FLOOR).log().flatten(1)


@dataclass(frozen=True)
class Familiarity:
    """One Gaussian of `band_levels` per class, all with the same covariance.

    Attributes:
        whitening: (levels, levels). Scaled so that the limit of what is familiar lies at distance 1.
        centres: (classes, levels), whitened.
    """

    whitening: Tensor
    centres: Tensor

    @classmethod
    def fit(cls, windows: LabelledWindows) -> Self:
        """`windows` hold every class."""
        levels = torch.cat([band_levels(batch) for batch in batches(windows)]).cpu().double()
        labels = windows.labels.cpu()
        means = torch.stack([levels[labels == label].mean(0) for label in labels.unique()])
        residuals = levels - means[labels]
        variances, axes = torch.linalg.eigh(residuals.T @ residuals / len(residuals))
        whitening = axes * (variances + _SHRINKAGE * variances.mean() + _FLOOR).rsqrt()
        whitening /= _MARGIN * (residuals @ whitening).norm(dim=1).quantile(_QUANTILE).clamp_min(1)
        return cls(whitening.float(), (means @ whitening).float())

    def distance(self, windows: Tensor) -> Tensor:
        """Mahalanobis distance from each raw window to the nearest class, (batch,). Above 1 is unfamiliar."""
        return torch.cdist(band_levels(windows) @ self.whitening, self.centres).amin(1)
