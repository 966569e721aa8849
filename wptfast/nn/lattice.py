"""Orthogonal filters as a lattice of rotations."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from wptfast.ops.reference import mirror


class Lattice(nn.Module):
    """A parametrization from `taps / 2` angles to a low-pass filter that is orthogonal whatever the angles are.

    A filter is orthogonal to every even shift of its mirror, so rotating it towards its delayed mirror gives an
    orthogonal filter two taps longer. Every orthogonal filter arises in that way.
    """

    def forward(self, angles: Tensor) -> Tensor:
        cosines, sines = angles.cos().unbind(), angles.sin().unbind()
        low = torch.stack([cosines[0], sines[0]])
        for cos, sin in zip(cosines[1:], sines[1:], strict=True):
            longer = pad(low, (0, 2))
            low = cos * longer + sin * mirror(longer)
        return low

    def right_inverse(self, low: Tensor) -> Tensor:
        rest, angles = low.double(), []
        while len(rest) > 2:
            high = mirror(rest)
            # The rotation back that leaves least in the last two taps: none, if the filter is orthogonal.
            a, b = rest[-2:], high[-2:]
            angles.append(torch.atan2(2 * a @ b, b @ b - a @ a) / 2)
            rest = (angles[-1].cos() * rest - angles[-1].sin() * high)[:-2]
        found = torch.stack([torch.atan2(rest[1], rest[0]), *reversed(angles)])
        return found.to(low.dtype)
