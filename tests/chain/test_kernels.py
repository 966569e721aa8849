import pytest
import torch
from chain.oracle import assert_matches_torch, fused_calls, one_step, plain_copy, randomise
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from wptfast.models import create_model
from wptfast.nn.chain import ConvChain, conv_unit
from wptfast.ops import chain as ops
from wptfast.ops.chain_stages import Chain, Stage

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


def light_layers(name="light", **options):
    return randomise(create_model(name, num_classes=10, **options).layers)


@st.composite
def chains(draw):
    channels = inputs = draw(st.integers(1, 9))
    layers, shortest = [], 1
    for _ in range(draw(st.integers(1, 3))):
        outputs, kernel, pool = (
            draw(st.integers(1, 9)),
            draw(st.sampled_from([1, 2, 3, 4, 11])),
            draw(st.integers(1, 3)),
        )
        layers.append(nn.Conv1d(channels, outputs, kernel, padding="same", bias=draw(st.booleans())))
        if draw(st.booleans()):
            layers.append(nn.BatchNorm1d(outputs, eps=1e-3, momentum=draw(st.sampled_from([0.1, 1.0, None]))))
        layers += draw(st.permutations([nn.ReLU()] * draw(st.booleans()) + [nn.MaxPool1d(pool)] * (pool > 1)))
        channels, shortest = outputs, shortest * pool
    layers += [nn.AdaptiveAvgPool1d(1), nn.Flatten()] * draw(st.booleans())
    batch = draw(st.integers(1, 40))
    return ConvChain(*layers), (batch, inputs, shortest * (1 + (batch == 1)) + draw(st.integers(0, 40)))


@settings(max_examples=80)
@given(chains(), st.integers(0, 2**16))
def test_any_chain_matches_torch(instruction_set, chain_and_shape, seed):
    chain, shape = chain_and_shape
    torch.manual_seed(seed)
    for layer in chain:
        getattr(layer, "reset_parameters", lambda: None)()
    assert_matches_torch(randomise(chain), torch.randn(shape))


@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [
        ("light", {}, (32, 16, 64)),
        ("light", {}, (1, 16, 64)),
        ("light", {"depth": 3}, (75, 16, 63)),
        ("light", {"depth": 6, "first_kernel": 31}, (5, 16, 64)),
        ("light", {"level": 0}, (3, 1, 1024)),
        ("light-1", {"in_channels": 2, "level": 3}, (17, 16, 128)),
        ("light-4", {}, (11, 16, 64)),
        ("light-6", {}, (4, 16, 32)),
    ],
)
def test_light_models_match_torch(instruction_set, name, options, shape):
    assert_matches_torch(light_layers(name, **options), torch.randn(shape))


def test_a_light_model_is_one_call_each_way():
    assert fused_calls(lambda: one_step(light_layers(), torch.randn(4, 16, 64))) == [
        "chain_forward",
        "chain_backward",
        "chain_predict",
    ]


def test_a_large_offset_does_not_cancel_the_variance(instruction_set):
    assert_matches_torch(ConvChain(nn.Conv1d(1, 2, 1), nn.BatchNorm1d(2)), 1000 + torch.randn(20, 1, 500))


def test_the_first_of_equal_values_wins_a_pool(instruction_set):
    assert_matches_torch(ConvChain(nn.Conv1d(2, 3, 1), nn.MaxPool1d(3)), torch.ones(5, 2, 10))


def test_strided_input_and_a_broadcast_gradient():
    chain, x = light_layers(), torch.randn(64, 32, 6).permute(2, 1, 0)[:, ::2].requires_grad_()
    expected, found = (torch.autograd.grad(module(x).sum(), x) for module in (plain_copy(chain), chain))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-3)


def test_parameters_may_be_unaligned_views_of_one_buffer(instruction_set):
    chain = light_layers(depth=3)
    flat = torch.cat([torch.zeros(1), nn.utils.parameters_to_vector(chain.parameters())]).detach()
    nn.utils.vector_to_parameters(flat[1:], chain.parameters())
    assert_matches_torch(chain, torch.randn(3, 16, 16))


