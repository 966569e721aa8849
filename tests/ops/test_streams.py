"""What only a GPU can show: streams, graphs and devices."""

import pytest
import torch

from wptfast import wpt


def step(x, filters):
    coeffs = wpt(x, filters, 3)
    return coeffs.detach(), *torch.autograd.grad(coeffs, (x, filters), coeffs.detach())


def inputs(device):
    return [torch.randn(shape, device=device, requires_grad=True) for shape in [(4096, 1024), (8,)]]


def test_two_streams_at_once(gpu):
    work = [(torch.cuda.Stream(), inputs(gpu)) for _ in range(2)]
    torch.cuda.synchronize()
    results = []
    for stream, (x, filters) in work * 10:
        with torch.cuda.stream(stream):
            # The kernel reads what this stream has just written, so on any other it would race.
            results.append(step(x * 2, filters))
    torch.cuda.synchronize()
    for result, (_, (x, filters)) in zip(results, work * 10, strict=True):
        torch.testing.assert_close(result, step(x * 2, filters), rtol=0, atol=0)


def test_graph_capture(gpu):
    (x, filters), graph, stream = inputs(gpu), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step(x, filters)
    with torch.cuda.graph(graph, stream=stream):
        captured = step(x, filters)
    for _ in range(2):
        x.detach().normal_(), filters.detach().normal_()
        graph.replay()
        torch.testing.assert_close(captured, step(x, filters), rtol=0, atol=0)


def test_a_device_that_is_not_the_current_one(gpu):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    first = inputs(gpu)
    second = [tensor.detach().to("cuda:1").requires_grad_() for tensor in first]
    torch.testing.assert_close(step(*second), step(*first), check_device=False, rtol=1e-4, atol=1e-4)
    assert torch.cuda.current_device() == 0


def test_mixed_devices_are_refused(gpu):
    with pytest.raises(ValueError, match="same device"):
        wpt(torch.zeros(8, device=gpu), torch.ones(2), 1)
