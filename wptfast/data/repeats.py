"""Finding recordings that hold the same samples: copies, exports in another format or rate, and excerpts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wptfast.data.recording import Recording, required_rate
from wptfast.data.spec import RATE_TOLERANCE

# Rounding for export leaves a copy closer than this; two real recordings never come near it.
_COPY_CORRELATION = 0.9999
_COMPARED_SAMPLES = 1024
_SHORTEST_OVERLAP = 256
_KEY_SAMPLES = 8
_KEY_BITS = 22
# Up to an eighth of the lower rate, every resampler keeps the phases. Real recordings stay below 0.5 there.
_COMPARED_BINS = _COMPARED_SAMPLES // 8
_RESAMPLED_AGREEMENT = 0.8
_SAME_DURATION = 0.99


class Repeat(NamedTuple):
    """Indices of two signals that share samples."""

    original: int
    copy: int
    whole: bool
    """Whether all of the copy lies in the original."""


def find_repeats(recordings: Sequence[Recording], rates_as_read: Sequence[float]) -> list[Repeat]:
    """Compare the first channels of `recordings`, at a cost that follows their total length."""
    firsts = [recording.signal[0] for recording in recordings]
    repeats = list(_copies(firsts))
    known = {repeat.copy for repeat in repeats}
    repeats += _excerpts({i: x for i, x in enumerate(firsts) if i not in known and len(x) >= _SHORTEST_OVERLAP})
    known = {repeat.copy for repeat in repeats}
    return [*repeats, *_resampled({i: one for i, one in enumerate(recordings) if i not in known}, rates_as_read)]


def _copies(signals: Sequence[NDArray[np.float32]]) -> Iterator[Repeat]:
    """Signals of one length that differ only by gain, offset and rounding."""
    by_length = defaultdict(list)
    for index, signal in enumerate(signals):
        by_length[len(signal)].append(index)
    for length, indices in by_length.items():
        # Differences weigh the noise, which no two recordings share, above the shaft's tones, which they may.
        stride = max(1, length // _COMPARED_SAMPLES)
        steps = np.stack([signals[index][1::stride] - signals[index][:-1:stride] for index in indices])
        steps /= np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), np.finfo(np.float32).tiny)
        for first in range(0, len(indices), 256):
            alike = steps[first : first + 256] @ steps[: first + 256].T > _COPY_CORRELATION
            for row, earliest in enumerate(alike.argmax(axis=1)):
                if earliest < first + row and alike[row, earliest]:
                    yield Repeat(indices[earliest], indices[first + row], whole=True)


def _excerpts(signals: dict[int, NDArray[np.float32]]) -> Iterator[Repeat]:
    """Where two signals overlap, one begins inside the other, so it is enough to look for each one's beginning."""
    beginnings = defaultdict(list)
    for index, signal in signals.items():
        lead = min(int((signal != signal[0]).argmax()), len(signal) - _KEY_SAMPLES)  # Silence would match anywhere.
        beginnings[int(_keys(signal[lead : lead + _KEY_SAMPLES])[0])].append((index, lead))
    is_beginning = np.zeros(2**_KEY_BITS, bool)
    is_beginning[list(beginnings)] = True

    for index, signal in signals.items():
        keys = _keys(signal)
        found = {index}
        for position in np.flatnonzero(is_beginning[keys]).tolist():
            for other, lead in beginnings[keys[position]]:
                start, copy = position - lead, signals[other]
                if other in found or not 0 <= start <= len(signal) - _SHORTEST_OVERLAP:
                    continue
                shared = min(len(copy), len(signal) - start)
                if start == 0 and shared < len(copy):
                    continue  # This one is the excerpt, and is found from the other side.
                if all(np.array_equal(signal[start : start + n], copy[:n]) for n in (_SHORTEST_OVERLAP, shared)):
                    found.add(other)
                    yield Repeat(index, other, whole=shared == len(copy))


def _resampled(recordings: dict[int, Recording], rates_as_read: Sequence[float]) -> Iterator[Repeat]:
    """Recordings saved at different rates that agree from the start on. The shorter, or else the coarser, is the copy.

    Those of one rate are not compared, since two sensors on one housing can agree as closely at low frequencies.
    """
    indices = sorted(recordings, key=rates_as_read.__getitem__, reverse=True)
    rates = np.array([rates_as_read[index] for index in indices])
    finer_counts = np.searchsorted(-rates, -rates * (1 + RATE_TOLERANCE))
    if not finer_counts.any():
        return
    durations = [recordings[index].samples / required_rate(recordings[index]) for index in indices]
    seconds = _COMPARED_SAMPLES / min(map(required_rate, recordings.values()))
    # One knock sets every phase of its stretch, so several must agree. Doubling spreads a few over any duration.
    starts = [seconds * (2**step - 1) for step in range(int(max(durations) / seconds).bit_length())]
    phases = np.zeros((len(indices), len(starts), _COMPARED_BINS), np.complex64)
    for row, column in np.ndindex(phases.shape[:2]):
        phases[row, column] = _phases(recordings[indices[row]], starts[column], seconds)
    heard = np.count_nonzero(phases, axis=2) > 0

    for own, count in enumerate(finer_counts):
        alike = np.einsum("rsb,sb->rs", phases[:count], phases[own].conj()).real > _RESAMPLED_AGREEMENT * _COMPARED_BINS
        shared = heard[:count] & heard[own]
        for finer in np.flatnonzero((alike >= shared).all(1) & (shared.sum(1) > 1))[:1]:
            kept, copy = (own, finer) if durations[finer] < _SAME_DURATION * durations[own] else (finer, own)
            heard[copy] = False
            yield Repeat(indices[kept], indices[copy], whole=True)


def _phases(recording: Recording, start: float, seconds: float) -> NDArray[np.complex128] | float:
    """Over one duration, a bin is the same frequency at every rate. Phases alone weigh noise as much as tones.

    They are 0 in silence and past the end.
    """
    first, length = (round(time * required_rate(recording)) for time in (start, seconds))
    stretch = recording.signal[0, first : first + length].astype(np.float64)
    if len(stretch) < length:
        return 0.0
    spectrum = np.fft.rfft((stretch - stretch.mean()) * np.hanning(length))[1 : 1 + _COMPARED_BINS]
    return spectrum / np.maximum(np.abs(spectrum), np.finfo(np.float64).tiny)


def _keys(signal: NDArray[np.float32]) -> NDArray[np.uint32]:
    """A hash of each run of `_KEY_SAMPLES` samples, built by doubling the run."""
    keys = np.add(signal, 0, dtype=np.float32).view(np.uint32)
    keys ^= keys >> 16  # Samples from an integer converter leave the low bits empty.
    for shift, multiplier in ((1, 0x9E3779B1), (2, 0x85EBCA77), (4, 0xC2B2AE3D)):
        keys = keys[:-shift] * np.uint32(multiplier) + keys[shift:]
    return keys >> np.uint32(32 - _KEY_BITS)
