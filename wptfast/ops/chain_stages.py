"""Describes a chain of convolution, batch normalisation, ReLU and max-pool stages to the fused ops.

Its tensors go stage by stage, leaving out those that a stage lacks: `parameters` are the weight, the bias and the
normalisation's weight and bias; `statistics` are the running mean, the running variance and the count of batches. A
packed tensor holds the parameters, or their gradients, end to end.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

CUMULATIVE = -1.0  # the momentum that torch writes as None


class Stage(NamedTuple):
    """A convolution that keeps the length, then what is switched on of normalisation, ReLU and a max-pool."""

    inputs: int
    outputs: int
    kernel: int
    bias: bool
    norm: bool = False
    relu: bool = False
    pool: int = 1
    eps: float = 0.0
    momentum: float = 0.0


@dataclass(frozen=True)
class Chain:
    """Maps (batch, channels, length) to the same axes or, with `average`, to (batch, channels)."""

    stages: tuple[Stage, ...]
    average: bool

    @cached_property
    def key(self) -> str:
        """The chain as one string, which crosses the dispatcher far faster than a hundred numbers."""
        return json.dumps([self.stages, self.average], separators=(",", ":"))

    @staticmethod
    @lru_cache(maxsize=64)
    def from_key(key: str) -> "Chain":
        stages, average = json.loads(key)
        return Chain(tuple(Stage(*stage) for stage in stages), average)

    @cached_property
    def parameter_shapes(self) -> list[torch.Size]:
        return [
            torch.Size(shape)
            for stage in self.stages
            for shape in [
                (stage.outputs, stage.inputs, stage.kernel),
                *[(stage.outputs,)] * (bool(stage.bias) + 2 * bool(stage.norm)),
            ]
        ]

    @cached_property
    def parameter_sizes(self) -> list[int]:
        return [shape.numel() for shape in self.parameter_shapes]

    @cached_property
    def packed_size(self) -> int:
        return sum(self.parameter_sizes)

    def output_shape(self, batch: int, length: int) -> tuple[int, ...]:
        for stage in self.stages:
            length //= stage.pool
        return (batch, self.stages[-1].outputs) if self.average else (batch, self.stages[-1].outputs, length)

    def unpack(self, packed: Tensor) -> list[Tensor]:
        """Views of a packed tensor, shaped like the parameters."""
        pieces = zip(packed.split_with_sizes(self.parameter_sizes), self.parameter_shapes, strict=True)
        return [piece if len(shape) == 1 else piece.view(*shape) for piece, shape in pieces]

    def reference(self, x: Tensor, parameters: Sequence[Tensor]) -> Tensor:
        """The training pass in plain torch, without the running statistics: for gradients of gradients."""
        remaining = iter(parameters)
        for stage in self.stages:
            x = F.conv1d(x, next(remaining), next(remaining) if stage.bias else None, padding="same")
            if stage.norm:
                x = F.batch_norm(x, None, None, next(remaining), next(remaining), training=True, eps=stage.eps)
            x = F.max_pool1d(x.relu() if stage.relu else x, stage.pool)
        return x.mean(2) if self.average else x
