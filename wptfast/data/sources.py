"""From what the user names as data to a data set."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from numpy.typing import ArrayLike

from wptfast.data import simulator
from wptfast.data.dataset import Dataset, LabelledRecording, build_dataset
from wptfast.data.recording import Channel, Recording
from wptfast.data.spec import SignalSpec
from wptfast.errors import InputError

Data = str | os.PathLike[str] | Mapping[str, ArrayLike | Sequence[ArrayLike]] | Sequence[LabelledRecording] | Dataset


def load_dataset(
    data: Data = simulator.NAME,
    *,
    data_dir: str | os.PathLike[str] | None = None,
    channel: Channel = None,
    sample_rate: float | None = None,
    spec: SignalSpec | None = None,
) -> Dataset:
    if isinstance(data, Mapping):
        return build_dataset("arrays", _from_arrays(data, sample_rate), spec)
    if data == simulator.NAME:
        dataset = simulator.simulate_spindle()
        return replace(build_dataset(dataset.name, dataset.recordings, spec), simulated=True) if spec else dataset
    raise InputError(f"unknown data {data!r}")


def _from_arrays(
    arrays: Mapping[str, ArrayLike | Sequence[ArrayLike]], sample_rate: float | None
) -> Iterator[LabelledRecording]:
    for label, value in arrays.items():
        signals: Iterable = value if isinstance(value, list | tuple) else [value]
        for index, signal in enumerate(signals):
            yield LabelledRecording(Recording.from_array(signal, sample_rate, source=f"{label}[{index}]"), str(label))
