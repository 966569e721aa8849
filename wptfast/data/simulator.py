"""A simulated machining spindle, after Case Two of Xiong et al., whose recordings are private.

The health states, speeds, workpieces and sample rate are the paper's. The bearing's geometry, the resonances and
every amplitude are plausible values chosen here, so scores on this data cannot be set against the paper's.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from wptfast.bearing import FaultOrders
from wptfast.data.dataset import Dataset, LabelledRecording, build_dataset
from wptfast.data.recording import Recording
from wptfast.errors import InputError

NAME = "spindle-sim"
SAMPLE_RATE = 25_600.0
MIN_SECONDS, MAX_SECONDS = 0.1, 300.0

SPEEDS_RPM = (6000, 7000, 8000, 9000, 10000)
CUTTING_FORCE = {"idle": 0.0, "steel": 1.0, "aluminium": 0.55}
CUTTER_TEETH = 4

# An angular-contact bearing of 40 mm bore: 19 balls of 6.35 mm on a 54 mm circle, at 18 degrees.
ORDERS = FaultOrders.from_geometry((19, 6.35, 54, 18))

# The modes of the tool, the spindle box, the outer ring, the inner ring and the contacts.
_MODE_HZ = np.array([950.0, 2300.0, 4300.0, 7200.0, 10400.0])
_MODE_DAMPING = np.array([0.08, 0.08, 0.10, 0.08, 0.07])
_ROLLING_PATH = (0.6, 0.8, 0.8, 0.7, 0.5)
_CUTTING_PATH = (1.0, 0.6, 0.2, 0.1, 0.05)

_SLIP = 0.02
# Impacts are placed on a finer grid than the samples, or their timing would be rounded to the sample clock.
_OVERSAMPLING = 2

Floats = NDArray[np.floating]
Impacts = Callable[[float, np.random.Generator], tuple[Floats, Floats]]
"""From a number of shaft turns to when impacts happen (in turns) and how hard they are."""


def _periodic(order: float, turns: float, rng: np.random.Generator, slip: float = _SLIP) -> Floats:
    """`order` events a turn. Slip adds up from one to the next, which smears the higher harmonics."""
    return (np.cumsum(rng.normal(1, slip, int(1.1 * turns * order) + 8)) - 1 - rng.random()) / order


def _outer_race(turns: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    when = _periodic(ORDERS.outer, turns, rng)
    return when, rng.normal(1, 0.3, len(when))


def _inner_race(turns: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The defect turns with the shaft, in and out of Stribeck's load zone; the preload keeps it from falling silent."""
    when = _periodic(ORDERS.inner, turns, rng)
    load = np.maximum(np.cos(2 * np.pi * (when + rng.random())), 0) ** 1.5
    return when, (0.2 + load) * rng.normal(1, 0.3, len(when))


