"""Random changes to batches of windows, on their own device."""

import torch
from torch import Tensor


def add_noise(windows: Tensor, noise: Tensor, snr_db: float | Tensor) -> Tensor:
    """Return `windows` `(batch, ..., samples)` plus `noise`, of unit power, at `snr_db`: one number, or one per window.

    The signal power is each window and channel's variance, so a sensor's DC offset does not count as signal.
    """
    ratio = 10 ** (-snr_db / 20)
    if isinstance(ratio, Tensor):
        ratio = ratio.reshape(-1, *[1] * (windows.ndim - 1))
    centred = windows - windows.mean(dim=-1, keepdim=True)
    deviation = torch.linalg.vector_norm(centred, dim=-1, keepdim=True) * windows.shape[-1] ** -0.5
    return windows.addcmul(noise, deviation * ratio)


def add_white_noise(windows: Tensor, snr_db: float | Tensor, generator: torch.Generator | None = None) -> Tensor:
    """`add_noise` with Gaussian noise. `generator` must be on the windows' device."""
    return add_noise(windows, torch.empty_like(windows).normal_(generator=generator), snr_db)
