"""The transform as a competent user writes it in PyTorch: one strided convolution per level, and naive autograd."""

import torch
import torch.nn.functional as F
from torch import nn

from wptfast.ops.reference import filter_pair, natural_node_of_band


def wrap(nodes, margin):
    length = nodes.shape[-1]
    if margin > length:
        return nodes[..., torch.arange(-margin, length + margin, device=nodes.device) % length]
    return torch.cat([nodes[..., length - margin :], nodes, nodes[..., :margin]], -1) if margin else nodes


class ConvWPT(nn.Module):
    """A copy of a `wptfast.nn.WPT` layer."""

    def __init__(self, wpt):
        super().__init__()
        self.level = wpt.level
        self.filters = nn.Parameter(wpt.filters.detach().clone(), requires_grad=wpt.learnable)
        self.register_buffer("fixed_weight", None if wpt.learnable else self.make_weight())
        self.register_buffer("node_of_band", natural_node_of_band(wpt.level, wpt.filters.device))
        self.register_buffer("band_of_node", self.node_of_band.argsort())

    def make_weight(self):
        return filter_pair(self.filters).flip(1).unsqueeze(1)

    def forward(self, nodes):
        weight = self.make_weight() if self.fixed_weight is None else self.fixed_weight
        for _ in range(self.level):
            nodes = nodes.reshape(-1, 1, nodes.shape[-1])
            if nodes.shape[-1] % 2:
                nodes = torch.cat([nodes, nodes[..., -1:]], -1)
            nodes = F.conv1d(wrap(nodes, weight.shape[-1] // 2 - 1), weight, stride=2)
        return nodes.reshape(-1, 2**self.level, nodes.shape[-1]).index_select(1, self.node_of_band)

    def inverse(self, coeffs, length):
        """For a fixed orthogonal filter."""
        taps, nodes = self.filters.shape[-1], coeffs.index_select(1, self.band_of_node)
        start = taps // 2 - 1 + taps // 4 * 2
        for level in reversed(range(self.level)):
            nodes = F.conv_transpose1d(
                wrap(nodes.reshape(-1, 2, nodes.shape[-1]), taps // 4), self.fixed_weight, stride=2
            )
            nodes = nodes[..., start : start + (length + 2**level - 1) // 2**level]
        return nodes[:, 0]
