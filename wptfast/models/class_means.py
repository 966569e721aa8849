"""A head that is computed, not trained: the nearest class mean, judged apart for clean and for noisy windows."""

import torch
from torch import Tensor, nn


class ClassMeans(nn.Module):
    """Maps band profiles, (batch, channels × size), to a score for each class.

    It has two linear discriminants, for clean and for noisy windows, and a third that says how far to go by each. All
    scores are zero until `assign` is called, and no optimiser changes them.

    Attributes:
        pooling: (size, pooled). The discriminants read the spectrum at a lower resolution.
        weight: (channels, pooled, 2 × classes + 1). The columns are clean, noisy, and the log odds of being noisy.
        limits: (2, channels × size). Inputs count only within these, so that one line cannot outvote the rest.
    """

    pooling: Tensor
    weight: Tensor
    bias: Tensor
    limits: Tensor

    def __init__(self, parts: tuple[int, int, int], channels: int, num_classes: int, pooled_bands: int = 2) -> None:
        super().__init__()
        pooling = pooling_matrix(parts, pooled_bands)
        self.register_buffer("pooling", pooling, persistent=False)
        self.register_buffer("weight", torch.zeros(channels, pooling.shape[1], 2 * num_classes + 1))
        self.register_buffer("bias", torch.zeros(2 * num_classes + 1))
        self.register_buffer("limits", torch.zeros(2, channels * len(pooling)))

    def assign(self, weight: Tensor, bias: Tensor, limits: Tensor) -> None:
        self.load_state_dict({"weight": weight, "bias": bias, "limits": limits})

    def soften(self, temperature: float) -> None:
        self.weight[..., :-1] /= temperature
        self.bias[:-1] /= temperature

    def stored_values(self) -> int:
        return sum(tensor.numel() for tensor in self.state_dict().values())

    def unpooled_weight(self) -> Tensor:
        weight = self.weight
        return self.pooling.to(weight.dtype).expand(len(weight), -1, -1).bmm(weight).flatten(0, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        return blended_scores(inputs, self.unpooled_weight(), self.bias, *self.limits.unbind())


def blended_scores(inputs: Tensor, weight: Tensor, bias: Tensor, lowest: Tensor, highest: Tensor) -> Tensor:
    classes = bias.shape[0] // 2
    scores = torch.addmm(bias, inputs.clamp(lowest, highest), weight)
    clean, noisy, log_odds = scores.split_with_sizes((classes, classes, 1), 1)
    return clean.lerp(noisy, log_odds.sigmoid())


def pooling_matrix(parts: tuple[int, int, int], pooled_bands: int = 2) -> Tensor:
    """It leaves one value for so many bands of the spectrum: a mean that reaches to its neighbours' centres."""
    bands, *others = parts
    centres = torch.arange(-(-bands // pooled_bands)) + 0.5
    weights = (1 - ((torch.arange(bands).unsqueeze(1) + 0.5) / pooled_bands - centres).abs()).clamp_min(0)
    return torch.block_diag(weights / weights.sum(0), torch.eye(sum(others)))
