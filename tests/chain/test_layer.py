"""A ConvChain does what an nn.Sequential does, whichever path it takes."""

import copy
import pickle

import pytest
import torch
from chain.oracle import assert_matches_torch, fused_calls, plain_copy, randomise
from torch import nn
from torch.autograd import forward_ad
from torch.nn.utils import parametrizations, prune
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

from wptfast.nn.chain import ConvChain, conv_unit

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit:DeprecationWarning")


@pytest.fixture
def x():
    return torch.randn(5, 3, 12)


@pytest.fixture
def chain(x):
    """A chain that has already read its layers."""
    layers = [nn.Conv1d(3, 4, 3, padding=1), nn.BatchNorm1d(4), nn.ReLU(), nn.MaxPool1d(2), *conv_unit(4, 4, 3)]
    layers += [nn.AdaptiveAvgPool1d(1), nn.Flatten()]
    chain = randomise(ConvChain(*layers))
    chain(x)
    return chain


def assert_same(use, chain):
    """`use` gives the same result, and leaves the same state, with the plain layers."""
    plain = plain_copy(chain)
    torch.testing.assert_close(use(chain), use(plain), atol=1e-4, rtol=1e-3)
    torch.testing.assert_close(chain.state_dict(), plain.state_dict())


def step(module, x):
    output = module(x)
    output.square().sum().backward()
    return output, [parameter.grad for parameter in module.parameters()]


class Doubled(nn.ReLU):
    def forward(self, x):
        return 2 * x


