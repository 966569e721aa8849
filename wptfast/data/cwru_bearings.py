"""CWRU arranged for tests on unseen bearings, after Vieira et al., arXiv 2509.22267."""

import os
from dataclasses import replace

from wptfast.data import cwru
from wptfast.data.dataset import Dataset, LabelledRecording, build_dataset
from wptfast.data.spec import SignalSpec

NAME = "cwru-bearings"
_NOTE = (
    "The healthy examples are the sensor at the end opposite each fault. A group is a faulty bearing, with both "
    "sensors of its files; the healthy bearings beside it may be the same throughout."
)


def load_cwru_bearings(data_dir: str | os.PathLike[str] | None = None, spec: SignalSpec | None = None) -> Dataset:
    """Both sensors of the 72 fault files, as 144 recordings of `healthy`, `inner`, `outer` and `ball`."""
    files = [file for file in cwru.catalogue() if file.fault_end]
    paths = cwru.locate(files, data_dir)
    items = (
        _relabelled(cwru.read_file(file, path, [sensor]), file, sensor)
        for file, path in zip(files, paths, strict=True)
        for sensor in cwru.SENSORS
    )
    return build_dataset(NAME, items, spec, [_NOTE])


def _relabelled(item: LabelledRecording, file: cwru.CwruFile, sensor: str) -> LabelledRecording:
    return replace(
        item,
        recording=replace(item.recording, source=f"{file.name} {sensor}"),
        label=str(item.fault),
        group=f"{file.fault_end} {file.label}",
    )
