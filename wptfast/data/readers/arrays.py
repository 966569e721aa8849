"""MATLAB and NumPy files: named arrays, among which the signal has to be found."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wptfast.data.readers.clocks import apply_clocks, with_stated_rate
from wptfast.data.readers.traces import Contents, Trace
from wptfast.data.recording import channels_first
from wptfast.errors import InputError

_RATE_NAME = re.compile(r"(.*\.)?(fs|sr|samp(le|ling)_?(rate|freq(uency)?))(_?hz)?", re.IGNORECASE)
_UNIT_NAME = re.compile(r"(.*\.)?units?", re.IGNORECASE)
# Beside a longer array, anything shorter is a date or a list of settings.
_SHORTEST_SIGNAL = 64


def open_matlab(path: Path, resources: ExitStack) -> Contents:
    from pymatreader import read_mat

    with warnings.catch_warnings(action="ignore"):  # About strings and objects, which are never the signal.
        return _from_variables(read_mat(path))


def open_numpy(path: Path, resources: ExitStack) -> Contents:
    loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    if not isinstance(loaded, np.ndarray):
        return _from_variables(resources.enter_context(loaded))
    if loaded.dtype.names:
        return Contents(_from_variables({name: loaded[name] for name in loaded.dtype.names}).traces)
    return Contents(apply_clocks(_traces("array", loaded)))


def _from_variables(variables: Mapping[str, Any]) -> Contents:
    leaves = dict(sorted(_leaves(variables), key=lambda leaf: leaf[0]))
    numbers = {name: value for name, value in leaves.items() if value.dtype.kind in "fiuc"}
    rate, unit = _setting(numbers, _RATE_NAME), _setting(leaves, _UNIT_NAME)
    shortest = max(2, min(_SHORTEST_SIGNAL, max((value.size for value in numbers.values()), default=0)))
    traces = [trace for name, value in numbers.items() if value.size >= shortest for trace in _traces(name, value)]
    signals = [replace(with_stated_rate(trace, rate), unit=unit and str(unit)) for trace in apply_clocks(traces)]
    return Contents(signals, must_choose=len({signal.name.partition("[")[0] for signal in signals}) > 1)


def _setting(leaves: Mapping[str, np.ndarray], pattern: re.Pattern[str]) -> Any:
    """The value of the scalars with such a name, if they agree."""
    found = {value.item() for name, value in leaves.items() if value.size == 1 and pattern.fullmatch(name)}
    return found.pop() if len(found) == 1 else None


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Every array inside structs and cells, under a dotted name."""
    if isinstance(value, Mapping | list):
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            if not str(key).startswith("__"):
                yield from _leaves(inner, f"{name}.{key}" if name else str(key))
    else:
        yield name, np.asarray(value)


def _traces(name: str, array: np.ndarray) -> list[Trace]:
    try:
        rows = channels_first(array, name)
    except InputError as error:
        return [Trace(name, (), problem=str(error))]
    return [Trace(f"{name}[{index}]" if len(rows) > 1 else name, row) for index, row in enumerate(rows)]
