"""The public transform beside its peers. `transform_report.py` turns the results into ratios and a chart."""

from typing import NamedTuple

import pytest
import torch
from conv_wpt import ConvWPT
from peers import PEERS

from wptfast import iwpt, wpt
from wptfast.nn import WPT


class Case(NamedTuple):
    rows: int
    length: int
    wavelet: str
    level: int

    def __str__(self):
        return f"{self.rows}x{self.length}-{self.wavelet}-{self.level}"


CASES = [
    Case(1, 1024, "db4", 3),
    Case(32, 1024, "db4", 3),
    Case(256, 1024, "db1", 4),
    Case(1024, 4096, "db4", 6),
    Case(4, 2**20, "sym8", 5),
    Case(65_536, 32, "db2", 2),
    Case(64, 1001, "db3", 4),
    Case(32, 1024, "db4", 10),
]
CONVOLUTIONS = {"conv1d": lambda function: function, "conv1d-compiled": lambda f: torch.compile(f, dynamic=False)}

pytestmark = pytest.mark.parametrize("case", CASES, ids=str)


@pytest.fixture
def x(case):
    torch.manual_seed(0)
    if hasattr(torch, "_dynamo"):
        torch.compiler.reset()
    return torch.randn(case.rows, case.length)


@pytest.fixture
def measure(benchmark, case, contender):
    def run(task, function, *args):
        benchmark.group = f"{task}, {case}"
        benchmark.extra_info.update(task=task, case=case._asdict(), contender=contender)
        for _ in range(3):
            function(*args)
        return benchmark(function, *args)

    return run


def assert_agrees(actual, expected, tolerance=1e-5):
    actual = torch.as_tensor(actual).reshape(expected.shape)
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance * float(expected.detach().abs().max()))


@pytest.mark.parametrize("contender", ["wptfast", "copy", *PEERS, *CONVOLUTIONS])
def test_forward(measure, case, contender, x):
    _, _, wavelet, level = case
    convolution = ConvWPT(WPT(wavelet, level))
    if contender == "wptfast":
        assert_agrees(measure("forward", wpt, x, wavelet, level), convolution(x))
    elif contender == "copy":
        assert torch.equal(measure("forward", torch.empty_like(x).copy_, x), x)
    elif contender in CONVOLUTIONS:
        assert_agrees(measure("forward", CONVOLUTIONS[contender](convolution), x), wpt(x, wavelet, level))
    else:
        peer = PEERS[contender](wavelet)
        nodes = measure("forward", peer.forward, peer.own(x), level)
        assert len(nodes) == case.rows * 2**level
        if peer.same_as:
            assert_agrees(nodes, wpt(x, peer.same_as, level, order="natural"))


@pytest.mark.parametrize("contender", ["wptfast", *PEERS, *CONVOLUTIONS])
def test_inverse(measure, case, contender, x):
    _, length, wavelet, level = case
    coeffs = wpt(x, wavelet, level)
    if contender == "wptfast":
        restored = measure("inverse", lambda: iwpt(coeffs, wavelet, length=length))
    elif contender in CONVOLUTIONS:
        restored = measure("inverse", CONVOLUTIONS[contender](ConvWPT(WPT(wavelet, level)).inverse), coeffs, length)
    else:
        peer = PEERS[contender](wavelet)
        *parents, leaves = (peer.forward(peer.own(x), depth) for depth in range(level + 1))
        restored = measure("inverse", peer.inverse, leaves, [nodes.shape[1] for nodes in parents])
    assert_agrees(restored, x)


@pytest.mark.parametrize("contender", ["wptfast", *CONVOLUTIONS])
def test_forward_and_backward(measure, case, contender, x):
    layer = WPT(case.wavelet, case.level, learnable=True)
    convolution, grad = ConvWPT(layer), torch.randn_like(layer(x))
    x.requires_grad_()

    def gradients(module):
        return torch.autograd.grad(module(x), (x, module.filters), grad)

    ours = contender == "wptfast"
    actual = measure("forward + backward", gradients, layer if ours else CONVOLUTIONS[contender](convolution))
    for mine, theirs in zip(actual, gradients(convolution if ours else layer), strict=True):
        assert_agrees(mine, theirs, 2e-3)
