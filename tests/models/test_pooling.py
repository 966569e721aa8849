import pytest
import torch
from torch.autograd import forward_ad

from wptfast.nn.pooling import PairMaxPool


@pytest.mark.parametrize("width", [2, 16, 17])
@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
def test_equals_torch_with_ties_and_an_in_place_relu(width, layout):
    generator = torch.Generator().manual_seed(0)
    image = torch.randint(-3, 4, (3, 5, 4, width), generator=generator).bfloat16().contiguous(memory_format=layout)
    grad = torch.randn(3, 5, 4, width // 2, generator=generator).bfloat16()

    def run(pool):
        pooled = pool(image.requires_grad_()).relu_()
        return pooled, *torch.autograd.grad(pooled, image, grad)

    torch.testing.assert_close(run(PairMaxPool()), run(torch.nn.MaxPool2d((1, 2))), rtol=0, atol=0)


def test_forward_mode_and_a_single_image_get_torchs_pool():
    image = torch.randn(2, 3, 4, 6, generator=torch.Generator().manual_seed(0)).bfloat16().requires_grad_()
    expected = torch.nn.MaxPool2d((1, 2))(image)
    assert torch.equal(PairMaxPool()(image[0]), expected[0])
    with forward_ad.dual_level():
        pooled = PairMaxPool()(forward_ad.make_dual(image, image.detach()))
        assert torch.equal(forward_ad.unpack_dual(pooled).tangent, expected)
