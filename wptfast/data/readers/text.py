"""CSV, TSV and plain text tables."""

import io
import re
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wptfast.data.readers.clocks import apply_clocks, is_time_name
from wptfast.data.readers.layout import Heading, Layout, find_layout
from wptfast.data.readers.traces import Contents, Trace
from wptfast.data.recording import MAX_CHANNELS
from wptfast.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_HEAD_LINES = 400
_HEAD_CHARACTERS = 2**20
# A table has too few letters to tell code pages apart, so only those that instruments and spreadsheets write compete.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "cp1252", "gb18030"]


def decode(path: Path) -> str:
    from charset_normalizer import from_path

    text = from_path(path, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if text is None:
        raise InputError("it is not text in UTF-8, UTF-16, Windows-1252 or GB 18030")
    return str(text)


def open_text(path: Path, resources: ExitStack) -> Contents:
    text = decode(path).replace("\N{MINUS SIGN}", "-")
    if "\0" in text:
        raise InputError("it is not a text table, and its extension names no other known format")
    head = list(islice(io.StringIO(text[:_HEAD_CHARACTERS], newline=""), _HEAD_LINES))
    layout = find_layout([line.rstrip("\r\n") for line in head])
    if len(layout.numeric) > 2 * MAX_CHANNELS:
        raise InputError(f"it has {len(layout.numeric)} columns of numbers; save one sample per row")
    # The lines above are blanked, not cut: a stray quote in them does no harm, and the parser's line numbers hold.
    table = _parse(("\n" * layout.start + text[sum(map(len, head[: layout.start])) :]).encode(), layout)

    traces = []
    for column in range(layout.width):
        heading = layout.headings[column] if layout.headings and column < len(layout.headings) else None
        if column in layout.numeric:
            traces.append(_trace(table[column], heading or Heading(str(column), str(column)), layout))
        elif heading and is_time_name(heading.name):
            traces += _timestamps(table[column], heading)
        elif layout.headings is None and column < layout.numeric[-1]:
            traces.append(Trace(str(column), (), problem=f"column {column} holds no numbers"))
    traces = apply_clocks(traces, lambda index: f"row {table.index[index]}", keep_positions=layout.headings is None)
    if layout.sample_rate:
        traces = [replace(trace, sample_rate=layout.sample_rate) for trace in traces]
    return Contents(traces, must_choose=layout.headings is None)


def _parse(body: bytes, layout: Layout) -> "pd.DataFrame":
    """The rows that are not blank, indexed by their line number in the file."""
    import pandas as pd

    table = pd.read_csv(
        io.BytesIO(body),
        sep=layout.separator,
        decimal=layout.decimal,
        names=range(layout.width + 1),  # The spare one catches a row that a stray separator pushed to the right.
        index_col=False,
        skiprows=layout.start,
        skip_blank_lines=False,
        skipinitialspace=True,
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    )
    table.index += layout.start + 1
    filled = table.notna().to_numpy()
    if filled[:, -1].any():
        raise InputError(f"row {table.index[filled[:, -1].argmax()]} has more cells than the other rows")
    rows = np.flatnonzero(filled.any(axis=1))
    if layout.width == 1 and len(np.unique(np.diff(rows))) > 1:
        row = table.index[rows[np.diff(rows).argmax()] + 1]
        raise InputError(f"row {row} is empty, which in a single column may be a lost sample; fill it in or delete it")
    return table if len(rows) == len(table) else table.iloc[rows]


def _trace(cells: "pd.Series", heading: Heading, layout: Layout) -> Trace:
    import pandas as pd

    numbers = cells
    if cells.dtype.kind not in "fiu":
        swap = str.maketrans(",.", ".,") if layout.decimal == "," else {}
        numbers = pd.to_numeric(cells.astype(str).str.translate(swap), errors="coerce")
    values = numbers.to_numpy(np.float64)
    problem = None
    if not (finite := np.isfinite(values)).all():
        row = cells.index[finite.argmin()]
        found = "is empty" if pd.isna(cells[row]) else f"holds {str(cells[row])!r}, which is not a plain finite number"
        problem = f"row {row}, column {heading.text} {found}; repair it or cut the recording there"
    return Trace(heading.text or "index", values, unit=heading.unit, short_name=heading.name, problem=problem)


def _timestamps(cells: "pd.Series", heading: Heading) -> list[Trace]:
    """A column of ISO 8601 dates and times or of times of day, as seconds; nothing if it is written another way."""
    import pandas as pd

    if ":" not in str(cells.iloc[0]):
        return []
    if re.match(r"\d+:", cells.iloc[0]):
        times = pd.to_timedelta(cells, errors="coerce")
    else:
        times = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    if times.isna().all():
        return []
    return [Trace(heading.text, ((times - times.iloc[0]) / pd.Timedelta(seconds=1)).to_numpy(), unit="s")]
