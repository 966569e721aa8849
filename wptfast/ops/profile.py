"""The band profile: a signal's spectrum, impulsiveness and rhythm, measured on its wavelet packet bands."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from wptfast import _C
from wptfast.errors import InputError
from wptfast.ops import checks
from wptfast.ops.eager import is_plain_eager, register
from wptfast.ops.transform import wpt

# The kernel is compiled for this level.
RHYTHM_LEVEL = 4
LEVELS = range(4, 11)
# The envelope is averaged down to its length at this many samples, so that its bands count cycles per window.
_ENVELOPE_SAMPLES = 1024
# In standard deviations. A lone spike loses most of its power, and an impact keeps its ringing.
_CLIP = 3.0
# These keep every logarithm finite.
_LEAST_LEVEL, _RHYTHM_FLOOR = 1e-4, 0.01 / 3
# Far below any sensor's variance. It keeps a constant signal at zero instead of NaN.
_TINY = 1e-30


class Layout(NamedTuple):
    """Which bands a profile is made of.

    Attributes:
        kept: The coarse bands that are read, from the lowest.
        floor: Band powers below this hardly count.
        jointly: Whether the bands are judged together: impulsiveness against their common envelope, and `floor` as a
            share of their mean power.
    """

    coarse_level: int
    kept: int
    floor: float
    jointly: bool

    def fine_levels(self, level: int) -> int:
        return level - self.coarse_level

    def parts(self, level: int) -> tuple[int, int, int]:
        """The sizes of the spectrum, the impulsiveness and the rhythm."""
        return self.kept << self.fine_levels(level), self.kept, 2**RHYTHM_LEVEL

    def parts_of(self, size: int) -> tuple[int, int, int]:
        """The same, for a profile of this many values."""
        return size - self.kept - 2**RHYTHM_LEVEL, self.kept, 2**RHYTHM_LEVEL


# Stored runs depend on these, so a change takes a new revision. The second leaves out the top eighth of the spectrum,
# where converters and resamplers roll off, each in its own way.
LAYOUTS = {1: Layout(3, 8, 0.01, False), 2: Layout(4, 14, 1e-4, True)}
REVISION = 2


def band_profile(
    x: Tensor, coarse_filters: Tensor, fine_filters: Tensor, level: int, revision: int = REVISION
) -> Tensor:
    """Maps (..., samples) to logarithms that depend on neither gain nor offset.

    | Part | What it is |
    |---|---|
    | Spectrum | The powers of the kept ones among 2**level bands, from low to high, over their geometric mean |
    | Impulsiveness | How far each coarse band swings with the common envelope. In revision 1, its peakedness |
    | Rhythm | The band powers of the coarse bands' common envelope |

    `coarse_filters` make the coarse bands, and `fine_filters` split those and the envelope. On the CPU, in float32 and
    without gradients, this is one op.
    """
    tensors = x, coarse_filters, fine_filters
    tracked = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
    fused = is_plain_eager(x) and not tracked and _is_cpu_float(coarse_filters) and _is_cpu_float(fine_filters)
    return (_fused if fused else _composed)(*tensors, level, revision)


def profile_multiplications(samples: int, coarse_taps: int, fine_taps: int, level: int, revision: int) -> int:
    """Those of its three transforms. Each level takes one for each tap and value."""
    layout = LAYOUTS[revision]
    points = (samples >> layout.coarse_level) // _envelope_stride(samples)
    fine = (samples * layout.kept >> layout.coarse_level) * layout.fine_levels(level) + points * RHYTHM_LEVEL
    return samples * layout.coarse_level * coarse_taps + fine * fine_taps


def unmirrored(bands: Tensor) -> Tensor:
    """(..., coarse, fine) as one axis from low to high: the transform leaves every second coarse band mirrored."""
    straight, mirrored = bands.unflatten(-2, (-1, 2)).unbind(-2)
    return torch.cat([straight, mirrored.flip(-1)], -1).flatten(-2)


def _is_cpu_float(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype is torch.float32


def _envelope_stride(samples: int) -> int:
    return max(1, samples // _ENVELOPE_SAMPLES)


def _composed(x: Tensor, coarse_filters: Tensor, fine_filters: Tensor, level: int, revision: int) -> Tensor:
    layout = LAYOUTS[revision]
    standard = F.layer_norm(x - x[..., :1], x.shape[-1:], eps=_TINY).clamp(-_CLIP, _CLIP)
    coarse = wpt(standard, coarse_filters, layout.coarse_level)[..., : layout.kept, :]
    powers = wpt(coarse, fine_filters, layout.fine_levels(level)).square().mean(-1)
    spectrum = unmirrored(powers)
    unit = spectrum.mean(-1, keepdim=True) + _LEAST_LEVEL if layout.jointly else 1
    spectrum = (spectrum / unit + layout.floor).log()

    magnitudes = coarse.abs()
    levels = magnitudes.mean(-1) + _LEAST_LEVEL
    relative = magnitudes / levels.unsqueeze(-1)
    envelope = relative.mean(-2) - 1
    if layout.jointly:
        swing = (envelope.square().mean(-1, keepdim=True) + _LEAST_LEVEL).sqrt()
        impulsiveness = 2 * (relative * envelope.unsqueeze(-2)).mean(-1) / swing
    else:
        # In units of the least level, because the ONNX exporter takes a sum with its square for a sum with zero.
        peakedness = (levels / _LEAST_LEVEL).square() / (powers.mean(-1) / _LEAST_LEVEL**2 + 1)
        impulsiveness = 4 * (math.pi / 2 * peakedness).log()

    stride = _envelope_stride(x.shape[-1])
    envelope = envelope[..., : envelope.shape[-1] // stride * stride].unflatten(-1, (-1, stride)).mean(-1)
    rhythm = (wpt(envelope, fine_filters, RHYTHM_LEVEL).square().mean(-1) + _RHYTHM_FLOOR).log()
    return torch.cat([spectrum - spectrum.mean(-1, keepdim=True), impulsiveness, rhythm], -1)


def _empty(x: Tensor, coarse_filters: Tensor, fine_filters: Tensor, level: int, revision: int) -> Tensor:
    return x.new_empty(*x.shape[:-1], sum(LAYOUTS[revision].parts(level)))


def _kernel(x: Tensor, coarse_filters: Tensor, fine_filters: Tensor, level: int, revision: int) -> Tensor:
    tensors = x, coarse, fine = x.contiguous(), coarse_filters.contiguous(), fine_filters.contiguous()
    known = level in LEVELS and revision in LAYOUTS
    if not (all(map(_is_cpu_float, tensors)) and known and x.dim() and (samples := x.shape[-1])):
        raise InputError(f"band_profile takes float32 samples on the CPU and a level from {LEVELS[0]} to {LEVELS[-1]}")
    checks.check_filter_shape(coarse.shape)
    checks.check_filter_shape(fine.shape)
    if max(coarse.dim(), fine.dim()) > 2:
        raise InputError("band_profile takes one bank of filters for all the signals")
    layout, profile = LAYOUTS[revision], _empty(*tensors, level, revision)
    if rows := x.numel() // samples:
        _C.band_profile(
            (rows, samples, _envelope_stride(samples)),
            (layout.coarse_level, layout.fine_levels(level), layout.kept, layout.jointly),
            (coarse.data_ptr(), coarse.shape[-1], coarse.dim() == 1),
            (fine.data_ptr(), fine.shape[-1], fine.dim() == 1),
            (_CLIP, layout.floor, _LEAST_LEVEL, _RHYTHM_FLOOR, _TINY),
            x.data_ptr(),
            profile.data_ptr(),
        )
    return profile


_fused = register(
    "band_profile(Tensor x, Tensor coarse_filters, Tensor fine_filters, int level, int revision) -> Tensor",
    _kernel,
    _empty,
)
