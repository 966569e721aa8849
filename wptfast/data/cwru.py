"""The Case Western Reserve University bearing recordings, which are downloaded and never shipped."""

import csv
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from wptfast.bearing import HEALTHY, FaultOrders
from wptfast.data.dataset import Dataset, LabelledRecording, build_dataset
from wptfast.data.readers import read_recording
from wptfast.data.recording import Channel
from wptfast.data.spec import SignalSpec
from wptfast.errors import InputError

NAME = "cwru"
URL = "https://engineering.case.edu/sites/default/files/"
SENSORS = ("DE", "FE")
"""The accelerometers at the drive end and the fan end."""
ORDERS = {"DE": FaultOrders(5.4152, 3.5848, 4.7135, 0.3983), "FE": FaultOrders(4.9469, 3.0530, 3.9874, 0.3817)}
_FAULTS = {"IR": "inner", "OR": "outer", "B": "ball"}
_RETRIES = 4
_SHORTEST_OFFICIAL_SECONDS = 4.0
# The bearings are not declared as groups: with one per class, no split could then keep every class on both sides.
_ONE_BEARING_PER_CLASS = (
    "Each CWRU class is one physical bearing, run at all four loads: no split of it is a test on unseen bearings."
)


@dataclass(frozen=True)
class CwruFile:
    """One file of the catalogue: the healthy baselines, and the 12 kHz faults of 7, 14 and 21 mil at either end."""

    number: int
    fault_end: str
    """`DE` or `FE`; empty for a healthy bearing."""
    fault: str
    """`normal`, `B` (ball), `IR` (inner race) or `OR` (outer race)."""
    size_mil: int
    load: int
    """In horsepower."""
    rpm: int
    sample_rate: int
    sha256: str

    @property
    def name(self) -> str:
        return f"{self.number}.mat"

    @property
    def label(self) -> str:
        return f"{self.fault}{self.size_mil:03}" if self.size_mil else self.fault


@cache
def catalogue() -> tuple[CwruFile, ...]:
    rows = csv.DictReader(Path(__file__).with_suffix(".csv").read_text(encoding="ascii").splitlines())
    typed: Any = ({key: int(cell) if cell.isdigit() else cell for key, cell in row.items()} for row in rows)
    return tuple(CwruFile(**row) for row in typed)


def load_cwru(
    data_dir: str | os.PathLike[str] | None = None, channel: Channel = None, spec: SignalSpec | None = None
) -> Dataset:
    """The usual ten classes (healthy and nine drive-end faults) at 12 kHz, with the loads `0` to `3` as conditions."""
    sensors = _sensors(channel)
    files = [file for file in catalogue() if file.fault_end != "FE"]
    items = [read_file(file, path, sensors) for file, path in zip(files, locate(files, data_dir), strict=True)]
    notes = [_ONE_BEARING_PER_CLASS]
    for file, item in zip(files, items, strict=True):
        if (seconds := item.recording.samples / file.sample_rate) < _SHORTEST_OFFICIAL_SECONDS:
            notes.append(f"{file.name} holds only {seconds:.1f} s, less than the official file.")
    return build_dataset(NAME, items, spec, notes)


def read_file(file: CwruFile, path: Path, sensors: Sequence[str] = ("DE",)) -> LabelledRecording:
    """Variables are taken by their full names, because 99.mat also holds a copy of 98.mat.

    `fault` and `orders` are those of the bearing at the first sensor.
    """
    variables = [f"X{file.number:03}_{sensor}_time" for sensor in sensors]
    recording = read_recording(path, channel=variables, sample_rate=file.sample_rate)
    recording = replace(recording, source=file.name, channel_names=tuple(sensors))
    fault = _FAULTS[file.fault] if file.fault_end == sensors[0] else HEALTHY
    return LabelledRecording(
        recording, file.label, str(file.load), rpm=file.rpm, fault=fault, orders=ORDERS[sensors[0]]
    )


def locate(files: Sequence[CwruFile], data_dir: str | os.PathLike[str] | None = None) -> list[Path]:
    """The files in `data_dir`, whose hashes are not checked since re-saved copies are common, or else downloads."""
    if data_dir is None:
        return download(files)
    paths = [Path(data_dir, file.name) for file in files]
    if missing := [path.name for path in paths if not path.is_file()]:
        raise InputError(
            f"{data_dir} lacks {len(missing)} of the {len(files)} CWRU files, such as {', '.join(missing[:5])}; "
            "it should hold them under their official names"
        )
    return paths


def download(files: Sequence[CwruFile]) -> list[Path]:
    """Fetch what the user's cache lacks. A file enters the cache only once its hash is right."""
    import pooch
    from tqdm import tqdm

    store = pooch.create(
        pooch.os_cache("wptfast"),
        base_url=os.environ.get("WPTFAST_CWRU_URL", URL).rstrip("/") + "/",
        registry={file.name: f"sha256:{file.sha256}" for file in files},
        retry_if_failed=_RETRIES,
        env="WPTFAST_CACHE",
    )
    pooch.get_logger().setLevel("WARNING")  # Its line per file would break up the progress bar.
    cached = all((store.abspath / file.name).exists() for file in files)
    paths = []
    for file in tqdm(files, desc="Downloading CWRU", unit="file", disable=cached or None, leave=False):
        try:
            paths.append(Path(store.fetch(file.name, downloader=_get)))
        except (OSError, ValueError) as error:
            cause = "what arrived is not the official file" if "hash" in str(error) else error
            raise InputError(
                f"could not download {store.get_url(file.name)} ({cause}); "
                "put the CWRU files in a folder and name it with --data-dir"
            ) from error
    return paths


def _get(url: str, target: str, store: Any) -> None:
    import pooch

    try:
        pooch.HTTPDownloader()(url, target, store)
    except OSError as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404, 410):
            # pooch retries every HTTP error but lets this one through; asking again would not help.
            raise FileNotFoundError(f"the server answered {status}") from error
        raise


def _sensors(channel: Channel) -> list[str]:
    wanted = [channel] if isinstance(channel, str | int) else channel or SENSORS[:1]
    known = {key: name for i, name in enumerate(SENSORS) for key in (str(i), name, f"{name}_TIME")}
    if unknown := [one for one in wanted if str(one).upper() not in known]:
        raise InputError(f"cwru has no channel {unknown[0]!r}; its channels are {' and '.join(SENSORS)}")
    return [known[str(one).upper()] for one in wanted]
