"""Compares a ConvChain with the same layers in a plain nn.Sequential."""

import copy

import torch
from torch import nn


def plain_copy(chain):
    return nn.Sequential(*copy.deepcopy(list(chain)))


def randomise(module):
    """Moves every bias, scale and statistic off its initial value, where a mistake could hide."""
    with torch.no_grad():
        for name, tensor in module.state_dict().items():
            if name.endswith("running_var"):
                tensor.uniform_(0.5, 2)
            elif tensor.dim() == 1 and "filters" not in name:
                tensor.normal_()
    return module


def fused_calls(function):
    """The names of the chain ops that `function` calls."""
    with torch.autograd.profiler.profile(use_kineto=False) as profile:
        function()
    return [event.name.removeprefix("wptfast::") for event in profile.function_events if "::chain_" in event.name]


def one_step(module, x):
    """The output, the gradients for a fixed random cotangent, the buffers afterwards, and a prediction."""
    x = x.detach().requires_grad_()
    output = module(x)
    cotangent = torch.randn(output.shape, generator=torch.Generator().manual_seed(1)).to(output.dtype)
    named = {"input": x} | {name: p for name, p in module.named_parameters() if p.requires_grad}
    grads = torch.autograd.grad(output, list(named.values()), cotangent)
    with torch.no_grad():
        prediction = module.eval()(x)
    results = {"output": output.detach(), "prediction": prediction} | dict(module.named_buffers())
    return results | {f"gradient of {name}": grad for name, grad in zip(named, grads, strict=True)}


def assert_matches_torch(chain, x):
    """Bounds each error against float64 by a multiple of plain torch's own error in float32."""
    exact, plain = one_step(plain_copy(chain).double(), x.double()), one_step(plain_copy(chain), x)
    fused = one_step(chain, x)
    assert fused.keys() == exact.keys()
    for name, expected in exact.items():
        assert (fused[name].shape, fused[name].dtype) == (plain[name].shape, plain[name].dtype), name
        allowed = 10 * (plain[name] - expected).abs().max() + 2e-5 * expected.abs().max() + 1e-6
        assert (fused[name] - expected).abs().max() <= allowed, name