def _broken_cage(turns: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The two balls beside the break knock together on entering the load zone and again on leaving it."""
    when = _periodic(2 * ORDERS.cage, turns, rng, slip=4 * _SLIP)
    return when, np.resize([1.0, 0.7], len(when)) * rng.normal(1, 0.2, len(when))


def _starved_film(turns: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Asperities touch through the thin film, often and at random."""
    when = rng.uniform(0, turns, int(40 * turns))
    return when, rng.laplace(size=len(when))


def _cutting(turns: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Each tooth enters the work once a turn; run-out makes the teeth cut unequally."""
    when = _periodic(CUTTER_TEETH, turns, rng, slip=0)
    return when, np.resize(rng.normal(1, 0.2, CUTTER_TEETH), len(when)) * rng.normal(1, 0.3, len(when))


@dataclass(frozen=True)
class _Source:
    impacts: Impacts
    path: tuple[float, ...]
    """How strongly the impacts reach the sensor through each mode."""
    level: float
    """RMS, relative to the rolling noise."""


_FAULTS = {
    "normal": None,
    "inner-race": _Source(_inner_race, (0.05, 0.1, 0.25, 1.0, 0.2), 3.5),
    "outer-race": _Source(_outer_race, (0.05, 0.15, 1.0, 0.2, 0.1), 3.5),
    "cage": _Source(_broken_cage, (0.2, 1.0, 0.3, 0.1, 0.05), 3.5),
    "lubrication": _Source(_starved_film, (0.0, 0.05, 0.1, 0.25, 1.0), 2.8),
}


def simulate_spindle(seconds: float = 3.0, seed: int = 0) -> Dataset:
    """Five health states under conditions `1` to `15` (five speeds, each idle, in steel and in aluminium), in g."""
    if not MIN_SECONDS <= seconds <= MAX_SECONDS:
        raise InputError(f"a simulated recording lasts {MIN_SECONDS:g} to {MAX_SECONDS:g} seconds, not {seconds:g}")
    conditions = enumerate(product(SPEEDS_RPM, CUTTING_FORCE.items()), start=1)
    items = []
    for (condition, (rpm, (work, force))), (state, (label, fault)) in product(conditions, enumerate(_FAULTS.items())):
        signal = _vibration(
            fault, rpm, force, round(seconds * SAMPLE_RATE), np.random.default_rng([seed, condition, state])
        )
        recording = Recording(signal[None], SAMPLE_RATE, "g", ("0",), f"simulated {label}, {rpm} rpm, {work}")
        items.append(LabelledRecording(recording, label, str(condition), rpm=rpm, orders=ORDERS))
    return replace(build_dataset(f"{NAME} (simulated)", items), simulated=True)


def _vibration(
    fault: _Source | None, rpm: float, force: float, samples: int, rng: np.random.Generator
) -> NDArray[np.float32]:
    """Every excitation passes through the structure in the frequency domain, which also band-limits it."""
    shaft_hz = rpm / 60 * rng.normal(1, 0.002)
    turns = shaft_hz * samples / SAMPLE_RATE
    # Each recording is a fresh mounting, which shifts the modes.
    modes = _mode_responses(_MODE_HZ * rng.normal(1, 0.01, len(_MODE_HZ)), samples)

    def through(path: tuple[float, ...], excitation: NDArray[np.complexfloating]) -> NDArray[np.complexfloating]:
        weights = (path * rng.lognormal(0, 0.1, len(path))).astype(np.float32)
        spectrum = excitation * (weights @ modes)
        return spectrum * (samples / math.sqrt(2) / np.linalg.norm(spectrum))  # Unit RMS, by Parseval.

    spectrum = through(_ROLLING_PATH, rng.standard_normal(2 * modes.shape[1], np.float32).view(np.complex64))
    for source in (fault, _Source(_cutting, _CUTTING_PATH, 1.2 * force)):
        if source and source.level:
            excitation = _impulse_spectrum(*source.impacts(turns, rng), turns, samples)
            spectrum += source.level * rng.lognormal(0, 0.1) * through(source.path, excitation)
    for harmonic, amplitude in enumerate((1.0, 0.5, 0.25), start=1):  # Unbalance and misalignment.
        spectrum[round(harmonic * turns)] += amplitude * rng.lognormal(0, 0.3) * samples / 2 * 1j ** rng.uniform(0, 4)
    sensor_noise = 0.3 * rng.standard_normal(samples, np.float32)
    signal = (np.fft.irfft(spectrum, samples) + sensor_noise).astype(np.float32)
    # The level follows the speed, the cut and the mounting but never the fault, so that amplitude gives nothing away.
    rms_g = 0.3 * rpm / SPEEDS_RPM[0] * (1 + force / 2) * 10 ** (rng.uniform(-3, 3) / 20)
    return signal * np.float32(rms_g / signal.std())


def _mode_responses(mode_hz: Floats, samples: int) -> NDArray[np.complexfloating]:
    """(modes, frequencies): each damped oscillator's response, 1 at its resonance."""
    ratio = np.fft.rfftfreq(samples, 1 / SAMPLE_RATE).astype(np.float32) / mode_hz.astype(np.float32)[:, None]
    loss = 2j * (_MODE_DAMPING.astype(np.float32)[:, None] * ratio)
    return loss / (1 - ratio**2 + loss)


def _impulse_spectrum(when: Floats, strength: Floats, turns: float, samples: int) -> NDArray[np.complexfloating]:
    fine = samples * _OVERSAMPLING
    inside = (when >= 0) & (when < turns)
    train = np.bincount((when[inside] / turns * fine).astype(int), strength[inside], fine)
    return np.fft.rfft(train[:fine].astype(np.float32))[: samples // 2 + 1]