EDITS = {
    "replaced layer": lambda m: m.__setitem__(2, nn.Tanh()),
    "inserted layer": lambda m: m.insert(4, nn.Sigmoid()),
    "deleted layer": lambda m: m.__delitem__(1),
    "scripted layer": lambda m: m.insert(7, torch.jit.script(nn.Linear(6, 6))),
    "repeated layer": lambda m: m.insert(7, m[4]),
    "subclass": lambda m: setattr(m[2], "__class__", Doubled),
    "patched forward": lambda m: setattr(m[2], "forward", torch.tanh),
    "patched convolution": lambda m: setattr(m[0], "_conv_forward", lambda x, w, b: torch.conv1d(x, w.sin(), b)),
    "hidden weight": lambda m: vars(m[0]).update(weight=m[0].weight.sin()),
    "new parameter table": lambda m: setattr(m[0], "_parameters", nn.Conv1d(3, 4, 3)._parameters),
    "stride": lambda m: setattr(m[0], "stride", (2,)),
    "dilation": lambda m: setattr(m[0], "dilation", (2,)),
    "padding": lambda m: setattr(m[4], "padding", (0,)),
    "padding mode": lambda m: setattr(m[0], "padding_mode", "circular"),
    "no bias": lambda m: setattr(m[0], "bias", None),
    "new weight": lambda m: setattr(m[0], "weight", nn.Parameter(torch.randn(4, 3, 5))),
    "new data": lambda m: setattr(m[0].weight, "data", torch.randn(4, 3, 3)),
    "reshaped data": lambda m: setattr(m[0].weight, "data", m[0].weight.data.flatten()[:12].view(4, 3, 1)),
    "transposed data": lambda m: setattr(m[0].weight, "data", m[0].weight.data.transpose(1, 2)),
    "new statistics": lambda m: setattr(m[1], "running_mean", torch.ones(4)),
    "eps": lambda m: setattr(m[1], "eps", 0.5),
    "momentum": lambda m: setattr(m[1], "momentum", None),
    "untracked statistics": lambda m: setattr(m[1], "track_running_stats", False),
    "overlapping pool": lambda m: setattr(m[3], "stride", 1),
    "wider average": lambda m: setattr(m[7], "output_size", 2),
    "one normalisation in eval": lambda m: m[1].eval(),
    "eval with gradients": lambda m: m.eval(),
    "frozen convolution": lambda m: m[0].requires_grad_(False),
    "pruning": lambda m: prune.l1_unstructured(m[0], "weight", 0.5),
    "parametrization": lambda m: parametrizations.weight_norm(m[4]),
    "forward hook": lambda m: m[2].register_forward_hook(lambda _, __, output: -output),
    "forward pre-hook": lambda m: m[4].register_forward_pre_hook(lambda _, inputs: inputs[0].square()),
    "backward hook": lambda m: m[4].register_full_backward_hook(lambda _, grads, __: (2 * grads[0],)),
    "backward pre-hook": lambda m: m[4].register_full_backward_pre_hook(lambda _, grads: (2 * grads[0],)),
    "tensor hook": lambda m: m[0].weight.register_hook(lambda grad: -grad),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_edits_take_effect(chain, x, edit):
    def use(module):
        torch.manual_seed(1)
        edit(module)
        return step(module, x)

    assert_same(use, chain)


def under_autocast(module, x):
    with torch.autocast("cpu"):
        return module(x)


def with_global_hook(module, x):
    def negate(layer, _, output):
        return -output if isinstance(layer, nn.ReLU) else None

    with nn.modules.module.register_module_forward_hook(negate):
        return module(x)


def second_derivative(module, x):
    (grad,) = torch.autograd.grad(module(x.requires_grad_()).square().sum(), x, create_graph=True)
    return torch.autograd.grad(grad.square().sum(), [x, module[0].weight, module[1].weight])


def backward_twice(module, x):
    loss = module(x).square().sum()
    loss.backward(retain_graph=True)
    loss.backward()
    return module[0].weight.grad


def forward_mode(module, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(module(forward_ad.make_dual(x, x.sin()))).tangent


def counted_flops(module, x):
    with FlopCounterMode(display=False) as counter:
        module(x)
    return counter.get_total_flops()


USES = {
    "float64": lambda m, x: step(m.double(), x.double()),
    "autocast": under_autocast,
    "global hook": with_global_hook,
    "second derivative": second_derivative,
    "backward twice": backward_twice,
    "two passes, one backward": lambda m, x: torch.autograd.grad((m(x) * m(-x[:3]).sum()).sum(), m[0].weight),
    "output changed in place": lambda m, x: torch.autograd.grad(m(x).mul_(2).sum(), m[0].weight),
    "vectorised jacobian": lambda m, x: torch.autograd.functional.jacobian(m, x, vectorize=True),
    "forward mode": forward_mode,
    "func.grad": lambda m, x: torch.func.grad(lambda x: m.eval()(x).sum())(x),
    "func.jvp": lambda m, x: torch.func.jvp(m.eval().requires_grad_(False), (x,), (x.sin(),)),
    "vmap": lambda m, x: torch.vmap(m.eval().requires_grad_(False))(torch.stack([x, -x])),
    "functional_call": lambda m, x: torch.func.functional_call(m, {"0.weight": torch.ones(4, 3, 3)}, x),
    "checkpoint": lambda m, x: torch.autograd.grad(checkpoint(m, x, use_reentrant=False).sum(), m[0].weight),
    "training without gradients": lambda m, x: torch.no_grad()(m)(x),
    "inference mode": lambda m, x: torch.inference_mode()(m.eval())(x),
    "empty batch": lambda m, x: torch.no_grad()(m.eval())(x[:0]),
    "dispatch mode": counted_flops,
    "trace": lambda m, x: torch.jit.trace(m.eval(), x)(-x[:2]),
    "meta device": lambda m, x: copy.deepcopy(m).to("meta")(x.to("meta")).shape,
    "fx": lambda m, x: torch.fx.symbolic_trace(m)(x),
    "export": lambda m, x: torch.export.export(m.eval(), (x,)).module()(x),
    "compile": lambda m, x: torch.compile(m, backend="eager", fullgraph=True)(x),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_torchs_features_work(chain, x, use):
    assert_same(lambda module: use(module, x.clone()), chain)


def test_other_layers_may_stand_between_runs(x):
    chain = randomise(ConvChain(nn.BatchNorm1d(3), *conv_unit(3, 4, 3), nn.Tanh(), *conv_unit(4, 2, 1), nn.Flatten()))
    assert fused_calls(lambda: chain(x)) == ["chain_forward"] * 2
    assert_matches_torch(chain, x)


def test_the_op_returns_when_a_hook_is_removed(chain, x):
    with chain[0].register_forward_hook(lambda *_: None):
        assert fused_calls(lambda: chain(x)) == []
    assert fused_calls(lambda: chain(x)) == ["chain_forward"]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda chain: pickle.loads(pickle.dumps(chain))])
def test_a_copy_watches_its_own_layers(chain, x, duplicate):
    twin = duplicate(chain)
    twin[1].eps = 0.5
    assert_matches_torch(twin, x)


def test_a_weight_changed_before_backward_is_noticed(chain, x):
    loss = chain(x).sum()
    chain[4].weight.detach().add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    ("shape", "message"), [((1, 3, 2), "more than 1 value per channel"), ((2, 4, 8), "channels"), ((2, 3, 1), "size")]
)
def test_bad_input_gets_torchs_own_error(chain, shape, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        chain(torch.randn(shape))


def test_the_pullback_gives_autograds_gradients_end_to_end(chain, x):
    plain = plain_copy(chain)
    expected, grads = step(plain, x)
    output, pullback = chain.forward_with_pullback(x)
    torch.testing.assert_close(output, expected)
    torch.testing.assert_close(pullback(2 * output), torch.cat([g.flatten() for g in grads]), atol=1e-4, rtol=1e-3)
    torch.testing.assert_close(chain.state_dict(), plain.state_dict())


@pytest.mark.parametrize("edit", ["inserted layer", "repeated layer", "forward hook", "eval with gradients"])
def test_the_pullback_declines_what_it_cannot_do(chain, x, edit):
    EDITS[edit](chain)
    assert chain.forward_with_pullback(x) is None
