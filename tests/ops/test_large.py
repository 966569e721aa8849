"""Sizes at which grids, 32-bit indices and single-precision sums give out."""

import pytest
import torch
from oracles import assert_close_in_norm, packet_tree

from wptfast import wpt
from wptfast.nn import WPT


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "level"), [((2**20, 32), 2), ((1, 2**24), 5), ((1, 2**24 + 1), 12)])
def test_forward_and_backward(device, shape, level):
    layer = WPT("db4", level, learnable=True).to(device)
    x = torch.randn(shape, device=device, requires_grad=True)
    coeffs = layer(x)
    assert_close_in_norm(coeffs, packet_tree(x, "db4", level), 3e-6)
    coeffs.backward(coeffs.detach())
    # The transform is linear in the signal, and homogeneous of degree `level` in the filter.
    energy = coeffs.detach().double().square().sum()
    assert_close_in_norm((x.grad.double() * x).sum(), energy, 1e-6)
    assert_close_in_norm(layer.filters.grad.double() @ layer.filters.double(), level * energy, 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("one_signal", [False, True])
def test_more_than_two_billion_elements(device, one_signal):
    period, repeats = torch.randn(1024, device=device).bfloat16(), 2**21 + 3
    filters = WPT("db2", 2, learnable=True).to(device).filters

    def run(x):
        coeffs = wpt(x.requires_grad_(), filters, 2)
        return coeffs.detach(), *torch.autograd.grad(coeffs, (x, filters), coeffs.detach())

    coeffs, grad_x, grad_filters = run(period.repeat(repeats) if one_signal else period.repeat(repeats, 1))
    expected = run(period)
    torch.testing.assert_close(coeffs[:, -256:] if one_signal else coeffs[-1], expected[0])
    torch.testing.assert_close(grad_x.flatten()[-1024:], expected[1])
    assert_close_in_norm(grad_filters, repeats * expected[2], 1e-4)
