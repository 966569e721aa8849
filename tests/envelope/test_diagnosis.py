"""The shipped head on signals whose faults are known by construction."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from impacts import ORDERS_6203, ORDERS_6205, Rig
from scipy.signal import lfilter

import wptfast
from wptfast.bearing import FAULTS, Machine
from wptfast.data import Recording
from wptfast.errors import InputError

RIGS = {
    "6205": Rig(),
    "6203, whose orders are nearly whole": Rig(orders=ORDERS_6203),
    "slow at 48 kHz": Rig(rate=48_000, rpm=900, orders=(8.7, 6.3, 7.2), resonance=14_000),
}


@pytest.fixture(scope="module")
def run():
    return wptfast.load("envelope")


@pytest.mark.parametrize("rig", RIGS.values(), ids=RIGS)
@pytest.mark.parametrize("fault", FAULTS)
def test_one_fault_is_named_with_its_band_and_harmonics(run, rig, fault):
    result = run.predict(rig.signal(fault), rig.rate, **rig.machine)
    assert (result.label, result.faults, result.unfamiliar) == (fault, [fault], False)
    evidence, hz = result.evidence[fault], rig.orders[FAULTS.index(fault)] * rig.rpm / 60
    assert evidence.band_hz[0] < rig.resonance < evidence.band_hz[1] <= evidence.band_hz[0] + rig.rate / 4
    assert [line.found_hz for line in evidence.lines[:3]] == pytest.approx([hz, 2 * hz, 3 * hz], rel=0.005)
    assert evidence.lines[0].height_db > 15
    assert 20 * np.log10(evidence.spectrum[round(hz / evidence.step_hz)]) > 12


@pytest.mark.parametrize("faults", [*combinations(FAULTS, 2)])
def test_two_faults_coexist_each_in_its_band(run, faults):
    rig = Rig()
    other = replace(rig, resonance=1900)
    result = run.predict(rig.signal(faults[0]) + other.fault(faults[1]), rig.rate, **rig.machine)
    assert set(result.faults) == set(faults)
    for fault, source in zip(faults, (rig, other), strict=True):
        low, high = result.evidence[fault].band_hz
        assert low < source.resonance < high


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("slip", "speed_error"), [(0, 0), (0.01, 0.015), (0.01, -0.015)])
def test_no_slip_and_an_inexact_speed_are_tolerated(run, fault, slip, speed_error):
    rig = Rig()
    signal = rig.noise() + rig.fault(fault, slip)
    assert run.predict(signal, rig.rate, rpm=rig.rpm * (1 + speed_error), fault_orders=rig.orders).faults == [fault]


def test_orders_too_close_to_tell_apart_are_pointed_out(run):
    close, distinct = Rig(orders=(8.2, 5.8, 5.66)), Rig()
    assert "outer and ball" in run.predict(close.signal("ball"), close.rate, **close.machine).cautions[0]
    assert not run.predict(close.signal("inner"), close.rate, **close.machine).cautions
    assert not run.predict(distinct.signal("ball"), distinct.rate, **distinct.machine).cautions


HEALTHY_SIGNALS = {
    "white noise": lambda rig: rig.noise(),
    "red noise": lambda rig: lfilter([1], [1, -0.99], rig.noise()),
    "a pure tone": lambda rig: rig.tone(1000),
    "gears": lambda rig: rig.noise() / 3 + (1 + rig.tone(rig.rpm / 60) / 2) * rig.tone(23 * rig.rpm / 60),
    "tones a fault order apart": lambda rig: (
        rig.noise() / 3 + rig.tone(2000) + rig.tone(2000 + rig.orders[1] * rig.rpm / 60)
    ),
    "a knock once a turn": lambda rig: rig.noise() + rig.impacts(1, slip=0),
    "impacts at another order": lambda rig: rig.noise() + rig.impacts(6.3),
    "random impacts": lambda rig: rig.noise() + rig.rings(np.random.default_rng(0).uniform(0, rig.seconds, 70)),
}


@pytest.mark.parametrize("orders", [ORDERS_6205, ORDERS_6203])
@pytest.mark.parametrize("make", HEALTHY_SIGNALS.values(), ids=HEALTHY_SIGNALS)
def test_what_is_no_bearing_fault_is_healthy(run, orders, make):
    rig = Rig(orders=orders)
    result = run.predict(make(rig), rig.rate, **rig.machine)
    assert (result.label, result.faults, result.unfamiliar) == ("healthy", [], False)


@pytest.mark.parametrize("number", [97, 98, 99, 100])
def test_the_healthy_cwru_machine_is_healthy(run, real_data, number):
    result = run.predict_file(
        real_data / f"cwru/{number}.mat",
        channel=f"X{number:03}_DE_time",
        sample_rate=48_000,
        rpm=(1797, 1772, 1750, 1730)[number - 97],
        geometry=(9, 7.94, 39.04),
    )
    assert (result.label, result.unfamiliar) == ("healthy", False)


def test_a_dead_sensor_is_flagged_and_does_not_dilute_a_fault(run):
    rig = Rig()
    for level in (0.0, 3.3):
        assert run.predict(np.full(30_000, level), rig.rate, **rig.machine).unfamiliar
    result = run.predict(np.concatenate([rig.signal("outer")[:25_600], np.zeros(52_000)]), rig.rate, **rig.machine)
    assert result.window_unfamiliar.tolist() == [False, False, True, True, True, True]
    assert result.unfamiliar
    assert result.faults == ["outer"]


def test_a_recording_of_twelve_turns_is_enough(run):
    rig = Rig(seconds=12.01 * 60 / 1750)
    assert run.predict(rig.signal("outer"), rig.rate, **rig.machine).label == "outer"


@pytest.mark.parametrize(
    ("shape", "facts", "message"),
    [
        (20_000, {"rpm": None}, "needs the shaft speed.*--rpm"),
        (20_000, {"fault_orders": ()}, "--fault-orders.*--geometry"),
        (4000, {}, "too short: it covers 9.72 turns.*needs 12"),
        (20_000, {"rpm": 30_000}, "24 samples per turn.*need 36"),
        (20_000, {"rpm": 1e-300}, "above the limit"),
        ((2, 20_000), {}, "one channel.*--channel"),
    ],
)
def test_what_cannot_be_diagnosed_is_refused(run, shape, facts, message):
    with pytest.raises(InputError, match=message):
        run.predict(np.ones(shape), 12_000, **Rig().machine | facts)


def test_blocks_are_analysed_as_they_arrive_and_their_size_does_not_matter(run):
    rig = Rig(seconds=5)
    signal, windows_done = rig.signal("inner"), []

    def blocks():
        for part in np.array_split(signal, 37):
            windows_done.append(len(calls))
            yield Recording.from_array(part, rig.rate)

    calls = []
    with pytest.MonkeyPatch.context() as patch:
        head = run.network.head
        patch.setattr(run.network, "head", lambda readings: calls.append(None) or head(readings))
        streamed = run.diagnoser.predict(blocks(), "the signal", Machine(**rig.machine))
    whole = run.predict(signal, rig.rate, **rig.machine)
    assert set(windows_done) == {0, 1, 2, 3, 4}
    np.testing.assert_allclose(streamed.window_probabilities, whole.window_probabilities, atol=1e-4)
    np.testing.assert_allclose(streamed.evidence["inner"].spectrum, whole.evidence["inner"].spectrum, atol=0.02)
