"""Max-pooling of neighbouring pairs, without the index tensor that torch's keeps for its backward pass."""

from typing import Any

import torch
from torch import Tensor, nn

from wptfast.ops.eager import is_untransformed


def _pairs(image: Tensor) -> tuple[Tensor, ...]:
    """Even and odd columns, each (batch, height, width / 2, channels)."""
    return image.movedim(1, -1).unflatten(2, (-1, 2)).unbind(3)


class _MaxOfPairs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, image: Tensor) -> Tensor:
        even, odd = _pairs(image)
        ctx.save_for_backward(odd - even)
        batch, height, width, channels = even.shape
        pooled = torch.empty(
            batch, channels, height, width, dtype=image.dtype, device=image.device, memory_format=torch.channels_last
        )
        torch.maximum(even, odd, out=pooled.movedim(1, -1))
        return pooled

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        grad = grad.movedim(1, -1)
        # ReLU's backward is the one vectorised select by sign. A tie goes to the even column, as in torch.
        to_odd = torch.ops.aten.threshold_backward(grad, *ctx.saved_tensors, 0)
        return torch.stack([grad - to_odd, to_odd], 3).flatten(2, 3).movedim(-1, 1)


class PairMaxPool(nn.MaxPool2d):
    """`nn.MaxPool2d((1, 2))`, which takes a tenth of a WPT-CNN step in bfloat16 on a CPU; there this is faster."""

    def __init__(self) -> None:
        super().__init__((1, 2))

    def forward(self, image: Tensor) -> Tensor:
        gains = is_untransformed(image) and image.is_cpu and image.dtype == torch.bfloat16 and image.requires_grad
        if gains and image.dim() == 4 and image.shape[-1] % 2 == 0:
            return _MaxOfPairs.apply(image)
        return super().forward(image)