@pytest.mark.parametrize("batch", [3, 16, 21])
def test_nan_spreads_as_in_torch(instruction_set, batch):
    chain = randomise(ConvChain(*conv_unit(2, 5, 3), nn.MaxPool1d(2), *conv_unit(5, 3, 3)))
    x = torch.randn(batch, 2, 20)
    x[-1, 0, -1] = x[0, 1, 4] = torch.nan
    with torch.no_grad():
        torch.testing.assert_close(chain.eval()(x), plain_copy(chain)(x), equal_nan=True)
        assert chain(x)[1].isfinite().all()
    torch.testing.assert_close(one_step(plain_copy(chain).train(), x), one_step(chain.train(), x), equal_nan=True)


def test_results_do_not_depend_on_the_threads():
    x, default, results = torch.randn(200, 16, 64), torch.get_num_threads(), []
    try:
        for threads in (1, 2, 3):
            torch.set_num_threads(threads)
            torch.manual_seed(0)
            results.append(one_step(light_layers("light-5", depth=3), x))
    finally:
        torch.set_num_threads(default)
    torch.testing.assert_close(results[1:], [results[0]] * 2, atol=0, rtol=0)


def small_call():
    chain = Chain((Stage(2, 3, 3, bias=True, norm=True, relu=True, pool=2, eps=1e-5, momentum=0.1),), False)
    parameters = [torch.randn(shape) for shape in chain.parameter_shapes]
    return [torch.randn(4, 2, 8), parameters, [torch.zeros(3), torch.ones(3), torch.tensor(0)], chain.key]


def test_the_ops_are_registered_correctly():
    x, _, _, key = arguments = small_call()
    output, saved = ops.chain_forward(*arguments)
    packed_key = Chain((Stage(2, 3, 1, bias=True),), True).key
    for op, call in [
        (ops.chain_forward, arguments),
        (ops.chain_predict, arguments),
        (ops.chain_backward, (output, saved.nan_to_num(), key, list(x.shape), True)),
        (ops.chain_classify, (x[:, 0], torch.randn(9), packed_key, torch.ones(2), 1, True)),
    ]:
        torch.library.opcheck(op, tuple(call), test_utils=("test_schema", "test_faketensor"))


@pytest.mark.parametrize(
    ("position", "spoil"),
    [
        (0, lambda x: x.double()),
        (0, lambda x: x[:, :1]),
        (0, lambda x: x[..., :1]),
        (0, lambda x: x[:0]),
        (1, lambda parameters: parameters[:-1]),
        (1, lambda parameters: [parameters[0][:2], *parameters[1:]]),
        (1, lambda parameters: [*parameters[:-1], torch.ones(1).expand(3)]),
        (1, lambda parameters: [parameters[0].double(), *parameters[1:]]),
        (1, lambda parameters: [parameters[0].to("meta"), *parameters[1:]]),
        (2, lambda statistics: [*statistics[:2], statistics[2].int()]),
    ],
)
@pytest.mark.parametrize("op", [ops.chain_forward, ops.chain_predict])
def test_the_ops_refuse_tensors_that_do_not_fit(op, position, spoil):
    arguments = small_call()
    op(*arguments)
    arguments[position] = spoil(arguments[position])
    with pytest.raises(ops.UnsupportedTensors):
        op(*arguments)


def test_python_and_the_kernel_read_a_flag_alike():
    stages = Stage(1, 1, 1, bias=2), Stage(1, 64, 63, bias=False)
    parameters = [torch.ones(1, 1, 1), torch.ones(1), torch.ones(1), torch.ones(64, 1, 63)]
    with pytest.raises(ops.UnsupportedTensors):
        ops.chain_predict(torch.ones(1, 1, 4), parameters, [], Chain(stages, False).key)
