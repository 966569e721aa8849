"""A table that lists recordings with their labels and circumstances."""

import csv
import io
import os
import re
import unicodedata
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from wptfast.bearing import FaultOrders, Machine
from wptfast.data.dataset import LabelledRecording
from wptfast.data.readers import RateConflictError, naming_errors, read_recording, require_file
from wptfast.data.readers.text import decode
from wptfast.data.recording import Channel
from wptfast.data.units import standard_unit
from wptfast.errors import InputError

MAX_MANIFEST_BYTES = 2**24
_HEADER_WITHIN_ROWS = 50
_COLUMNS = {
    "path": r"(file)?path|file(name)?",
    "label": r"label|class",
    "condition": r"conditions?",
    "group": r"groups?",
    "sample_rate": r"(sampl(e|ing)(rate|frequency)|fs)(hz)?",
    "channel": r"channels?",
    "unit": r"units?",
    "rpm": r"(speed)?rpm",
    "fault": r"faults?",
    "fault_orders": r"(fault)?orders",
    "geometry": r"geometry",
}
# An empty cell here may be a merged cell that lost its value, which would let a bearing or a condition cross a split.
_ALL_ROWS_OR_NONE = ("condition", "group")


@dataclass(frozen=True)
class Entry:
    """A file to read and what the user says about it."""

    path: Path
    label: str
    condition: str | None = None
    group: str | None = None
    sample_rate: float | None = None
    channel: Channel = None
    unit: str | None = None
    rpm: float | None = None
    fault: str | None = None
    orders: FaultOrders | None = None

    def read(self, channel: Channel = None, sample_rate: float | None = None) -> LabelledRecording:
        """`channel` and `sample_rate` stand in where the entry gives none."""
        channel = channel if self.channel is None else self.channel
        try:
            recording = read_recording(self.path, channel=channel, sample_rate=self.sample_rate or sample_rate)
        except RateConflictError:
            if self.sample_rate:
                raise
            # One rate given for a whole set is meant for the files that state none.
            recording = read_recording(self.path, channel=channel)
        if self.unit and recording.unit and standard_unit(self.unit) != standard_unit(recording.unit):
            raise InputError(f"{self.path}: it states the unit {recording.unit}, but the manifest says {self.unit}")
        recording = replace(recording, unit=self.unit or recording.unit)
        return LabelledRecording(recording, self.label, self.condition, self.group, self.rpm, self.fault, self.orders)


def read_manifest(path: Path) -> tuple[list[Entry], list[str]]:
    """The entries of a manifest, with paths taken relative to it, and a note of any columns passed over."""
    with naming_errors(path, "a manifest"):
        require_file(path, MAX_MANIFEST_BYTES)
        rows, unknown = _rows(str(decode(path.read_bytes())))
        if not rows:
            raise InputError("it lists no recordings")
        for column in ("path", "label", *_ALL_ROWS_OR_NONE):
            empty = [number for number, row in rows.items() if column not in row]
            if empty and (len(empty) < len(rows) or column not in _ALL_ROWS_OR_NONE):
                raise InputError(f"row {empty[0]} has no {column}; fill it in on every row")
        spellings: dict[tuple[str, str], str] = {}
        entries = [_entry(row, number, path.parent, spellings) for number, row in rows.items()]
    return entries, [f"The manifest's column(s) {', '.join(unknown)} are not used."] if unknown else []


def _column(heading: str) -> str | None:
    letters = re.sub(r"[\W_]", "", heading.casefold())
    return next((name for name, pattern in _COLUMNS.items() if re.fullmatch(pattern, letters)), None)


def _is_header(row: list[str]) -> bool:
    columns = set(map(_column, row))
    return "path" in columns and bool(columns & {"label", "fault"})


