import numpy as np
import pytest
import pywt
import torch
import torch.nn.functional as F

from wptfast.errors import InputError
from wptfast.models import count_flops, count_parameters, create_model
from wptfast.models.compact import default_filters
from wptfast.ops.profile import band_profile

COARSE, FINE = default_filters()


def signals(*shape):
    """Coloured and impulsive enough for the clip and the floor to matter."""
    white = torch.randn(shape, generator=torch.Generator().manual_seed(0)) ** 3
    return white + white.roll(1, -1)


def packets(signal, low, level):
    low = low.double().tolist()
    high = [tap * (-1) ** (index + 1) for index, tap in enumerate(low[::-1])]
    wavelet = pywt.Wavelet(filter_bank=[low, high, low[::-1], high[::-1]])
    tree = pywt.WaveletPacket(signal, wavelet, "periodization", maxlevel=level)
    return np.stack([node.data for node in tree.get_level(level, "freq")]) if level else signal[None]


def expected_profile(signal, level, revision):
    standard = ((signal - signal.mean()) / signal.std()).clip(-3, 3)
    coarse = packets(standard, COARSE, 3) if revision == 1 else packets(standard, COARSE, 4)[:14]
    fine_levels = level - (3 if revision == 1 else 4)
    powers = np.stack([(packets(band, FINE, fine_levels) ** 2).mean(1) for band in coarse])
    rising = np.concatenate([row[::-1] if band % 2 else row for band, row in enumerate(powers)])
    spectrum = np.log(rising + (0.01 if revision == 1 else 1e-4 * (rising.mean() + 1e-4)))
    levels = abs(coarse).mean(1) + 1e-4
    envelope, stride = (abs(coarse).T / levels).mean(1) - 1, max(1, len(signal) // 1024)
    if revision == 1:
        impulsiveness = 4 * np.log(np.pi / 2 * levels**2 / powers.mean(1))
    else:
        impulsiveness = 2 * abs(coarse) @ envelope / levels / len(envelope) / np.sqrt(np.mean(envelope**2) + 1e-4)
    envelope = envelope[: len(envelope) // stride * stride].reshape(-1, stride).mean(1)
    rhythm = np.log((packets(envelope, FINE, 4) ** 2).mean(1) + 0.01 / 3)
    return np.concatenate([spectrum - spectrum.mean(), impulsiveness, rhythm])


@pytest.mark.parametrize(("samples", "level"), [(128, 7), (1001, 4), (1024, 7), (2048, 7), (5003, 7), (16384, 8)])
@pytest.mark.parametrize("revision", [1, 2])
def test_the_profile_matches_pywavelets_fused_or_not(instruction_set, samples, level, revision):
    x = signals(11, samples) + 3
    expected = torch.from_numpy(np.stack([expected_profile(row, level, revision) for row in x[::5].double().numpy()]))
    fused, composed = (
        band_profile(x, COARSE, FINE, level, revision),
        band_profile(x.double(), COARSE.double(), FINE.double(), level, revision),
    )
    torch.testing.assert_close(composed[::5], expected, atol=1e-5, rtol=0)
    torch.testing.assert_close(fused.double(), composed, atol=1e-4, rtol=0)


def test_impulsiveness_marks_the_bands_that_impacts_ring_in():
    torch.manual_seed(0)
    noise, bursts = torch.randn(2, 16384)
    bursts = torch.fft.irfft(torch.fft.rfft(bursts * (torch.arange(16384) % 1024 < 128)) * (torch.arange(8193) > 4096))
    # The band at the edge has some of both.
    quiet, _, ringing = band_profile(noise + 5 * bursts, COARSE, FINE, 7)[112:126].split([7, 1, 6])
    assert ringing.min() > 2 * quiet.max()


def test_the_profile_takes_any_layout_and_keeps_rows_apart():
    x = signals(600, 5, 2).permute(1, 2, 0)
    expected = band_profile(x.double(), COARSE.double(), FINE.double(), 7).float()
    x[0, 0], x[1, 1, 7] = 2.5, torch.nan
    found = band_profile(x, COARSE, FINE, 7)
    torch.testing.assert_close(found[2:], expected[2:], atol=1e-4, rtol=0)
    torch.testing.assert_close(found[0], band_profile(x[0].requires_grad_(), COARSE, FINE, 7), atol=1e-4, rtol=0)
    assert found[1, 1].isnan().all()
    assert band_profile(x[:0], COARSE, FINE, 7).shape == (0, 2, 142)


@pytest.mark.parametrize(
    "change",
    [{0: torch.zeros(2, 0)}, {0: torch.zeros(256).double()}, {1: torch.ones(3)}, {2: torch.ones(3, 8)}, {3: 3}, {4: 3}],
)
def test_the_op_refuses_what_its_kernel_cannot_read(change):
    arguments = dict(enumerate([torch.zeros(256), COARSE, FINE, 7, 2])) | change
    with pytest.raises(InputError):
        torch.ops.wptfast.band_profile(*arguments.values())


def test_the_first_filter_is_sharper_than_a_daubechies_of_its_length():
    ours, daubechies = (abs(np.fft.rfft(taps, 1000)[250:]) ** 2 for taps in (COARSE, pywt.Wavelet("db10").dec_lo))
    assert ours.sum() < 0.5 * daubechies.sum()


@pytest.mark.parametrize(("classes", "channels"), [(2, 1), (10, 1), (16, 1), (5, 2), (10, 2), (4, 3), (10, 3)])
def test_it_keeps_within_its_budget(classes, channels):
    model = create_model("compact", num_classes=classes, in_channels=channels, learnable=True)
    stored = [*model.parameters(), *model.means.state_dict().values()]
    assert 7000 < count_parameters(model) < sum(map(torch.numel, stored)) <= 8000


@pytest.mark.parametrize(("classes", "channels", "width"), [(40, 1, 40), (10, 4, 16)])
def test_beyond_its_budget_neither_head_is_cut_down(classes, channels, width):
    model = create_model("compact", num_classes=classes, in_channels=channels)
    assert (model.layers[0].out_channels, model.means.weight.shape[1]) == (width, 56 + 30)


def test_each_sensors_gain_and_offset_change_nothing():
    model, x = create_model("compact", num_classes=4, in_channels=2).eval(), signals(5, 2, 1024)
    moved = (x + 100) * torch.tensor([[1e-7], [3e4]])
    torch.testing.assert_close(model.frozen()(moved)[0], model(x), atol=1e-4, rtol=0)


def test_disturbance_moves_a_tone_by_a_few_bands():
    torch.manual_seed(0)
    model = create_model("compact", num_classes=4)
    tone = torch.sin(torch.pi * 88.5 / 128 * torch.arange(4096))
    bands = model.bands(tone.expand(200, -1))

    def peaks(profiles):
        return profiles[:, 16:112, 0].argmax(1) + 16.0

    assert abs(peaks(bands) - 88).max() <= 1
    assert abs(peaks(model.disturb(bands, torch.zeros(200))) - 88).max() <= 1
    disturbed = model.disturb(bands, torch.ones(200))
    assert 1 < peaks(disturbed).std() < 4
    assert torch.equal(disturbed[:, 112:126], bands[:, 112:126])


def test_disturbance_changes_the_tempo():
    torch.manual_seed(0)
    model = create_model("compact", num_classes=4)
    bands = model.bands(torch.randn(200, 4096) * (1.1 + torch.sin(2 * torch.pi * 11 / 4096 * torch.arange(4096))))
    assert bands[:, 126:].argmax(1).unique().tolist() == [5]
    assert torch.equal(model.disturb(bands, torch.zeros(200))[:, 126:], bands[:, 126:])
    beats = model.disturb(bands, torch.ones(200))[:, 126:].argmax(1) + 0.5
    assert beats.log().std() == pytest.approx(0.4, abs=0.1)


def test_the_frozen_model_has_both_heads_and_follows_a_hook():
    torch.manual_seed(0)
    model, x = create_model("compact", num_classes=4, in_channels=2).eval(), signals(5, 2, 1024)
    without_means, weight, bias = model(x), torch.randn(2, 86, 9) / 4, torch.randn(9)
    model.means.assign(weight, bias, torch.tensor([[-1], [0.5]]).expand(2, 284))
    spectrum, rest = model.features(x).clamp(-1, 0.5).view(5, 2, 142).split([112, 30], 2)
    sums, shares = (
        F.conv1d(one.reshape(10, 1, 112), torch.tensor([[[1.0, 3, 3, 1]]]), stride=2, padding=1).view(5, 2, 56)
        for one in (spectrum, torch.ones_like(spectrum))
    )
    scores = torch.cat([sums / shares, rest], 2).flatten(1) @ weight.flatten(0, 1) + bias
    noisy = scores[:, 8:].sigmoid()
    expected = without_means + (1 - noisy) * scores[:, :4] + noisy * scores[:, 4:8]
    torch.testing.assert_close(model(x), expected)
    model.soften(4)
    torch.testing.assert_close(model.frozen()(x)[0], expected / 4)
    model.means.register_forward_hook(lambda *call: 0 * call[2])
    torch.testing.assert_close(model.frozen()(x)[0], without_means / 4)


def test_the_class_means_follow_a_state_that_is_swapped_in():
    trained, fresh = (create_model("compact", num_classes=3).eval() for _ in range(2))
    trained.means.assign(torch.randn(1, 86, 7), torch.randn(7), torch.tensor([[-1.0], [1]]).expand(2, 142))
    x = signals(2, 1, 1024)
    torch.testing.assert_close(torch.func.functional_call(fresh, trained.state_dict(), x), trained(x))


def test_flops_with_and_without_the_transform():
    compact, light = (create_model(name, num_classes=10) for name in ("compact", "light"))
    assert count_flops(compact) == 2 * (142 * 37 + 37 * 10 + 142 * 21)
    transforms = 1024 * 4 * 20 + 896 * 3 * 8 + 64 * 4 * 8
    assert count_flops(compact, transform=True) - count_flops(compact) == 2 * transforms
    assert count_flops(light, transform=True) - count_flops(light) == 2 * 1024 * 4 * 2
