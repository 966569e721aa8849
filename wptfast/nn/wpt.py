"""The wavelet packet transform as a layer."""

from collections.abc import Callable
from typing import Literal, Self

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from wptfast.errors import InputError
from wptfast.nn.lattice import Lattice
from wptfast.ops import checks
from wptfast.ops.reference import filter_pair, mirror
from wptfast.ops.transform import Order, is_freq_order, iwpt, whole_level, wpt
from wptfast.ops.wavelets import Wavelet, check_filter_tensor, exact_taps, inverse_filters

# Symbolic tracing records these calls as they are.
torch.fx.wrap("wpt")
torch.fx.wrap("iwpt")


class WPT(nn.Module):
    """`wptfast.wpt` with its filters as a buffer or a parameter: `(..., N)` to `(..., 2**level, ceil(N / 2**level))`.

    Args:
        wavelet: The filters to start from, in any form that `wpt` takes.
        level: How many times every band is split in two.
        learnable: Make the filters a parameter.
        taps: Pad the filters with zeros at both ends to this length.
        order: "freq" or "natural".
        constraint: "orthogonal" learns lattice angles in place of the taps, so that the layer stays invertible.

    Attributes:
        filters: `(taps,)`, the low-pass, for an orthogonal wavelet; `(2, taps)` for a biorthogonal one or a pair.

    >>> WPT("db2", 3, learnable=True, taps=8)(torch.randn(32, 1024)).shape
    torch.Size([32, 8, 128])
    """

    filters: Tensor

    def __init__(
        self,
        wavelet: Wavelet,
        level: int,
        *,
        learnable: bool = False,
        taps: int | None = None,
        order: Order = "freq",
        constraint: Literal["orthogonal"] | None = None,
    ) -> None:
        super().__init__()
        is_freq_order(order)
        if constraint not in (None, "orthogonal"):
            raise InputError(f"constraint is {constraint!r}; it must be 'orthogonal' or None")
        self.level, self.order, self.learnable = whole_level(level), order, learnable
        exact = _padded(_exact_filters(wavelet), taps)
        if learnable:
            self.filters = nn.Parameter(exact)
        else:
            self.register_buffer("filters", exact)
        if constraint:
            parametrize.register_parametrization(self, "filters", Lattice())
        self._exact_start = self._stored().detach().clone()
        self.to(wavelet if isinstance(wavelet, Tensor) else torch.empty(0))

    def forward(self, x: Tensor) -> Tensor:
        return wpt(x, self.filters, self.level, order=self.order)

    def inverse(self, coeffs: Tensor, length: int | None = None) -> Tensor:
        """`wptfast.iwpt` with this layer's filters and order."""
        return iwpt(coeffs, self.filters, order=self.order, length=length)

    def penalty(self) -> Tensor:
        """`(1 - ||filter||**2)**2`, the soft constraint of Xiong et al.; for a pair, the sum over both filters."""
        return (1 - self.filters.square().sum(-1)).square().sum()

    def reconstruction_error(self) -> float:
        """The largest relative error, over all signals, of one level and its inverse; zero for a wavelet."""
        pair = filter_pair(self.filters.detach().cpu().double())
        # The rule cancels aliasing for any filters, which leaves the round trip a filter with this response.
        spectra = torch.fft.fft(torch.stack([pair, inverse_filters(pair)]), 32 * pair.shape[1])
        return float(((spectra[0] * spectra[1].conj()).sum(0) / 2 - 1).abs().max())

    def extra_repr(self) -> str:
        return f"level={self.level}, taps={self.filters.shape[-1]}, learnable={self.learnable}, order={self.order!r}"

    def _stored(self) -> Tensor:
        """The taps or, under the constraint, the angles."""
        return next(self.parameters() if self.learnable else self.buffers())

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Gives untrained filters their full precision back in `.double()`, which would only widen rounded taps."""
        before = self._stored().detach()
        super()._apply(fn, recurse)
        after = self._stored().detach()
        if after.dtype != before.dtype and not before.is_meta and torch.equal(before, self._exact_start.to(before)):
            after.copy_(self._exact_start)
        return self


def _exact_filters(wavelet: Wavelet) -> Tensor:
    if isinstance(wavelet, Tensor):
        check_filter_tensor(wavelet)
        return wavelet.detach().to("cpu", torch.float64, copy=True)
    pair = torch.tensor(exact_taps(wavelet), dtype=torch.float64, device="cpu")
    checks.check_filter_shape(pair.shape)
    return pair[0] if torch.equal(pair[1], mirror(pair[0])) else pair


def _padded(filters: Tensor, taps: int | None) -> Tensor:
    own = filters.shape[-1]
    if taps is None:
        return filters
    if taps < own or taps % 2:
        raise InputError(f"taps is {taps}; it must be even, and at least the wavelet's {own}")
    checks.check_filter_shape((taps,))
    return nn.functional.pad(filters, ((taps - own) // 2,) * 2)
