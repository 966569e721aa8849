"""The transform in plain torch: the kernels' oracle, and what runs where no kernel can.

`filters` is `(taps,)`, a low-pass whose quadrature mirror is the high-pass, or `(2, taps)`, in `dec_lo` order.
With `repeat_last` an odd node is completed with its last sample, and otherwise with zero.
"""

import torch
from torch import Tensor


def node_length(length: int, level: int) -> int:
    return (length + 2**level - 1) // 2**level


def alternate_signs(taps: Tensor) -> Tensor:
    """Negates the taps at even positions of the last axis."""
    return taps * (torch.arange(taps.shape[-1], device=taps.device) % 2 * 2 - 1)


def filter_pair(filters: Tensor) -> Tensor:
    return filters if filters.ndim == 2 else torch.stack([filters, alternate_signs(filters.flip(0))])


def _tap_positions(half_length: int, taps: int, device: torch.device) -> Tensor:
    """The sample that tap j reads for output k, as (half_length, taps)."""
    outputs, tap = torch.arange(half_length, device=device), torch.arange(taps, device=device)
    return (2 * outputs[:, None] + taps // 2 - tap) % (2 * half_length)


def _natural_node_of_band(level: int, device: torch.device) -> Tensor:
    band = torch.arange(2**level, device=device)
    return band ^ (band // 2)


def analysis(signal: Tensor, filters: Tensor, level: int, freq_order: bool, repeat_last: bool = True) -> Tensor:
    """(..., length) to (..., 2**level, ceil(length / 2**level))."""
    pair = filter_pair(filters)
    nodes = signal.to(pair.dtype).unsqueeze(-2)
    for _ in range(level):
        if nodes.shape[-1] % 2:
            last = nodes[..., -1:]
            nodes = torch.cat([nodes, last if repeat_last else torch.zeros_like(last)], -1)
        windows = nodes[..., _tap_positions(nodes.shape[-1] // 2, pair.shape[1], nodes.device)]
        # Not a matrix product, which autocast and TF32 would run at a lower precision.
        nodes = (windows.unsqueeze(-3) * pair[:, None]).sum(-1).flatten(-3, -2)
    if freq_order:
        nodes = nodes.index_select(-2, _natural_node_of_band(level, nodes.device))
    return nodes.to(signal.dtype)


def synthesis(coeffs: Tensor, filters: Tensor, length: int, freq_order: bool, repeat_last: bool) -> Tensor:
    """The adjoint of `analysis` for signals of `length` samples."""
    pair = filter_pair(filters)
    level = int(coeffs.shape[-2]).bit_length() - 1
    nodes = coeffs.to(pair.dtype)
    if freq_order:
        nodes = nodes.index_select(-2, _natural_node_of_band(level, nodes.device).argsort())
    for parent_level in reversed(range(level)):
        half_length = nodes.shape[-1]
        windows = (nodes.unflatten(-2, (2**parent_level, 2)).unsqueeze(-1) * pair[:, None]).sum(-3)
        positions = _tap_positions(half_length, pair.shape[1], nodes.device)
        nodes = windows.new_zeros(*windows.shape[:-2], 2 * half_length)
        nodes = nodes.index_add(-1, positions.flatten(), windows.flatten(-2))
        if node_length(length, parent_level) % 2:
            last = nodes[..., -2:].sum(-1, keepdim=True) if repeat_last else nodes[..., -2:-1]
            nodes = torch.cat([nodes[..., :-2], last], -1)
    return nodes.squeeze(-2).to(coeffs.dtype)
