"""Bringing a recording to the rate, unit and channel count that a model or a data set uses."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from wptfast.data.recording import Recording, Signal, required_rate
from wptfast.data.units import conversion_factor, split_unit
from wptfast.errors import InputError

RATE_TOLERANCE = 1e-3
"""Rates this close are one rate: headers and time columns round the sampling interval."""


@dataclass(frozen=True)
class SignalSpec:
    """What a model expects of its input."""

    sample_rate: float
    channels: int = 1
    unit: str | None = None
    channel_names: tuple[str, ...] = ()
    """From a recording that has these names, they are taken in this order."""


def conform(recording: Recording, spec: SignalSpec) -> Recording:
    """Return `recording` at the rate (anti-aliased) and in the unit of `spec`, or say why that cannot be done."""
    blocks = list(conform_blocks([recording], spec))
    signal = blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=1)
    names = tuple(np.array(recording.channel_names)[_channel_order(recording, spec)].tolist())
    return Recording(signal, spec.sample_rate, spec.unit or recording.unit, names, recording.source)


def conform_blocks(blocks: Iterable[Recording], spec: SignalSpec) -> Iterator[Signal]:
    """`conform` for the consecutive blocks of one recording; yields `(channels, samples)` arrays of any length."""
    blocks = iter(blocks)
    first = next(blocks)
    rate = required_rate(first)
    order = _channel_order(first, spec)
    if len(first.signal[order]) != spec.channels:
        raise InputError(
            f"{first.source} has {len(first.signal)} channel(s) ({', '.join(first.channel_names)}) "
            f"where {spec.channels} are expected; choose with --channel"
        )
    same_rate = math.isclose(rate, spec.sample_rate, rel_tol=RATE_TOLERANCE)
    if rate < spec.sample_rate and not same_rate:
        raise InputError(
            f"{first.source} is sampled at {rate:g} Hz, too low for a model trained at {spec.sample_rate:g} Hz: "
            f"it holds nothing between {rate / 2:g} and {spec.sample_rate / 2:g} Hz"
        )
    factor = np.float32(conversion_factor(first.unit, spec.unit, first.source))
    signals = (block.signal[order] if factor == 1 else block.signal[order] * factor for block in chain([first], blocks))
    yield from signals if same_rate else _resample(signals, rate, spec)


def _channel_order(recording: Recording, spec: SignalSpec) -> list[int] | slice:
    have, want = (
        [split_unit(name)[0].casefold() for name in names] for names in (recording.channel_names, spec.channel_names)
    )
    # A name such as "1" or "data[1]" is only a position, and their order is the user's own choice.
    positional = all(re.fullmatch(r"\d+|.*\[\d+\]", name) for name in have)
    named_once = 0 < len(set(want)) == len(want) and all(have.count(name) == 1 for name in want)
    if positional or have == want or not named_once:
        return slice(None)
    return [have.index(name) for name in want]


def _resample(signals: Iterable[Signal], rate: float, spec: SignalSpec) -> Iterator[Signal]:
    import soxr

    stream = soxr.ResampleStream(rate, spec.sample_rate, spec.channels, dtype="float32")
    offset = None
    for signal in signals:
        # The filter pads with zeros, so a sensor's DC offset would ring at both ends like an impact.
        offset = signal[:, :4096].mean(axis=1, keepdims=True) if offset is None else offset
        yield np.ascontiguousarray(stream.resample_chunk(np.ascontiguousarray((signal - offset).T)).T) + offset
    yield stream.resample_chunk(np.empty((0, spec.channels), np.float32), last=True).T + offset
