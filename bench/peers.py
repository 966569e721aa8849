"""The multi-level transform through other libraries, each in its fastest batched form.

A peer splits or merges all the nodes of one level in one call, with the nodes as rows. It leaves the bands in natural
order, and its filters are prepared outside the timing. Both choices favour the peer.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
import pywt
import torch


@dataclass(frozen=True)
class Peer:
    split: Callable  # (rows, n) to (2 * rows, ceil(n / 2))
    merge: Callable
    same_as: str | None  # the wavelet with which wptfast gives the same values, if any does
    on_arrays: bool = False

    def own(self, tensor):
        return tensor.numpy() if self.on_arrays else tensor

    def forward(self, nodes, level):
        for _ in range(level):
            nodes = self.split(nodes)
        return nodes

    def inverse(self, nodes, lengths):
        for length in reversed(lengths):
            nodes = self.merge(nodes)
            if nodes.shape[1] != length:
                nodes = nodes[:, :length]
        return nodes


def ndwt_peer(name):
    ndwt = pytest.importorskip("ndwt")
    # It has few wavelets, so it is timed with the Daubechies wavelet of the same length.
    order = pywt.Wavelet(name).dec_len // 2
    if order > 10:
        pytest.skip("ndwt has no filter this long")
    wavelet = getattr(ndwt.Wavelet, f"Daubechies{order}")
    # It returns zeros, or panics, for nodes shorter than the filter; PyWavelets does those levels for it.
    short = pywavelets_peer(f"db{order}")

    def split(nodes):
        if nodes.shape[1] < 2 * order:
            return short.split(nodes)
        if nodes.shape[1] % 2:
            nodes = np.concatenate([nodes, nodes[:, -1:]], 1)
        return ndwt.dwt_per(wavelet, nodes, axes=-1, level=1).reshape(2 * len(nodes), -1)

    def merge(nodes):
        if nodes.shape[1] < order:
            return short.merge(nodes)
        return ndwt.idwt_per(wavelet, np.ascontiguousarray(nodes).reshape(len(nodes) // 2, -1), axes=-1, level=1)

    return Peer(split, merge, f"db{order}", on_arrays=True)


def pywavelets_peer(name):
    wavelet = pywt.Wavelet(name)
    return Peer(
        lambda nodes: np.concatenate(pywt.dwt(nodes, wavelet, "periodization"), 1).reshape(2 * len(nodes), -1),
        lambda nodes: pywt.idwt(nodes[0::2], nodes[1::2], wavelet, "periodization"),
        name,
        on_arrays=True,
    )


def ptwt_peer(name):
    """It has no periodization mode, so its nodes are a few samples longer."""
    ptwt, wavelet = pytest.importorskip("ptwt"), pywt.Wavelet(name)
    return Peer(
        lambda nodes: torch.cat(ptwt.wavedec(nodes, wavelet, mode="zero", level=1), 1).view(2 * len(nodes), -1),
        lambda nodes: ptwt.waverec([nodes[0::2], nodes[1::2]], wavelet),
        None,
    )


def torchwavelets_peer(name):
    torchwavelets = pytest.importorskip("torchwavelets")
    dwt, idwt = torchwavelets.DWT1D(1, name, "periodization"), torchwavelets.IDWT1D(name, "periodization")

    def split(nodes):
        low, (high,) = dwt(nodes[:, None])
        return torch.cat([low, high], 1).view(2 * len(nodes), -1)

    return Peer(split, lambda nodes: idwt((nodes[0::2, None], [nodes[1::2, None]]))[:, 0], name)


PEERS = {"ndwt": ndwt_peer, "PyWavelets": pywavelets_peer, "ptwt": ptwt_peer, "torchwavelets": torchwavelets_peer}
