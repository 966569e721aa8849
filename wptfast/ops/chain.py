"""A chain of convolution, batch normalisation, ReLU and max-pool stages as single CPU ops, in float32.

The ops name their chain by `Chain.key`, and take its tensors stage by stage, leaving out those that a stage lacks:
`parameters` are the weight, the bias and the normalisation's weight and bias; `statistics` are the running mean, the
running variance and the count of batches. Packed tensors hold the parameters, or their gradients, end to end.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from wptfast import _C

GROUP_WIDTH = _C.CHAIN_GROUP_WIDTH
CUMULATIVE = -1.0  # the momentum that torch writes as None

_metadata = attrgetter("is_cpu", "dtype", "shape")


class UnsupportedTensors(ValueError):
    """The tensors are not what the kernels read. Nothing has been changed when this is raised."""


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
        return json.dumps([self.stages, self.average])

    @cached_property
    def parameter_shapes(self) -> list[torch.Size]:
        return [
            torch.Size(shape)
            for stage in self.stages
            for shape in [
                (stage.outputs, stage.inputs, stage.kernel),
                *[(stage.outputs,)] * (stage.bias + 2 * stage.norm),
            ]
        ]

    @cached_property
    def parameter_sizes(self) -> list[int]:
        return [shape.numel() for shape in self.parameter_shapes]

    @cached_property
    def packed_size(self) -> int:
        return sum(self.parameter_sizes)

    @cached_property
    def parameter_metadata(self) -> list[tuple]:
        return [(True, torch.float32, shape) for shape in self.parameter_shapes]

    @cached_property
    def statistic_metadata(self) -> list[tuple]:
        running = [(True, torch.float32, (stage.outputs,)) for stage in self.stages if stage.norm]
        return [metadata for vector in running for metadata in (vector, vector, (True, torch.int64, ()))]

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


class _Layout(NamedTuple):
    chain: Chain
    plan: _C.ChainPlan
    output_shape: tuple[int, ...]
    trainable: bool  # every normalisation sees more than one value per channel


@lru_cache(maxsize=64)
def _parse(key: str) -> Chain:
    stages, average = json.loads(key)
    return Chain(tuple(Stage(*stage) for stage in stages), average)


@lru_cache(maxsize=256)
def _layout(key: str, shape: torch.Size) -> _Layout:
    chain = _parse(key)
    if len(shape) != 3 or shape[1] != chain.stages[0].inputs or 0 in shape:
        raise UnsupportedTensors(f"the chain takes (batch, {chain.stages[0].inputs}, length), not {tuple(shape)}")
    batch, _, length = shape
    trainable, remaining = True, length
    for stage in chain.stages:
        trainable &= not stage.norm or batch * remaining > 1
        remaining //= max(stage.pool, 1)
    if not remaining:
        raise UnsupportedTensors(f"the chain's pools leave nothing of a length of {length}")
    plan = _C.ChainPlan(chain.stages, chain.average, batch, length)
    return _Layout(chain, plan, chain.output_shape(batch, length), trainable)


def _addresses(tensors: Sequence[Tensor], metadata: list[tuple]) -> list[int]:
    if list(map(_metadata, tensors)) != metadata or not all(map(Tensor.is_contiguous, tensors)):
        raise UnsupportedTensors("the chain's tensors must be contiguous float32 on the CPU, in its stages' shapes")
    return list(map(Tensor.data_ptr, tensors))


def _dense(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    if _metadata(tensor) != (True, torch.float32, shape):
        raise UnsupportedTensors(
            f"expected float32 {tuple(shape)} on the CPU, not {tensor.dtype} {tuple(tensor.shape)}"
        )
    return tensor.contiguous()


def _forward(x: Tensor, parameters: list[Tensor], statistics: list[Tensor], key: str) -> tuple[Tensor, Tensor]:
    chain, plan, output_shape, trainable = _layout(key, x.shape)
    if not trainable:
        raise UnsupportedTensors("batch normalisation needs more than one value per channel")
    x = _dense(x, x.shape)
    addresses = _addresses(parameters, chain.parameter_metadata), _addresses(statistics, chain.statistic_metadata)
    output, saved = x.new_empty(output_shape), x.new_empty(plan.saved_floats)
    plan.forward(*addresses, x.data_ptr(), output.data_ptr(), saved.data_ptr())
    return output, saved


def _backward(
    output_grad: Tensor, saved: Tensor, parameters: list[Tensor], key: str, shape: list[int], needs_input_grad: bool
) -> tuple[Tensor, Tensor]:
    chain, plan, output_shape, _ = _layout(key, torch.Size(shape))
    output_grad, saved = _dense(output_grad, output_shape), _dense(saved, (plan.saved_floats,))
    addresses = _addresses(parameters, chain.parameter_metadata)
    input_grad, packed_grads = _backward_fake(output_grad, saved, parameters, key, shape, needs_input_grad)
    scratch = saved.new_empty(plan.backward_floats)
    input_address = input_grad.data_ptr() if needs_input_grad else 0
    plan.backward(
        addresses, output_grad.data_ptr(), saved.data_ptr(), input_address, packed_grads.data_ptr(), scratch.data_ptr()
    )
    return input_grad, packed_grads


def _run_prediction(layout: _Layout, x: Tensor, parameters: list[int], statistics: list[int]) -> Tensor:
    x = _dense(x, x.shape)
    workers = min(torch.get_num_threads(), -(-layout.output_shape[0] // GROUP_WIDTH))
    output, scratch = x.new_empty(layout.output_shape), x.new_empty(layout.plan.predict_floats(workers))
    layout.plan.predict(parameters, statistics, x.data_ptr(), output.data_ptr(), scratch.data_ptr(), workers)
    return output


def _predict(x: Tensor, parameters: list[Tensor], statistics: list[Tensor], key: str) -> Tensor:
    layout = _layout(key, x.shape)
    addresses = _addresses(parameters, layout.chain.parameter_metadata)
    return _run_prediction(layout, x, addresses, _addresses(statistics, layout.chain.statistic_metadata))


def _predict_packed(x: Tensor, packed: Tensor, key: str) -> Tensor:
    layout = _layout(key, x.shape)
    packed = _dense(packed, (layout.chain.packed_size,))
    return _run_prediction(layout, x, layout.plan.packed(packed.data_ptr()), [])


def _predict_fake(x: Tensor, *arguments: object) -> Tensor:
    return x.new_empty(_parse(arguments[-1]).output_shape(x.shape[0], x.shape[2]))


def _forward_fake(x: Tensor, parameters: list[Tensor], statistics: list[Tensor], key: str) -> tuple[Tensor, Tensor]:
    _, plan, output_shape, _ = _layout(key, torch.Size(map(int, x.shape)))
    return x.new_empty(output_shape), x.new_empty(plan.saved_floats)


def _backward_fake(
    output_grad: Tensor, saved: Tensor, parameters: list[Tensor], key: str, shape: list[int], needs_input_grad: bool
) -> tuple[Tensor, Tensor]:
    return saved.new_empty(shape if needs_input_grad else [0]), saved.new_empty(_parse(key).packed_size)


_OPS = {
    # Returns the output and what the backward op needs; updates the running statistics.
    "chain_forward(Tensor x, Tensor[] parameters, Tensor(a!)[] statistics, str key) -> (Tensor, Tensor)": (
        _forward,
        _forward_fake,
    ),
    # Returns the input's gradient (empty unless needed) and the parameters', packed. `shape` is the input's.
    "chain_backward(Tensor output_grad, Tensor saved, Tensor[] parameters, str key, int[] shape, bool needs_input_grad)"
    " -> (Tensor, Tensor)": (_backward, _backward_fake),
    "chain_predict(Tensor x, Tensor[] parameters, Tensor[] statistics, str key) -> Tensor": (_predict, _predict_fake),
    # For a chain without normalisation, which has been folded into its convolutions.
    "chain_predict_packed(Tensor x, Tensor packed, str key) -> Tensor": (_predict_packed, _predict_fake),
}
_library = torch.library.Library("wptfast", "FRAGMENT")
for _schema, (_kernel, _fake) in _OPS.items():
    _name = _library.define(_schema)
    _library.impl(_name, _kernel, "CompositeExplicitAutograd")
    _library.impl(_name, _fake, "Meta")

chain_forward = torch.ops.wptfast.chain_forward.default
chain_backward = torch.ops.wptfast.chain_backward.default
chain_predict = torch.ops.wptfast.chain_predict.default
chain_predict_packed = torch.ops.wptfast.chain_predict_packed.default
