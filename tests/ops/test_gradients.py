"""Derivatives of every order, against finite differences and autograd through the reference."""

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from oracles import assert_close_in_norm
from torch.autograd import gradcheck, gradgradcheck

from wptfast import iwpt, wpt
from wptfast.ops import library, reference


def leaf(*shape, device, dtype=torch.float64):
    return torch.randn(*shape, dtype=dtype, device=device, requires_grad=True)


@settings(max_examples=80)
@given(
    rows=st.integers(1, 35),
    length=st.integers(1, 70) | st.integers(1, 2000),
    level=st.integers(1, 7),
    half_taps=st.integers(1, 11),
    shared=st.booleans(),
    options=st.tuples(st.booleans(), st.booleans()),
    dtype=st.sampled_from([torch.float32, torch.float64]),
)
@example(rows=2, length=36_755, level=3, half_taps=4, shared=True, options=(True, True), dtype=torch.float32)
@example(rows=1, length=36_755, level=1, half_taps=1, shared=False, options=(True, False), dtype=torch.float64)
@example(rows=1, length=70_001, level=11, half_taps=3, shared=False, options=(True, True), dtype=torch.float64)
@example(rows=1, length=3, level=16, half_taps=2, shared=True, options=(True, False), dtype=torch.float64)
def test_backward_equals_autograd_of_the_reference(
    kernel_device, rows, length, level, half_taps, shared, options, dtype
):
    x = leaf(rows, length, device=kernel_device, dtype=dtype)
    filters = leaf(*(() if shared else (2,)), 2 * half_taps, device=kernel_device, dtype=dtype)
    coeffs = library.analysis(x, filters, level, *options)
    grad = torch.randn_like(coeffs)
    exact = reference.analysis(x.double(), filters.double(), level, *options)
    expected_x, expected_filters = torch.autograd.grad(exact, (x, filters), grad.double())
    tolerance = 2000 * torch.finfo(dtype).eps
    assert_close_in_norm(coeffs, exact, tolerance)

    both = torch.autograd.grad(coeffs, (x, filters), grad)
    only_x = torch.autograd.grad(library.analysis(x, filters.detach(), level, *options), x, grad)
    only_filters = torch.autograd.grad(library.analysis(x.detach(), filters, level, *options), filters, grad)
    for actual, expected in zip([*both, *only_x, *only_filters], [expected_x, expected_filters] * 2, strict=True):
        assert_close_in_norm(actual, expected, tolerance)


@pytest.mark.parametrize("filter_shape", [(4,), (2, 6)])
@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda x, filters: wpt(x, filters, 2), (2, 9)),
        (lambda coeffs, filters: iwpt(coeffs, filters, length=9), (2, 4, 3)),
        (lambda x, filters: iwpt(wpt(x, filters, 1).tanh(), filters), (6,)),
    ],
    ids=["wpt", "iwpt", "both"],
)
def test_finite_differences(device, function, shape, filter_shape):
    inputs = leaf(*shape, device=device), leaf(*filter_shape, device=device)
    # On a GPU, the reference's index_add is not bit-reproducible.
    slack = {"nondet_tol": 1e-10 if device == "cuda" else 0}
    assert gradcheck(function, inputs, check_forward_ad=True, check_batched_grad=True, **slack)
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True, fast_mode=True, **slack)


def test_second_derivative_with_a_fixed_filter(device):
    assert gradgradcheck(lambda x: wpt(x, "db2", 2).square(), [leaf(2, 9, device=device)])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_float32_filter_gets_a_float32_gradient_under_autocast(device, dtype):
    x, filters = leaf(40, 1000, device=device, dtype=dtype), leaf(8, device=device, dtype=torch.float32)
    with torch.autocast(device, dtype):
        coeffs = wpt(x, filters / 3, 3)
        grad = torch.randn_like(coeffs)
        coeffs.backward(grad)
        assert wpt(x.float(), filters, 3).dtype == torch.float32
    assert (coeffs.dtype, x.grad.dtype, filters.grad.dtype) == (dtype, dtype, torch.float32)
    exact = reference.analysis(x.double(), filters.double() / 3, 3, True)
    expected_x, expected_filters = torch.autograd.grad(exact, (x, filters), grad.double())
    assert_close_in_norm(filters.grad, expected_filters, 1e-4)
    assert_close_in_norm(x.grad, expected_x, torch.finfo(dtype).eps)


@pytest.mark.parametrize(("length", "level"), [(8, 2), (33, 3), (2048, 2), (1000, 7)])
def test_nan_stays_in_its_signal(kernel_device, length, level):
    clean, filters = torch.randn(20, length, device=kernel_device), torch.randn(8, device=kernel_device)
    spoiled, others = clean.clone(), torch.arange(20) != 5
    spoiled[5] = torch.nan

    def run(x):
        x, learned = x.clone().requires_grad_(), filters.clone().requires_grad_()
        coeffs = wpt(x, learned, level)
        return coeffs, *torch.autograd.grad(coeffs.square().sum(), (x, learned))

    with_nan, without = run(spoiled), run(clean)
    assert with_nan[0][5].isnan().all()
    assert torch.equal(with_nan[0][others], without[0][others])
    assert torch.equal(with_nan[1][others], without[1][others])
    assert without[2].isfinite().all(), "NaN was left in the kernels' scratch"


def test_filter_gradient_does_not_depend_on_the_run_or_the_threads(device):
    x, filters = torch.randn(700, 1000, device=device), leaf(8, device=device, dtype=torch.float32)
    default, results = torch.get_num_threads(), []
    try:
        for threads in (1, 2, 3):
            torch.set_num_threads(threads)
            coeffs = wpt(x, filters, 3)
            results += torch.autograd.grad(coeffs, filters, coeffs.detach())
    finally:
        torch.set_num_threads(default)
    assert all(torch.equal(result, results[0]) for result in results)


@pytest.mark.parametrize("learnable", [True, False])
def test_backward_keeps_only_the_input_and_the_filter(device, learnable):
    x, filters = leaf(4, 256, device=device), leaf(8, device=device).requires_grad_(learnable)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: saved.append(tensor.data_ptr()), lambda _: None):
        wpt(x, filters, 5)
    assert saved == [x.data_ptr()] * learnable + [filters.data_ptr()]


@settings(max_examples=400)
@given(
    rows=st.integers(1, 70),
    length=st.integers(1, 140) | st.integers(1, 5000) | st.integers(5000, 200_000),
    level=st.integers(1, 12),
    half_taps=st.integers(1, 6) | st.integers(1, 60),
    dtype=st.sampled_from([torch.float32, torch.float64]),
)
def test_identities_over_many_plans(kernel_device, rows, length, level, half_taps, dtype):
    """With no oracle to wait for, this reaches many more layouts of scratch, which the sanitizer build watches."""
    x = leaf(max(1, min(rows, 50_000 // max(length, 2**level))), length, device=kernel_device, dtype=dtype)
    filters = torch.nn.functional.normalize(leaf(2 * half_taps, device=kernel_device, dtype=dtype), dim=0)
    coeffs = wpt(x, filters, level)
    grad_x, grad_filters = torch.autograd.grad(coeffs, (x, filters), coeffs.detach())
    # The transform is linear in the signal, and homogeneous of degree `level` in the filter.
    energy, tolerance = coeffs.double().square().sum(), 2000 * torch.finfo(dtype).eps
    assert_close_in_norm((grad_x.double() * x).sum(), energy, tolerance)
    assert_close_in_norm(grad_filters.double() @ filters.double(), level * energy, tolerance)
