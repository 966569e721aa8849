import numpy as np
import pytest
import torch

from wptfast.data import Segment, WindowSource, add_white_noise, load_dataset
from wptfast.errors import InputError

WINDOW = 8
SEGMENTS = [Segment(0, 10, 30), Segment(1, 0, 8), Segment(2, 50, 100)]


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


@pytest.fixture(scope="module")
def data():
    """Channel 1 gives each sample's place: 1000 × recording + index."""
    noise = np.random.default_rng(0).normal(size=(3, 100))
    first, second, third = (np.stack([noise[index], 1000 * index + np.arange(100)]) for index in range(3))
    return load_dataset({"b": [first, second], "a": third}, sample_rate=100)


def test_the_grid_tiles_each_segment(data):
    windows = WindowSource(data, SEGMENTS, WINDOW).grid()
    assert windows[:][:, 1, 0].tolist() == [*range(2050, 2093, 8), 10, 18, 1000]
    assert windows.recordings.tolist() == [2] * 6 + [0, 0, 1]
    assert windows.labels.tolist() == [0] * 6 + [1] * 3


def test_draws_are_balanced_and_reach_every_start_inside_the_segments_and_no_other(data):
    windows = WindowSource(data, SEGMENTS, WINDOW).draw(2000, seeded())
    places = windows[:][:, 1].long()
    assert (places.diff() == 1).all()
    assert set(places[:, 0].tolist()) == {*range(10, 23), 1000, *range(2050, 2093)}
    assert torch.equal(windows.recordings, places[:, 0] // 1000)
    assert torch.equal(windows.labels, (windows.recordings < 2).long())
    assert windows.labels.bincount().tolist() == [1000, 1000]


def test_draws_are_fresh_and_repeatable(data):
    source, generator = WindowSource(data, SEGMENTS, WINDOW), seeded()
    first, second = source.draw(50, generator), source.draw(50, generator)
    assert not torch.equal(first.starts, second.starts)
    assert torch.equal(first[:], source.draw(50, seeded())[:])


def test_the_same_window_twice_is_identical_even_after_a_batch_is_changed(data):
    windows, index = WindowSource(data, SEGMENTS, WINDOW).grid(), torch.tensor([3, 3])
    before = windows[index].clone()
    windows[index].zero_()
    assert torch.equal(windows[index], before)


def test_overlap_is_reported(data):
    source = WindowSource(data, SEGMENTS, WINDOW)
    assert source.coverage(source.draw(14, seeded()))["b"] == {"windows": 7, "fit": 3, "overlap": 0.5}
    assert source.coverage(source.grid())["a"] == {"windows": 6, "fit": 6, "overlap": 0}


def test_labels_follow_a_models_classes(data):
    assert (
        WindowSource(data, SEGMENTS[:1], WINDOW, classes=["x", "y", "b"]).draw(3, seeded()).labels.tolist() == [2] * 3
    )
    with pytest.raises(InputError, match="no class a"):
        WindowSource(data, SEGMENTS, WINDOW, classes=["b"])


@pytest.mark.parametrize("snr_db", [-4.0, torch.tensor([0.0, 6.0, 20.0])])
def test_noise_has_the_asked_power_whatever_the_gain_and_offset(snr_db):
    clean = torch.sin(torch.arange(40_000.0)) * torch.tensor([0.1, 1, 30]).reshape(3, 1, 1) + 5
    kept = clean.clone()
    noisy = add_white_noise(clean, snr_db, seeded())
    measured = 10 * torch.log10(clean.var(dim=(1, 2)) / (noisy - clean).var(dim=(1, 2)))
    assert (measured - snr_db).abs().max() < 0.1
    assert torch.equal(clean, kept)
    assert torch.equal(noisy, add_white_noise(clean, snr_db, seeded()))