def _rows(text: str) -> tuple[dict[int, dict[str, str]], list[str]]:
    """The filled cells of each row by its number, and the unknown headings. The header tells the separator."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        candidates = islice(reader, _HEADER_WITHIN_ROWS)
        if header := next(filter(_is_header, candidates), None):
            break
    else:
        raise InputError(
            "a manifest needs a header with the columns path and label; "
            "for training, give a manifest or a folder with one subfolder per class"
        )
    # Beside a column of the proper name, one such as "filename" or "class" is the user's own.
    proper = [heading.strip().casefold() for heading in header]
    columns = [None if (name := _column(text)) in proper and name != text else name for text in proper]
    if repeated := [name for name in _COLUMNS if columns.count(name) > 1]:
        raise InputError(f"several columns give the {repeated[0]}")

    rows: dict[int, dict[str, str]] = {}
    for cells in reader:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"row {reader.line_num} has more cells than the header; quote a cell that holds {separator!r}"
            )
        row = {name: cell.strip() for name, cell in zip(columns, cells, strict=False) if name and cell.strip()}
        if "label" not in columns and "fault" in row:
            row["label"] = row["fault"]
        # Before the first recording, a row with neither path nor label holds units.
        if row and (rows or row.keys() & {"path", "label"}):
            rows[reader.line_num] = row
    return rows, [
        heading.strip() for heading, name in zip(header, columns, strict=True) if heading.strip() and not name
    ]


def _entry(row: dict[str, str], number: int, folder: Path, spellings: dict[tuple[str, str], str]) -> Entry:
    path = _as_on_disk(Path(os.path.normpath(folder / Path(row["path"].replace("\\", "/")).expanduser())))
    if not path.is_file():
        raise InputError(f"row {number} names {row['path']}, but there is no file {path}")
    facts: dict[str, Any] = row | {"path": path}
    for column in row.keys() & {"label", "condition", "group"}:
        # "Outer race" and "outer  Race" are one name, in its first spelling.
        plain = " ".join(unicodedata.normalize("NFKC", row[column]).casefold().split())
        facts[column] = spellings.setdefault((column, plain), row[column])
    for column in row.keys() & {"sample_rate", "rpm"}:
        facts[column] = _positive_number(row[column], f"row {number}, column {column}")
    if "channel" in row:
        facts["channel"] = [re.sub(r"^(\d+)\.0$", r"\1", name.strip()) for name in re.split(r"[,;|]", row["channel"])]
    bearing = {column: facts.pop(column) for column in row.keys() & {"fault_orders", "geometry"}}
    return Entry(**facts, orders=_orders(bearing, number))


def _as_on_disk(path: Path) -> Path:
    """A manifest written on Windows or macOS may spell a path in other letter case."""
    if path.exists() or path == path.parent:
        return path
    parent = _as_on_disk(path.parent)
    matches = [other for other in parent.glob("*") if other.name.casefold() == path.name.casefold()]
    return matches[0] if len(matches) == 1 else path


def _orders(cells: dict[str, str], number: int) -> FaultOrders | None:
    try:
        lists: dict[str, Any] = {column: _numbers(cell) for column, cell in cells.items()}
        return Machine(**lists).orders()
    except ValueError as error:
        raise InputError(f"row {number}, column {' and '.join(sorted(cells))}: {error}") from None


def _numbers(cell: str) -> tuple[float, ...]:
    """A comma between digits is a decimal mark, unless the cell has decimal points or nothing else to part numbers."""
    if "." not in cell and re.search(r"[\s;|]", cell):
        cell = re.sub(r"(?<=\d),(?=\d)", ".", cell)
    return tuple(map(float, re.findall(r"[^\s,;|]+", cell)))


def _positive_number(cell: str, place: str) -> float:
    match = re.fullmatch(r"(\d+(?:[.,]\d*)?(?:e[-+]?\d+)?)(?:(k)hz|hz|rpm)?", "".join(cell.casefold().split()))
    if match and not match[2] and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", match[1]):
        raise InputError(f"{place}: the mark in {cell!r} could be for decimals or thousands; write it as in 25600")
    value = float(match[1].replace(",", ".")) * (1000 if match[2] else 1) if match else 0
    if not 0 < value < float("inf"):
        raise InputError(f"{place}: {cell!r} is not a plain positive number, such as 25600")
    return value
